"""One repository's REST API, for a client that asks the same few questions over and over."""

import re
import time
from collections.abc import Iterator, Mapping
from itertools import count
from typing import Any

import httpx

from quietdesk.base.text import one_line
from quietdesk.services.channel import ChannelError
from quietdesk.services.github.conventions import (
    LOOPBACK,
    PAGE_SIZE,
    api_headers,
    api_url,
    diagnose,
    explanation,
    is_rate_limit,
)

_REMEMBERED = 200


class Missing(ChannelError):
    """GitHub has no such thing, or hides it from this token."""


class PollingApi:
    """`action` follows "could not" in an error."""

    def __init__(self, repository: str, env: Mapping[str, str]) -> None:
        self._token = env["GITHUB_TOKEN"].strip()
        if not re.fullmatch(r"[!-~]+", self._token):
            raise ChannelError("GITHUB_TOKEN has characters that no token has.", "Copy it again.", lasting=True)
        url = api_url(env)
        if not re.match(r"https?://[^/]", url):
            fix = "Unset it, or start it with https://."
            raise ChannelError("GITHUB_API_URL is not a web address.", fix, lasting=True)
        self._url = httpx.URL(f"{url}/repos/{repository}/")
        self.is_local = self._url.host in LOOPBACK
        self._replies: dict[str, httpx.Response] = {}
        # A renamed repository redirects. httpx keeps the token from any other host.
        self._http = httpx.Client(
            headers=api_headers(self._token) | {"User-Agent": "Quietdesk"},
            base_url=self._url,
            timeout=20,
            follow_redirects=True,
        )

    def get(self, action: str, path: str) -> Any:
        return _content(action, self._read(action, path))

    def every(self, action: str, path: str, **query: str) -> Iterator[Any]:
        for page in count(1):
            reply = self._read(action, f"{path}?{httpx.QueryParams(**query, per_page=PAGE_SIZE, page=page)}")
            yield from _content(action, reply)
            if "next" not in reply.links:
                return

    def post(self, action: str, path: str, **body: str) -> Any:
        return _content(action, self._request(action, "POST", path, json=body))

    def close(self) -> None:
        self._http.close()

    def _read(self, action: str, path: str) -> httpx.Response:
        """A reply that says "unchanged" counts against no rate limit."""
        known = self._replies.get(path)
        reply = self._request(action, "GET", path, headers={"If-None-Match": known.headers["etag"]} if known else {})
        if known and reply.status_code == 304:
            return known
        if len(self._replies) >= _REMEMBERED:
            self._replies.clear()
        # A full page can stay the same while another appears behind it.
        if "etag" in reply.headers and len(_content(action, reply)) < PAGE_SIZE:
            self._replies[path] = reply
        return reply

    def _request(self, action: str, method: str, path: str, **options: Any) -> httpx.Response:
        try:
            reply = self._http.request(method, path, **options)
        except httpx.HTTPError as error:
            cause = f"Could not {action}: no proper reply came from {self._url.host} ({type(error).__name__})."
        else:
            if reply.is_success or reply.status_code == 304:
                return reply
            raise self._refusal(action, reply)
        raise ChannelError(cause, "Check the network and GITHUB_API_URL.")

    def _refusal(self, action: str, reply: httpx.Response) -> ChannelError:
        status, headers = reply.status_code, reply.headers
        try:
            said = one_line(explanation(reply.json()).replace(self._token, "[token]"))
        except ValueError:
            said = ""
        access = "read" if reply.request.method == "GET" else "write"
        cause, fix = diagnose(status, said, headers, f"issues: {access}` and `pull-requests: {access}")
        wait = _wait(headers) if is_rate_limit(status, said, headers) else 0
        kind = Missing if status == 404 else ChannelError
        return kind(f"Could not {action}: {cause}", fix, lasting=status < 500 and not wait, wait=wait)


def _content(action: str, reply: httpx.Response) -> Any:
    try:
        return reply.json()
    except ValueError:
        pass
    raise ChannelError(f"Could not {action}: the reply was not GitHub's.", "Check the network and GITHUB_API_URL.")


def _wait(headers: Mapping[str, str]) -> float:
    """In the order that GitHub prescribes."""
    if (seconds := headers.get("retry-after", "")).isdecimal():
        return max(int(seconds), 1)
    if headers.get("x-ratelimit-remaining") == "0" and (reset := headers.get("x-ratelimit-reset", "")).isdecimal():
        return max(int(reset) - time.time(), 1)
    return 60
