"""Whole lists from a repository that the role may read. The tools' own lists leave out what a digest needs."""

import json
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import httpx

from quietdesk.base.errors import ToolError
from quietdesk.base.git import BRANCH_PREFIX
from quietdesk.base.http.request import HttpReply
from quietdesk.desk.sensors import tool_of
from quietdesk.services.github.tools import GitHubTools
from quietdesk.services.github.tools.api import RepositoryApi
from quietdesk.services.sensing.sensor import SensorRequest

_PAGE = 100


class _Reach(GitHubTools):
    """Chooses the repository and its token exactly as the tools do."""

    def locate(self, arguments: dict[str, Any]) -> tuple[str, str]:
        repository = self._repository(arguments)
        return repository, self._variable(repository)


class _Pages(RepositoryApi):
    def reply(self, path: str, query: Mapping[str, str | int]) -> HttpReply:
        return self._request("GET", (path,), query)


class Listing:
    def __init__(self, look: SensorRequest) -> None:
        context, tool = look.context, tool_of(look.sensor) or ""
        arguments = {key: look.options[key] for key in ("repo", "state", "labels") if key in look.options}
        look.permit(tool, arguments)
        if not (context.repository or "repo" in arguments):
            raise ToolError('This desk is not on GitHub. Give the sensor a "repo", and TOOLS.md a token for it.')
        reach = _Reach(context.env, context.repository, context.tool_router.find(tool)[0].tokens, lambda path: None)
        self._look = look
        self._repository, self._variable = reach.locate(arguments)
        self.is_desk = self._repository.lower() == context.repository.lower()

    def every(self, path: str, *, whole: bool = True, **filters: str | int) -> Iterator[Any]:
        """Without `whole`, the caller means to stop early, so the list may be of any length."""
        query: dict[str, str | int] = {**filters, "per_page": _PAGE}
        seen = 0
        while True:
            attempt = self._look.attempt("GitHub")
            api = _Pages(attempt, self._look.context.env, self._repository, self._variable)
            reply = attempt.run(partial(api.reply, path, query))
            records = json.loads(reply.body)
            if not isinstance(records, list):
                raise ToolError(f"GitHub did not answer with a list of {path}.")
            # Only a link's query is used, so that the token goes nowhere else.
            links = {name: httpx.URL(link["url"]).params for name, link in reply.head.links.items()}
            seen += len(records)
            last = int(links["last"].get("page", 1)) if whole and "last" in links else 1
            self._look.admit(max(seen, (last - 1) * _PAGE + 1))
            yield from records
            if "next" not in links:
                return
            query = query | dict(links["next"])


def is_runners(pull: Any) -> bool:
    """A fork can name its branch as it likes, and is still news."""
    head, base = pull["head"], pull["base"]
    return bool(head["ref"].startswith(BRANCH_PREFIX) and head["repo"] and head["repo"]["id"] == base["repo"]["id"])
