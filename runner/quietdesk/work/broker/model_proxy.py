"""Passes model requests on with the real key, and meters what comes back."""

import json
import math
import threading
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

import httpx

from quietdesk.backends.base import Upstream
from quietdesk.base.secrets import Secrets
from quietdesk.base.text import one_line
from quietdesk.work.broker.meter import Meter, Request

_PATHS = {
    "messages": ("/v1/messages", "/v1/messages/count_tokens"),
    "responses": ("/v1/responses", "/v1/responses/compact"),
}
_CODEX_SEARCH = "/v1/alpha/search"
_FREE_PATH = "/v1/messages/count_tokens"
_AFTER_SENDING = (httpx.ReadTimeout, httpx.ReadError, httpx.RemoteProtocolError)
_GATEWAY_TIMEOUTS = (504, 524)
"""A gateway gave up waiting, while the model behind it went on."""
_NOT_SENT = {
    "host",
    "connection",
    "content-length",
    "content-encoding",
    "transfer-encoding",
    "accept-encoding",
}
_NOT_SENT |= {"authorization", "x-api-key", "cookie", "set-cookie", "location", "upgrade", "keep-alive"}
_RUN_BY_THE_CLI = (None, "custom", "function", "namespace", "local_shell", "apply_patch", "tool_search")


class RequestRefused(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class ModelProxy:
    def __init__(self, upstream: Upstream, meter: Meter, secrets: Secrets, *, tools: bool, search: bool) -> None:
        self.upstream = upstream
        self.failure: tuple[int, str] | None = None
        """The status and words of the latest request, if it failed. The status is 0 if nobody answered."""
        self._meter = meter
        self._secrets = secrets
        self._tools = tools
        self._search = search
        # Under a limit, requests go one at a time, so that spending passes it by one request at most.
        self._turn = threading.Lock() if meter.limit < math.inf else nullcontext()
        self._client = httpx.Client(timeout=httpx.Timeout(600, connect=15))

    def close(self) -> None:
        self._client.close()

    @contextmanager
    def forward(
        self, target: str, headers: Mapping[str, str], body: dict[str, Any]
    ) -> Iterator[tuple[int, dict[str, str], Iterator[bytes]]]:
        path = target.partition("?")[0]
        if not (path in _PATHS[self.upstream.api] or (self._search and path == _CODEX_SEARCH)):
            raise RequestRefused(404, "The broker passes on only model requests.")
        if not self._tools:
            body = _without_tools(body)
        if reach := _reaches_out(body, self._search):
            raise RequestRefused(400, f"The desk does not allow {reach} in a model request.")
        with self._turn:
            if not self._meter.admits():
                raise RequestRefused(400, "The run has spent all that the budget allows it.")
            content, model = json.dumps(body), str(body.get("model"))
            with self._meter.request(model, content) as metered:
                metered.free = path == _FREE_PATH
                yield from self._exchange(target, headers, content, metered)

    def _exchange(
        self, target: str, headers: Mapping[str, str], content: str, metered: Request
    ) -> Generator[tuple[int, dict[str, str], Iterator[bytes]]]:
        bearer = self.upstream.key_name != "ANTHROPIC_API_KEY"
        key = {"authorization": f"Bearer {self.upstream.key}"} if bearer else {"x-api-key": self.upstream.key}
        url = self.upstream.url + target.removeprefix("/v1")
        try:
            request = self._client.build_request("POST", url, headers=_passed(headers) | key, content=content)
            response = self._client.send(request, stream=True)
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            if not isinstance(error, _AFTER_SENDING):
                metered.free = True
            self.failure = (0, self._secrets.redact(str(error) or type(error).__name__))
            raise RequestRefused(502, "The model's server could not be reached.") from None
        if not response.is_success and response.status_code not in _GATEWAY_TIMEOUTS:
            metered.free = True
        chunks = self._metered(response, metered) if response.is_success else self._failed(response)
        try:
            yield response.status_code, _passed(response.headers), chunks
        finally:
            # The count comes last, so hanging up early must not be a way to go unmetered.
            for _ in chunks:
                pass
            response.close()

    def _metered(self, response: httpx.Response, metered: Request) -> Iterator[bytes]:
        self.failure = None
        with suppress(httpx.HTTPError):
            for chunk in response.iter_bytes():
                metered.reply.extend(chunk)
                yield chunk

    def _failed(self, response: httpx.Response) -> Iterator[bytes]:
        text = ""
        with suppress(httpx.HTTPError):
            # Providers quote the key that they refuse.
            text = self._secrets.redact(response.read().decode(errors="replace"))
        words = text
        with suppress(ValueError, LookupError, TypeError):
            error = json.loads(text)["error"]
            words = f"{error['message']} ({error.get('code') or error.get('type')})"
        self.failure = (response.status_code, one_line(words))
        yield text.encode()


def _passed(headers: Mapping[str, str]) -> dict[str, str]:
    return {name.lower(): value for name, value in headers.items() if name.lower() not in _NOT_SENT}


def _without_tools(body: dict[str, Any]) -> dict[str, Any]:
    bare = {key: value for key, value in body.items() if key not in ("tools", "tool_choice")}
    if isinstance(items := body.get("input"), list):
        bare["input"] = [
            item for item in items if not (isinstance(item, dict) and item.get("type") == "additional_tools")
        ]
    return bare


def _reaches_out(body: dict[str, Any], search: bool) -> str | None:
    """The provider will fetch addresses and call servers on request, which would be a way out of the sandbox."""
    if body.get("mcp_servers") or body.get("background"):
        return "remote servers or background work"
    nodes: list[Any] = [body]
    while nodes:
        node = nodes.pop()
        if isinstance(node, list):
            nodes += node
        elif isinstance(node, dict):
            for tool in node["tools"] if isinstance(node.get("tools"), list) else []:
                kind = tool.get("type") if isinstance(tool, dict) else None
                if kind not in _RUN_BY_THE_CLI and not (search and str(kind).startswith("web_search")):
                    return f"the provider's own tool {kind}"
            links = [
                node.get("image_url"),
                node.get("file_url"),
                node.get("url") if node.get("type") == "url" else None,
            ]
            if any(link and not str(link).startswith("data:") for link in links):
                return "an image or file by its address"
            # A tool's schema and a call's arguments are the agent's own data, and the provider fetches nothing there.
            own = (
                "input_schema",
                "parameters",
                "schema",
                *(["input"] if node.get("type") == "tool_use" else []),
            )
            nodes += [value for key, value in node.items() if key not in own]
    return None
