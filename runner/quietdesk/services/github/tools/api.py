"""One repository's REST API, for the length of one call. PyGithub would bound neither a reply's size nor its time."""

import json
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

import httpx

from quietdesk.base.errors import ToolError
from quietdesk.base.http.attempt import Attempt, NoAnswer
from quietdesk.base.http.request import HttpReply, fetch
from quietdesk.base.text import one_line
from quietdesk.services.github.conventions import api_headers, api_url, diagnose, explanation

MAX_BYTES = 20_000_000


class RepositoryApi:
    """`variable` names the token in `env`. Paths come as parts, each of which is escaped."""

    def __init__(self, attempt: Attempt, env: Mapping[str, str], repository: str, variable: str) -> None:
        self.repository = repository
        self._attempt = attempt
        self._variable = variable
        self._authorities = env.get("SSL_CERT_FILE")
        self._token = env.get(variable, "").strip()
        if not re.fullmatch(r"[!-~]+", self._token):
            raise ToolError(f"{variable} holds no token. Set it to one for {repository}.")
        self._url = api_url(env)
        if not re.match(r"https?://[^/]", self._url):
            raise ToolError("GITHUB_API_URL is not a web address. Unset it, or start it with https://.")

    def get(self, *path: str | int, **query: str | int) -> Any:
        return json.loads(self._request("GET", path, query).body)

    def page(self, *path: str | int, **query: str | int) -> tuple[list[Any], bool]:
        """The items, and whether more follow."""
        reply = self._request("GET", path, query)
        return json.loads(reply.body), "next" in reply.head.links

    def write(self, method: str, *path: str | int, body: object = None) -> Any:
        return json.loads(self._request(method, path, {}, body).body)

    def _request(
        self, method: str, path: tuple[str | int, ...], query: Mapping[str, str | int], body: object = None
    ) -> HttpReply:
        # No escaping stops these from being read as steps in the path.
        if odd := {"", ".", ".."} & set(path):
            raise ToolError(f"{odd.pop()!r} cannot be part of a name here.")
        address = "/".join([self._url, "repos", self.repository, *(quote(str(part), safe="") for part in path)])
        reply = fetch(
            self._attempt,
            httpx.URL(address, params=query or None),
            limit=MAX_BYTES,
            authorities=self._authorities,
            headers=api_headers(self._token),
            method=method,
            json=body,
        )
        if not reply.head.is_success:
            raise self._refusal(reply, method, path)
        return reply

    def _refusal(self, reply: HttpReply, method: str, path: tuple[str | int, ...]) -> ToolError:
        status = reply.head.status_code
        # Not followed: it may lead to a repository that TOOLS.md does not name, or to the desk under an old name.
        if reply.location:
            return ToolError(f"{self.repository}, or what you asked for in it, has moved. Use its present name.")
        area = {"issues": "issues", "pulls": "pull-requests"}.get(str(path[0]) if path else "", "contents")
        needs = f"{area}: {'read' if method == 'GET' else 'write'}"
        if status == 404:
            thing = one_line("/".join(map(str, (self.repository, *path))))
            return ToolError(f"GitHub has no {thing}, or {self._variable} lacks `{needs}` there.")
        try:
            said = one_line(explanation(json.loads(reply.body)).replace(self._token, "[token]"))
        except ValueError:
            said = ""
        cause, fix = diagnose(status, said, reply.head.headers, needs, self._variable)
        # GitHub can carry out a write and still answer with a server error.
        return (NoAnswer if status >= 500 else ToolError)(f"{cause[0].upper()}{cause[1:]} {fix}".strip())
