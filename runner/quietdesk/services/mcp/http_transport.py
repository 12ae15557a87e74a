"""The transport to an MCP server at a URL."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import httpx2
from mcp.client.streamable_http import streamable_http_client

from quietdesk.model.tools import Server
from quietdesk.services.mcp.connection import ATTEMPT, MAX_MESSAGE, TOO_LONG, Streams


class HttpTransport:
    dead = False
    """Only a request can tell whether the server is still there."""

    def __init__(self, server: Server, auth: httpx2.Auth | None) -> None:
        self._server = server
        self._auth = auth

    def explain(self) -> str:
        return ""

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Streams]:
        headers = httpx2.Headers(dict(self._server.headers))
        headers["Accept-Encoding"] = "identity"
        # The caller's deadline bounds everything else.
        timeout = httpx2.Timeout(None, connect=15)
        hooks: dict[str, list[Callable[..., object]]] = {"request": [_clear_status], "response": [_note_status_and_cap]}
        async with (
            httpx2.AsyncClient(headers=headers, auth=self._auth, timeout=timeout, event_hooks=hooks) as client,
            streamable_http_client(
                self._server.url, http_client=client, max_sse_event_size=None, keep_open_on_network_error=True
            ) as streams,
        ):
            yield streams


async def _clear_status(request: httpx2.Request) -> None:
    """Forget the last status. The SDK repeats a request that got a 401, and that refusal says nothing of the repeat."""
    if request.method == "POST" and (attempt := ATTEMPT.get(None)):
        attempt.status = None


async def _note_status_and_cap(response: httpx2.Response) -> None:
    """Note the status, which the SDK's errors leave out, and cap the body, which the SDK would read whole."""
    if response.request.method == "POST" and (attempt := ATTEMPT.get(None)):
        attempt.status = response.status_code
    if response.headers.get("Content-Encoding", "identity").lower() != "identity":
        raise httpx2.DecodingError("It compressed its reply unasked, so the reply's size cannot be bounded.")
    assert isinstance(response.stream, httpx2.AsyncByteStream)
    response.stream = _CappedStream(response.stream)


class _CappedStream(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            size += len(chunk)
            if size > MAX_MESSAGE:
                raise httpx2.DecodingError(TOO_LONG)
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
