"""A repository's settings, secrets and workflow runs, which take the owner's token and not a workflow's."""

import time
from dataclasses import dataclass
from itertools import count
from typing import Any

from github.PublicKey import encrypt

from quietdesk.base.errors import DeskError
from quietdesk.services.github.forge import WORKFLOW
from quietdesk.services.github.pygithub_client import GitHubClient, GitHubError
from quietdesk.services.github.settings_pages import PULL_REQUEST_SWITCH, Pages

MAX_SECRET = 48 * 1024
_PAGE = 30
"""The most variables that a page holds."""
_PAUSES = (0.2, 1, 2, 4, 8, 15)
"""GitHub takes a moment to notice a workflow that was just pushed, and to list a run that was just asked for."""
_WORKFLOW = f"/actions/workflows/{WORKFLOW}"


@dataclass(frozen=True)
class GitHubAccount:
    login: str
    scopes: frozenset[str] | None
    """None for a fine-grained token, whose permissions show only when one is missed."""


@dataclass(frozen=True)
class Repository:
    name: str
    pages: Pages
    clone_url: str
    default_branch: str
    visibility: str
    is_template: bool
    archived: bool
    has_issues: bool
    in_organization: bool
    administered: bool


@dataclass(frozen=True)
class WorkflowRun:
    id: int
    url: str
    failed: bool


def account(client: GitHubClient) -> GitHubAccount:
    with client.trying("see whose token this is", "metadata: read"):
        headers, user = client.api.requester.requestJsonAndCheck("GET", "/user")
    scopes = headers.get("x-oauth-scopes")
    return GitHubAccount(user["login"], None if scopes is None else frozenset(scopes.replace(",", " ").split()))


class Admin:
    """Call `read` or `create` first."""

    def __init__(self, client: GitHubClient, name: str) -> None:
        self._client = client
        self._name = name
        self._known: Repository | None = None

    @property
    def repository(self) -> Repository:
        assert self._known
        return self._known

    def read(self) -> Repository | None:
        """None if there is none, or none that this token may see."""
        found = self._find("", f"read the repository {self._name}", "metadata: read")
        return self._learn(found) if found else None

    def create(self, login: str) -> Repository:
        owner, name = self._name.split("/")
        path = "/user/repos" if owner.lower() == login.lower() else f"/orgs/{owner}/repos"
        body = {"name": name, "private": True, "has_issues": True, "has_wiki": False, "has_projects": False}
        try:
            with self._client.trying(f"create {self._name}", "administration: write"):
                return self._learn(self._client.api.requester.requestJsonAndCheck("POST", path, input=body)[1])
        except GitHubError as error:
            if "already exists" in error.said:
                fix = "Give the token access to it, or choose another name with --repo."
                raise DeskError(f"{self._name} exists, but this token cannot see it.", fix) from None
            if error.status == 404:
                fix = f"Choose another with --repo, such as {login}/{name}."
                raise DeskError(f"{owner} is not you, nor an organization of yours.", fix) from None
            raise

    def secrets(self) -> set[str]:
        """Their names. GitHub gives nobody the values."""
        return {each["name"] for each in self._everything("secrets")}

    def store_secret(self, name: str, value: str) -> None:
        doing = f"store the secret {name}", "secrets: write"
        key = self._ask("GET", "/actions/secrets/public-key", *doing)
        sealed = {"encrypted_value": encrypt(key["key"], value), "key_id": key["key_id"]}
        self._ask("PUT", f"/actions/secrets/{name}", *doing, input=sealed)

    def variables(self) -> dict[str, str]:
        return {each["name"]: each["value"] for each in self._everything("variables")}

    def set_variable(self, name: str, value: str) -> None:
        doing, body = (f"set the variable {name}", "variables: write"), {"name": name, "value": value}
        try:
            self._ask("POST", "/actions/variables", *doing, input=body)
        except GitHubError as error:
            if error.status != 409:
                raise
            self._ask("PATCH", f"/actions/variables/{name}", *doing, input=body)

    def require_actions(self) -> None:
        found = self._ask("GET", "/actions/permissions", "see whether Actions is on", "administration: read")
        fix = f"Under Actions permissions at {self.repository.pages.actions}, allow the actions made by GitHub."
        if not found["enabled"]:
            raise DeskError(f"Actions is switched off in {self._name}.", fix)
        if found.get("allowed_actions") == "local_only":
            raise DeskError(f"{self._name} does not allow GitHub's own actions, which the workflow uses.", fix)

    def allows_pull_requests(self) -> bool:
        found = self._ask("GET", "/actions/permissions/workflow", "read the Actions settings", "administration: read")
        return bool(found["can_approve_pull_request_reviews"])

    def allow_pull_requests(self) -> None:
        doing = "let workflows open pull requests", "administration: write"
        try:
            self._ask("PUT", "/actions/permissions/workflow", *doing, input={"can_approve_pull_request_reviews": True})
        except GitHubError as error:
            if error.status != 409:
                raise
            raise DeskError(
                "The organization, or its enterprise, does not let workflows open pull requests.",
                f'An owner has to tick "{PULL_REQUEST_SWITCH}" at {self.repository.pages.organization_actions} '
                "first. A repository of your own account has no such limit.",
            ) from None

    def workflow_is_disabled(self) -> bool:
        found = self._find(_WORKFLOW, "read the workflow's state", "actions: read")
        return bool(found and found["state"].startswith("disabled"))

    def runs(self, **filters: str) -> list[WorkflowRun]:
        """The latest that were not skipped, newest first."""
        found = self._find(f"{_WORKFLOW}/runs", "list the workflow's runs", "actions: read", parameters=filters)
        return [
            WorkflowRun(run["id"], run["html_url"], run["conclusion"] in ("failure", "startup_failure", "timed_out"))
            for run in (found["workflow_runs"] if found else ())
            if run["conclusion"] != "skipped"
        ]

    def dispatch(self, branch: str, job: str) -> str:
        """Start one run, and return its page."""
        before = {run.id for run in self.runs(event="workflow_dispatch")}
        body = {"ref": branch, "inputs": {"job": job}, "return_run_details": True}
        for pause in (*_PAUSES, None):
            try:
                started = self._ask("POST", f"{_WORKFLOW}/dispatches", "start a run", "actions: write", input=body)
                break
            except GitHubError as error:
                if error.status != 404 or pause is None:
                    raise
                time.sleep(pause)
        if started:
            return str(started["html_url"])
        for pause in _PAUSES[:4]:  # An older Enterprise Server does not say which run it made.
            time.sleep(pause)
            if new := [run for run in self.runs(event="workflow_dispatch") if run.id not in before]:
                return new[0].url
        return self.repository.pages.workflow

    def _learn(self, found: dict[str, Any]) -> Repository:
        self._name = found["full_name"]
        self._known = Repository(
            name=self._name,
            pages=Pages(found["html_url"]),
            clone_url=found["clone_url"],
            default_branch=found["default_branch"],
            visibility=found.get("visibility") or ("private" if found["private"] else "public"),
            is_template=bool(found.get("is_template")),
            archived=found["archived"],
            has_issues=found["has_issues"],
            in_organization=found["owner"]["type"] == "Organization",
            administered=bool(found.get("permissions", {}).get("admin")),
        )
        return self._known

    def _everything(self, kind: str) -> list[dict[str, str]]:
        """What an organization shares comes first, since the repository's own outrank it."""
        found: list[dict[str, str]] = []
        for path in [f"organization-{kind}", kind] if self.repository.in_organization else [kind]:
            for page in count(1):
                query = {"per_page": _PAGE, "page": page}
                listed = self._ask("GET", f"/actions/{path}", f"list the {kind}", f"{kind}: read", parameters=query)
                found += listed[kind]
                if page * _PAGE >= listed["total_count"]:
                    break
        return found

    def _find(self, path: str, action: str, needs: str, **content: Any) -> Any:
        try:
            return self._ask("GET", path, action, needs, **content)
        except GitHubError as error:
            if error.status != 404:
                raise
            return None

    def _ask(self, verb: str, path: str, action: str, needs: str, **content: Any) -> Any:
        with self._client.trying(action, needs):
            return self._client.api.requester.requestJsonAndCheck(verb, f"/repos/{self._name}{path}", **content)[1]
