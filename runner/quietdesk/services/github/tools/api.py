"""One repository's REST API, for the length of one call of a tool."""

import json
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

import httpx

from quietdesk.base.errors import ToolError
from quietdesk.base.http.attempt import Attempt, NoAnswer
from quietdesk.base.http.request import HttpReply
from quietdesk.base.text import one_line
from quietdesk.services.github import diagnosis
from quietdesk.services.github.api import RestClient
from quietdesk.services.github.conventions import api_url

_TOOL_BYTES = 20_000_000


class RepositoryApi:
    """One repository, for the length of one attempt. Failures are raised as ToolError.

    `variable` names the token in `env`. Paths come as parts, each of which is escaped.
    """

    def __init__(self, attempt: Attempt, env: Mapping[str, str], repository: str, variable: str) -> None:
        token = env.get(variable, "").strip()
        if not diagnosis.could_be_token(token):
            raise ToolError(f"{variable} holds no token. Set it to one for {repository}.")
        if not diagnosis.is_web_address(api_url(env)):
            raise ToolError(" ".join(diagnosis.BAD_ADDRESS))
        self.repository = repository
        self._attempt = attempt
        self._variable = variable
        self._url = f"{api_url(env)}/repos/{repository}"
        self._client = RestClient(env, token, _TOOL_BYTES)

    def get(self, *path: str | int, **query: str | int) -> Any:
        return json.loads(self.request("GET", path, query).body)

    def page(self, *path: str | int, **query: str | int) -> tuple[list[Any], bool]:
        """Return one page of a list, and whether more pages follow."""
        reply = self.request("GET", path, query)
        return json.loads(reply.body), "next" in reply.head.links

    def write(self, method: str, *path: str | int, body: object = None) -> Any:
        return json.loads(self.request(method, path, {}, body).body)

    def request(
        self, method: str, path: tuple[str | int, ...], query: Mapping[str, str | int], body: object = None
    ) -> HttpReply:
        """Return the whole reply to a request that succeeds."""
        for part in path:
            # No escaping stops these from being read as steps in the path.
            if part in ("", ".", ".."):
                raise ToolError(f"{part!r} cannot be part of a name here.")
        escaped_parts = [quote(str(part), safe="") for part in path]
        url = httpx.URL("/".join([self._url, *escaped_parts]), params=query or None)
        reply = self._client.send(self._attempt, method, url, body)
        if not reply.head.is_success:
            raise self._error(reply, method, path)
        return reply

    def _error(self, reply: HttpReply, method: str, path: tuple[str | int, ...]) -> ToolError:
        # A redirect may lead to a repository that TOOLS.md does not name, or to the desk under an old name.
        if reply.location:
            return ToolError(f"{self.repository}, or what you asked for in it, has moved. Use its present name.")
        refusal = self._client.refusal(reply)
        needs = _permission_for(method, path)
        if refusal.status == 404:
            thing = one_line("/".join(map(str, (self.repository, *path))))
            return ToolError(f"GitHub has no {thing}, or {self._variable} lacks `{needs}` there.")
        cause, fix = refusal.cause_and_fix(needs, self._variable)
        message = f"{cause[0].upper()}{cause[1:]} {fix}".strip()
        # GitHub can carry out a write and still answer with a server error.
        if refusal.status >= 500:
            return NoAnswer(message)
        return ToolError(message)


def _permission_for(method: str, path: tuple[str | int, ...]) -> str:
    access = "read" if method == "GET" else "write"
    if path[:1] == ("issues",):
        return f"issues: {access}"
    if path[:1] == ("pulls",):
        return f"pull-requests: {access}"
    return f"contents: {access}"
