"""The repository's settings on GitHub."""

from collections.abc import Callable, Iterator
from functools import cached_property

from quietdesk.admin import needs
from quietdesk.admin.doctor.finding import Finding, Status, failed
from quietdesk.base.errors import DeskError
from quietdesk.context import Context
from quietdesk.desk import workflow_schedule, workflow_secrets
from quietdesk.desk.load import Desk
from quietdesk.ledger.state import State
from quietdesk.model.tools import VAULT_KEY
from quietdesk.services.github import owner_token
from quietdesk.services.github.admin import Admin
from quietdesk.services.github.conventions import api_url
from quietdesk.services.github.pygithub_client import GitHubClient, GitHubError
from quietdesk.services.github.settings_pages import PULL_REQUEST_SWITCH


class Hosting:
    """Raises DeskError if the repository cannot be seen at all."""

    def __init__(self, ctx: Context) -> None:
        self._name = ctx.github
        self._admin = Admin(GitHubClient(api_url(ctx.env), owner_token.find(ctx.env)), ctx.github)
        if not self._admin.read():
            fix = "Check `git remote -v`, and that the token has access to it."
            raise DeskError(f"GitHub does not show {ctx.github} to this token.", fix)
        self._repository = self._admin.repository
        self.pages = self._repository.pages

    @property
    def schedule(self) -> str | None:
        """The switch's value; None if this token may not see it."""
        try:
            return self._variables.get(workflow_schedule.SWITCH, "")
        except DeskError:
            return None

    def examine(self, desk: Desk, state: State | None) -> Iterator[Finding]:
        parts: dict[str, Callable[[], Iterator[Finding]]] = {
            "repository": lambda: self._itself(desk),
            "actions": self._actions,
            "workflow": lambda: self._workflow(desk),
            "secrets": lambda: self._secrets(desk, state),
        }
        for check, part in parts.items():
            try:
                yield from part()
            except GitHubError as error:
                hidden = error.status in (403, 404) and "rate limit" not in error.message
                yield failed(check, error, status="note" if hidden else "error")
            except DeskError as error:
                yield failed(check, error)

    @cached_property
    def _variables(self) -> dict[str, str]:
        return self._admin.variables()

    def _itself(self, desk: Desk) -> Iterator[Finding]:
        found, settings = self._repository, self.pages.settings
        if found.visibility == "public":
            message = f"{found.name} is public, so anyone can read its results and its ledger."
            status: Status = "warning" if desk.settings.allow_public else "error"
            yield Finding("repository", status, message, f"Make it private at {settings}")
        else:
            yield Finding("repository", "ok", f"{found.name} is {found.visibility}.")
        if found.name.lower() != self._name.lower():
            fix = f"Run `git remote set-url origin {found.clone_url}`, then `quietdesk adopt`."
            yield Finding("repository", "error", f"{self._name} has been renamed {found.name}.", fix)
        if found.archived:
            yield Finding("repository", "error", "It is archived, so nothing runs.", f"Unarchive it at {settings}")
        if found.is_template:
            message = "It is a template, so pushes and comments start nothing."
            yield Finding("repository", "warning", message, f'Untick "Template repository" at {settings}')
        if not found.has_issues:
            message = "Issues are switched off, so questions and failures cannot be raised there."
            status = "warning" if desk.settings.chat.home else "error"
            yield Finding("repository", status, message, f"Tick Issues under Features at {settings}")

    def _actions(self) -> Iterator[Finding]:
        self._admin.require_actions()
        if self._admin.allows_pull_requests():
            yield Finding("actions", "ok", "Workflows run, and may open pull requests.")
            return
        first = f" If it is greyed out, an owner allows it at {self.pages.organization_actions}"
        fix = f'Run `quietdesk setup`, or tick "{PULL_REQUEST_SWITCH}" at {self.pages.actions}'
        message = "Workflows may not open pull requests, so results wait on their branches."
        yield Finding("actions", "error", message, fix + first if self._repository.in_organization else fix)

    def _workflow(self, desk: Desk) -> Iterator[Finding]:
        if not needs.workflow_text(desk):
            fix = "Copy it from a new desk (`quietdesk init`), unless only your own machine is to run this one."
            yield Finding("workflow", "warning", f"The default branch has no {workflow_secrets.PATH}.", fix)
            return
        if unpassed := needs.unpassed(desk):
            message = f"The workflow does not pass {', '.join(unpassed)} to the tools."
            yield Finding("workflow", "error", message, "Run `quietdesk setup`.")
        if self._admin.workflow_is_disabled():
            fix = f"Choose Enable workflow at {self.pages.workflow}"
            yield Finding("workflow", "error", "The workflow is disabled.", fix)
        elif (runs := self._admin.runs(status="completed")) and runs[0].failed:
            fix = f"The reason is at {runs[0].url} (a spent Actions allowance looks like this too)."
            yield Finding("workflow", "warning", "The workflow's last run failed.", fix)
        elif not unpassed:
            yield Finding("workflow", "ok", "Its last run passed." if runs else "It is enabled.")

    def _secrets(self, desk: Desk, state: State | None) -> Iterator[Finding]:
        if not needs.workflow_text(desk):
            return
        stored = self._admin.secrets()
        signed_in = desk.settings.isolation == "host" and self._variables.keys() & needs.RUNNERS
        lacking = [
            f"GitHub has no key for {model.title} ({' or '.join(model.keys)})."
            for model in needs.models(desk)
            if not (signed_in or model.runs_with({*stored, *self._variables}))
        ] + [
            f"GitHub has no secret {need.name}, which {need.user} needs."
            for need in needs.on_github(desk)
            if need.name not in stored and (need.required or (need.name == VAULT_KEY and state and state.vault))
        ]
        for message in lacking:
            yield Finding("secrets", "error", message, f"Run `quietdesk setup`, or add it at {self.pages.new_secret}")
        if not lacking:
            yield Finding("secrets", "ok", "GitHub has all that the desk needs. Their values cannot be read back.")
