"""The tick's stages one at a time, as the workflow's jobs run them."""

import threading
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from urllib.parse import quote, unquote

import click
from pydantic import ValidationError

from quietdesk import inbox
from quietdesk.cli import actions, options, reporting
from quietdesk.deliver import deliver
from quietdesk.ledger.state import Claim
from quietdesk.model.bundle import MAX_BUNDLE, Bundle
from quietdesk.model.errors import DeskError
from quietdesk.model.report import Report
from quietdesk.model.task import ASSISTANT, Task, Ticket, Tickets
from quietdesk.model.text import count
from quietdesk.office import Office
from quietdesk.overview import page
from quietdesk.plan import plan as planning
from quietdesk.plan import requests
from quietdesk.plan.linger import linger


def _parse(context: click.Context, option: click.Parameter, text: str) -> list[Ticket]:
    try:
        return Tickets.model_validate_json(unquote(text)).tickets
    except ValidationError:
        raise DeskError("These are not tickets that this version's plan stage wrote.") from None


def _addressed(note: Task) -> str:
    return note.text if note.role == ASSISTANT else f"@{note.role} {note.text}"


def _to_install(office: Office, claims: list[Claim]) -> set[str]:
    """What the work job needs for these runs, by the workflow's names."""
    needed = {office.committed(claim.base)[1].job_for(claim.task).backend for claim in claims}
    has_recordings = any(said.recordings for claim in claims for said in claim.task.said)
    if has_recordings and (engine := office.settings.voice.engine) != "off":
        needed.add("local-speech" if engine == "local" else "voice")
    return needed


def _list_what_is_missing(office: Office) -> None:
    """Only for a manual run, whose page the owner is looking at."""
    if not office.github or office.env.get("GITHUB_EVENT_NAME") != "workflow_dispatch":
        return
    from quietdesk.setup.checklist import missing

    with suppress(DeskError):  # Advice must not cost what was claimed.
        if lines := [f"{number}. {line}" for number, line in enumerate(missing(office), 1)]:
            after = "Then run the workflow again, with no job. Whatever had to wait will run."
            paragraphs = ["## Still to set up", "\n".join(lines), after]
            actions.summarise(paragraphs)
            actions.say("\n\n".join(paragraphs))


def _keep_only_spend(folder: Path) -> None:
    """The bundles in `folder` become an artifact, and anyone can download those of a public repository."""
    for path in folder.glob("*.json"):
        content = path.read_bytes()
        path.unlink()
        with suppress(ValidationError):  # Publish would refuse such a bundle too.
            path.write_text(Bundle.model_validate_json(content).spend_only().model_dump_json(), "utf-8")


_tickets = click.option("--tickets", envvar="QUIETDESK_TICKETS", required=True, callback=_parse, help="From plan.")
_bundles = click.option("--bundles", required=True, type=click.Path(file_okay=False, path_type=Path))


@click.group()
def stage() -> None:
    """One stage of a tick, for the workflow."""


@stage.command()
@click.option("--job", envvar="QUIETDESK_JOB", default="", help="Also run this job.")
@click.option("--message", envvar="QUIETDESK_MESSAGE", default="", help="Also answer this message.")
@click.option("--role", envvar="QUIETDESK_ROLE", default="", help="The coworker that the message is for.")
@options.at_time
def plan(job: str, message: str, role: str, now: datetime | None) -> None:
    """Claim what is due, and deliver what is pending."""
    office, report = reporting.office(now), Report()
    asked, mistake = requests.dispatched(office, job, message, role)
    asked = [each for each in asked if not (each.kind == "note" and inbox.begin(office, _addressed(each)))]
    tickets = planning(office, report, asked, sharded=True)
    claims = [office.ledger.page().state.claims[ticket.run] for ticket in tickets]
    # GitHub drops an output that holds any line of a secret, and a secret in JSON has "{" for a line.
    actions.output("tickets", quote(Tickets(tickets=tickets).model_dump_json(), safe='":,') if tickets else "")
    actions.output("shards", str(sorted({ticket.shard for ticket in tickets})) if tickets else "")
    actions.output("backends", " ".join(sorted(_to_install(office, claims))))
    report.delivered += [f"Starting {claim.task.label}." for claim in claims]
    deliver(office, report)
    _list_what_is_missing(office)
    if not tickets:
        linger(office, report)
        page.refresh(office, report)
    reporting.tell(office, report)
    if mistake:
        raise mistake


@stage.command()
@_tickets
@_bundles
@click.option("--shard", envvar="QUIETDESK_SHARD", type=int, help="Only this worker's tickets.")
@options.at_time
def work(tickets: list[Ticket], bundles: Path, shard: int | None, now: datetime | None) -> None:
    """Run the agent for each ticket, and write a bundle for each."""
    from quietdesk.work import work as working

    tickets = [ticket for ticket in tickets if shard in (None, ticket.shard)]
    bundles.mkdir(parents=True, exist_ok=True)
    office, saving = reporting.office(now), threading.Lock()
    desk = office.committed()[1]

    def save(run: str, content: bytes) -> None:
        with saving:
            (bundles / f"{run}.json").write_bytes(content)
            if office.has_become_public(desk):
                _keep_only_spend(bundles)

    working(office, tickets, save)
    ran = sum((bundles / f"{ticket.run}.json").exists() for ticket in tickets)
    actions.say(f"Ran {ran} of {count(len(tickets), 'task')}. The publish job tells how each went.")


@stage.command()
@_tickets
@_bundles
@options.at_time
def publish(tickets: list[Ticket], bundles: Path, now: datetime | None) -> None:
    """Check and record the bundles, then deliver."""
    from quietdesk.publish import publish as publishing

    sent = {}
    for ticket in tickets:
        if (path := bundles / f"{ticket.run}.json").is_file() and not path.is_symlink():
            with path.open("rb") as file:
                sent[ticket.run] = file.read(MAX_BUNDLE + 1)
    office, report = reporting.office(now), Report()
    publishing(office, report, tickets, sent)
    deliver(office, report)
    linger(office, report)
    page.refresh(office, report)
    reporting.tell(office, report, idle="These runs were already published.")
