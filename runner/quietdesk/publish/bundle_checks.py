"""From the bytes that a work job sent to a bundle that can be believed."""

from datetime import MAXYEAR, MINYEAR

from pydantic import ValidationError

from quietdesk.base.secrets import Secrets
from quietdesk.desk.load import Desk
from quietdesk.model.bundle import MAX_BUNDLE, Bundle
from quietdesk.model.task import Task, Ticket


def opened(ticket: Ticket, content: bytes) -> Bundle | str:
    """The bundle, or why it cannot be used."""
    fault = f"is larger than {MAX_BUNDLE // 10**6} MB"
    if len(content) <= MAX_BUNDLE:
        try:
            bundle = Bundle.model_validate_json(content)
        except ValidationError as error:
            first = error.errors()[0]
            field = next((name for name in first["loc"][:1] if name in Bundle.model_fields), "form")
            fault = f"is malformed ({field}: {first['type'].replace('_', ' ')})"
        else:
            if (bundle.run, bundle.token) != (ticket.run, ticket.token):
                fault = "belongs to another claim"
            elif any(each.at.year in (MINYEAR, MAXYEAR) for each in bundle.requests.reminders):
                fault = "is malformed (wishes: a time that some zones cannot show)"
            else:
                return bundle
    return f"What the work job sent back {fault}, so none of it was used."


def checked(bundle: Bundle, desk: Desk, task: Task, secrets: Secrets) -> Bundle:
    role, bundle = desk.roles[task.role], bundle.cleaned(secrets.redact)
    if role.broken and (bundle.changes or bundle.actions):
        bundle = bundle.ended(
            "failed", "The desk's rules cannot be read, so the run could not be checked against them."
        )
    elif why := role.objection(desk.job_of(task), bundle, desk.files.modes, secrets.found_in):
        bundle = bundle.ended("blocked", why)
    elif name := secrets.found_in(bundle.requests.model_dump_json().encode()):  # Names are not redacted, as texts are.
        bundle = bundle.ended("blocked", f"The run put the secret {name} into a request to the runner.")
    elif name := secrets.found_in(b"\n".join(change.content or b"" for change in bundle.started_from)):
        bundle = bundle.ended("blocked", f"The run worked on a proposed file that holds the secret {name}.")
    elif bundle.outcome == "quiet" and task.traits.is_owners_message:  # A message always gets its answer.
        bundle = bundle.model_copy(
            update={"outcome": "done", "answer": bundle.reason, "changes": [], "actions": [], "head": ""}
        )
    elif bundle.outcome == "done" and not bundle.answer.strip():
        bundle = bundle.ended("failed", "The agent gave an empty answer.")
    return bundle.cleaned(secrets.redact)
