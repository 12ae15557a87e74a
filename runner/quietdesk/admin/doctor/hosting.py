"""Doctor's checks of the repository's settings on GitHub."""

from collections.abc import Callable, Iterator
from functools import cached_property

from quietdesk.admin import needs, readiness
from quietdesk.admin.doctor.finding import Finding, Status, failed
from quietdesk.admin.readiness import ScheduleSwitch
from quietdesk.base.errors import DeskError
from quietdesk.context import Context
from quietdesk.desk import workflow_schedule, workflow_secrets
from quietdesk.desk.load import Desk
from quietdesk.ledger.state import State
from quietdesk.model.tools import VAULT_KEY
from quietdesk.services.github import owner_token
from quietdesk.services.github.admin import RepositoryAdmin
from quietdesk.services.github.conventions import api_url
from quietdesk.services.github.pygithub_client import GitHubClient, GitHubError
from quietdesk.services.github.settings_pages import PULL_REQUEST_SWITCH


class HostingChecks:
    """The checks of one repository. Making them raises DeskError if the repository cannot be seen at all."""

    def __init__(self, ctx: Context) -> None:
        self._name = ctx.github
        self._admin = RepositoryAdmin(GitHubClient(api_url(ctx.env), owner_token.find_token(ctx.env)), ctx.github)
        if not self._admin.read():
            fix = "Check `git remote -v`, and that the token has access to it."
            raise DeskError(f"GitHub does not show {ctx.github} to this token.", fix)
        self._repository = self._admin.repository
        self._pages = self._repository.pages

    def schedule_switch(self) -> ScheduleSwitch:
        try:
            return readiness.schedule_switch(self._variables.get(workflow_schedule.SWITCH))
        except DeskError:
            return ScheduleSwitch.UNKNOWN

    def examine(self, desk: Desk, state: State | None) -> Iterator[Finding]:
        """Yield the findings of every check. What the token may not see is a note, and not an error."""
        checks: dict[str, Callable[[], Iterator[Finding]]] = {
            "repository": lambda: self._check_repository(desk),
            "actions": self._check_actions,
            "workflow": lambda: self._check_workflow(desk),
            "secrets": lambda: self._check_secrets(desk, state),
        }
        for name, check in checks.items():
            try:
                yield from check()
            except GitHubError as error:
                is_hidden = error.status in (403, 404) and "rate limit" not in error.message
                yield failed(name, error, status="note" if is_hidden else "error")
            except DeskError as error:
                yield failed(name, error)

    @cached_property
    def _variables(self) -> dict[str, str]:
        return self._admin.variables()

    def _check_repository(self, desk: Desk) -> Iterator[Finding]:
        repository = self._repository
        page = self._pages.settings
        if repository.visibility == "public":
            message = f"{repository.name} is public, so anyone can read its results and its ledger."
            status: Status = "warning" if desk.settings.allow_public else "error"
            yield Finding("repository", status, message, f"Make it private at {page}")
        else:
            yield Finding("repository", "ok", f"{repository.name} is {repository.visibility}.")
        if readiness.was_renamed(self._name, repository.name):
            fix = readiness.fix_for_renaming(repository.clone_url)
            yield Finding("repository", "error", f"{self._name} has been renamed {repository.name}.", fix)
        if repository.archived:
            yield Finding("repository", "error", "It is archived, so nothing runs.", f"Unarchive it at {page}")
        if repository.is_template:
            message = "It is a template, so pushes and comments start nothing."
            yield Finding("repository", "warning", message, f'Untick "Template repository" at {page}')
        if not repository.has_issues:
            message = "Issues are switched off, so questions and failures cannot be raised there."
            status = "warning" if desk.settings.chat.home else "error"
            yield Finding("repository", status, message, f"Tick Issues under Features at {page}")

    def _check_actions(self) -> Iterator[Finding]:
        self._admin.require_actions()
        if self._admin.allows_pull_requests():
            yield Finding("actions", "ok", "Workflows run, and may open pull requests.")
            return
        message = "Workflows may not open pull requests, so results wait on their branches."
        fix = f'Run `quietdesk setup`, or tick "{PULL_REQUEST_SWITCH}" at {self._pages.actions}'
        if self._repository.in_organization:
            fix += f" If it is greyed out, an owner allows it at {self._pages.organization_actions}"
        yield Finding("actions", "error", message, fix)

    def _check_workflow(self, desk: Desk) -> Iterator[Finding]:
        if not readiness.has_workflow(desk):
            fix = "Copy it from a new desk (`quietdesk init`), unless only your own machine is to run this one."
            yield Finding("workflow", "warning", f"The default branch has no {workflow_secrets.PATH}.", fix)
            return
        unpassed = needs.not_passed_by_workflow(desk)
        if unpassed:
            message = f"The workflow does not pass {', '.join(unpassed)} to the tools."
            yield Finding("workflow", "error", message, "Run `quietdesk setup`.")
        if self._admin.workflow_is_disabled():
            fix = f"Choose Enable workflow at {self._pages.workflow}"
            yield Finding("workflow", "error", "The workflow is disabled.", fix)
            return
        runs = self._admin.runs(status="completed")
        if runs and runs[0].failed:
            fix = f"The reason is at {runs[0].url} (a spent Actions allowance looks like this too)."
            yield Finding("workflow", "warning", "The workflow's last run failed.", fix)
        elif not unpassed:
            yield Finding("workflow", "ok", "Its last run passed." if runs else "It is enabled.")

    def _check_secrets(self, desk: Desk, state: State | None) -> Iterator[Finding]:
        if not readiness.has_workflow(desk):
            return
        stored = self._admin.secrets()
        messages = [*self._missing_keys(desk, stored), *_missing_secrets(desk, state, stored)]
        for message in messages:
            yield Finding("secrets", "error", message, f"Run `quietdesk setup`, or add it at {self._pages.new_secret}")
        if not messages:
            yield Finding("secrets", "ok", "GitHub has all that the desk needs. Their values cannot be read back.")

    def _missing_keys(self, desk: Desk, stored: set[str]) -> Iterator[str]:
        if readiness.may_be_signed_in(desk, self._variables):
            return
        for model in readiness.models_without_key(desk, {*stored, *self._variables}):
            yield f"GitHub has no key for {model.title} ({' or '.join(model.keys)})."


def _missing_secrets(desk: Desk, state: State | None, stored: set[str]) -> Iterator[str]:
    """Yield a sentence for each secret that GitHub lacks. The vault's key is needed once the ledger has a sign-in."""
    lacks_vault_key = bool(state and state.vault) and VAULT_KEY not in stored
    for secret in needs.on_github(desk):
        if readiness.is_missing(secret, stored) or (secret.name == VAULT_KEY and lacks_vault_key):
            yield f"GitHub has no secret {secret.name}, which {secret.user} needs."
