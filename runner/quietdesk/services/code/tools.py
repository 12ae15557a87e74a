"""The repository that a role codes in, and the one write to it: a patch becomes a pull request."""

import re
import secrets
from collections.abc import Callable, Mapping
from contextlib import closing
from typing import Any

from quietdesk.base.errors import ToolError
from quietdesk.base.git import GitError
from quietdesk.base.git.mirror import Mirror, Remote
from quietdesk.base.http.attempt import Attempt
from quietdesk.base.markdown.escaping import inert
from quietdesk.base.text import one_line
from quietdesk.desk.tool_grants import Project
from quietdesk.model.tools import Arguments, Tool
from quietdesk.services.code import patches
from quietdesk.services.github.api import RepositoryApi
from quietdesk.services.toolbox import TIMEOUT, string, tool

TOOL_NAME = "code.open_pull_request"
_AGENT_ARGUMENTS = {
    "title": string("One line that says what the change does.", 200),
    "body": string("What was wrong, what you changed and how you tested it, in Markdown.", 8000),
}
_CHANGE_ARGUMENTS = {
    "repository": string("As owner/name.", 140),
    "base": string("The commit that the patch applies to.") | {"pattern": "^[0-9a-f]{40}$"},
    "patch": string("As `git diff` writes it.", patches.MAX_PATCH),
}
_DESCRIPTION = (
    "Propose your edits in /code as a pull request. The tests are run first. A second call replaces the first."
)
AGENT_TOOL = tool(TOOL_NAME, _DESCRIPTION, _AGENT_ARGUMENTS, {}, writes=True)
"""The tool as the agent calls it. The broker adds the change."""
_QUEUED_TOOL = tool(TOOL_NAME, _DESCRIPTION, _AGENT_ARGUMENTS | _CHANGE_ARGUMENTS, {}, writes=True)


class CodeTools:
    """Opens the pull request. It needs no sandbox, as it has no working tree and runs none of the project's code."""

    def __init__(self, project: Project, env: Mapping[str, str], forbidden: patches.Forbidden) -> None:
        self.project = project
        self.env = env
        self.forbidden = forbidden

    def tools(self) -> list[Tool]:
        return [_QUEUED_TOOL]

    def origin(self) -> tuple[Remote, str]:
        """Return where the repository is, and its default branch."""
        repository = self._call_github(RepositoryApi.get)
        if not re.match(r"https?://", repository["clone_url"]):
            raise ToolError(f"GitHub gave no web address from which to clone {self.project.repository}.")
        return Remote(repository["clone_url"], self.env[self.project.token].strip()), repository["default_branch"]

    def call(self, name: str, arguments: Arguments) -> str:
        self.describe(name, arguments)
        title = inert(one_line(arguments["title"]))
        branch = _new_branch_name(arguments["title"])
        remote, default = self.origin()
        try:
            with closing(Mirror(remote, shallow=False)) as mirror:
                mirror.push(self._commit(mirror, default, title, arguments), branch, None)
        except GitError as error:
            raise ToolError(f"No pull request was opened in {self.project.repository}: {error.message}") from None
        body = f"{inert(arguments['body'])}\n\n---\nWritten by an AI agent, through Quietdesk."
        fields = {"title": title, "body": body, "head": branch, "base": default}
        try:
            pull_request = self._call_github(lambda api: api.write("POST", "pulls", body=fields))
        except ToolError as error:
            raise type(error)(f"{error} The change is on the branch {branch}.") from None
        return f"Opened {self.project.repository}#{pull_request['number']}: {pull_request['html_url']}"

    def target(self, name: str, arguments: Arguments) -> None:
        """There is no target to watch: the base commit cannot change, and GitHub shows any later conflict."""

    def describe(self, name: str, arguments: Arguments) -> str:
        if arguments["repository"].lower() != self.project.repository.lower():
            raise ToolError(f"TOOLS.md lets this role code in {self.project.repository} only.")
        return f"{self.project.repository}: {one_line(arguments['title'])}"

    def close(self) -> None:
        """No connection outlasts its call."""

    def _commit(self, mirror: Mirror, default: str, title: str, arguments: Arguments) -> str:
        """Return a commit of the patch, on its base. `default` is the repository's default branch."""
        base = arguments["base"]
        tip = mirror.fetch(f"refs/heads/{default}")
        # Any other commit, such as a fork's, would bring changes of its own past the check.
        if base not in mirror.git("rev-list", tip).split():
            raise ToolError(f"{base[:12]} is not a commit of {default} in {self.project.repository}.")
        tree = patches.apply(mirror, base, arguments["patch"], self.forbidden)
        return mirror.git("commit-tree", tree, "-p", base, stdin=f"{title}\n".encode())

    def _call_github(self, request: Callable[[RepositoryApi], Any]) -> Any:
        attempt = Attempt("GitHub", TIMEOUT)
        api = RepositoryApi(attempt, self.env, self.project.repository, self.project.token)
        return attempt.run(lambda: request(api))


def _new_branch_name(title: str) -> str:
    words = re.findall(r"[a-z0-9]+", title.lower())
    parts = [word[:20] for word in words[:5]]
    return "coworker/" + "-".join([*parts, secrets.token_hex(4)])
