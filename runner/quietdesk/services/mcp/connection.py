"""One connection to an MCP server. It lives on a thread of its own, so that any thread can wait on it, or give up."""

import asyncio
import logging
import threading
import time
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AbstractAsyncContextManager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import anyio
from mcp import Client, types
from mcp.shared.exceptions import MCPError

from quietdesk.model.tools import Arguments

if TYPE_CHECKING:
    from mcp.client._transport import TransportStreams

Streams: TypeAlias = "TransportStreams"
MAX_MESSAGE = 4_000_000
"""Bytes. Well above the longest reply that is passed on, since a page of tool schemas can be long."""
TOO_LONG = f"Its reply was longer than {MAX_MESSAGE // 10**6} MB. Ask for less."
_MAX_PAGES = 100
_MAX_LISTING = 4 * MAX_MESSAGE

# With no handler, Python prints the SDK's warnings, which quote what servers send.
for _logger in ("mcp", "client"):
    logging.getLogger(_logger).addHandler(logging.NullHandler())


@dataclass
class McpAttempt:
    """How far a request got."""

    sent: bool = False
    status: int | None = None


ATTEMPT: ContextVar[McpAttempt] = ContextVar("attempt")
"""The SDK sends each message in its sender's context, which is how the transport finds this."""


class McpTransport(Protocol):
    dead: bool

    def open(self) -> AbstractAsyncContextManager[Streams]: ...

    def explain(self) -> str:
        """Return what else is known about a failure, in sentences."""


def client(transport: McpTransport) -> Client:
    """Return the SDK's client. It checks no result: a write whose reply strays from its schema has still happened."""
    info = types.Implementation(name="quietdesk", version="1")
    return Client(transport.open(), client_info=info, cache=None, validate_tool_results=False)


class McpConnection:
    def __init__(self, transport: McpTransport) -> None:
        self.transport = transport
        self.opening = McpAttempt()
        """How far connecting and listing the tools got."""
        self._ready: Future[tuple[Client, dict[str, types.Tool]]] = Future()
        self._ended: Future[None] = Future()
        self._stopping = asyncio.Event()
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._run, name="mcp", daemon=True).start()

    @property
    def ended(self) -> bool:
        return self._ended.done()

    def tools(self, deadline: float) -> dict[str, types.Tool]:
        """Wait until the connection is ready, and return the server's tools by name."""
        _, tools = self._ready.result(_seconds_until(deadline))
        return tools

    def call(self, name: str, arguments: Arguments, attempt: McpAttempt, deadline: float) -> types.CallToolResult:
        connected, _ = self._ready.result(_seconds_until(deadline))

        async def send() -> types.CallToolResult:
            ATTEMPT.set(attempt)
            # The session sends once. The client above it would send again on some replies.
            return await connected.session.call_tool(name, arguments)

        reply = asyncio.run_coroutine_threadsafe(send(), self._loop)
        attempt.sent = True
        reply_or_end: list[Future[Any]] = [reply, self._ended]
        wait(reply_or_end, _seconds_until(deadline), FIRST_COMPLETED)
        if reply.done() and not reply.cancelled():
            return reply.result()
        if self.ended:
            raise ConnectionError("The connection was closed")
        reply.cancel()
        raise TimeoutError

    def stop(self) -> None:
        with suppress(RuntimeError):  # The loop has ended already.
            self._loop.call_soon_threadsafe(self._stopping.set)

    def join(self, deadline: float) -> None:
        wait([self._ended], _seconds_until(deadline))

    def _run(self) -> None:
        failure: Exception = ConnectionError("The connection was closed")
        try:
            with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
                runner.run(self._run_until_stopped())
        except Exception as error:
            failure = error
        finally:
            self._ended.set_result(None)
            if not self._ready.done():
                self._ready.set_exception(failure)

    async def _run_until_stopped(self) -> None:
        async with anyio.create_task_group() as group:
            group.start_soon(self._connect)
            await self._stopping.wait()
            group.cancel_scope.cancel()

    async def _connect(self) -> None:
        ATTEMPT.set(self.opening)
        async with client(self.transport) as connected:
            self._ready.set_result((connected, await _list_tools(connected)))
            await anyio.sleep_forever()


async def _list_tools(connected: Client) -> dict[str, types.Tool]:
    tools: dict[str, types.Tool] = {}
    cursor = None
    size = 0
    for _ in range(_MAX_PAGES):
        # An empty cursor is a cursor. But some servers end on one, and then refuse it or begin again.
        try:
            page = await connected.list_tools(cursor=cursor)
        except MCPError as error:
            if cursor == "" and error.code == types.INVALID_PARAMS:
                return tools
            raise
        on_page = {tool.name: tool for tool in page.tools}
        if page.next_cursor is None or (cursor == "" and on_page.keys() <= tools.keys()):
            return tools | on_page
        tools |= on_page
        cursor = page.next_cursor
        size += len(page.model_dump_json())
        if size > _MAX_LISTING:
            break
    raise ValueError("Its list of tools does not end")


def _seconds_until(deadline: float) -> float:
    return max(0.0, deadline - time.monotonic())
