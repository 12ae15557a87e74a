"""An MCP server of mcp.json, as tools that any thread can call."""

import threading
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from quietdesk.base.errors import ToolError
from quietdesk.base.secrets import Secrets
from quietdesk.base.text import clip
from quietdesk.model.tools import Arguments, Server, Tool
from quietdesk.services.mcp import reply
from quietdesk.services.mcp.connection import McpAttempt, McpConnection, McpTransport
from quietdesk.services.mcp.faults import fault
from quietdesk.services.mcp.http_transport import Http
from quietdesk.services.mcp.server_entry import expanded, has_own_key
from quietdesk.services.mcp.stdio_transport import Stdio
from quietdesk.services.mcp.token_store import VaultStore, authorizer
from quietdesk.services.mcp.vault import Vault
from quietdesk.services.toolbox import TIMEOUT

_CLOSING = 35.0
"""Seconds. A refresh that is under way may take 30, and its tokens are the only ones that still work."""


class McpTools:
    def __init__(
        self, server: Server, env: Mapping[str, str], vault: Vault, secrets: Secrets, timeout: float = TIMEOUT
    ) -> None:
        self._server = server
        self._env = env
        self._vault = vault
        self._secrets = secrets
        self._timeout = timeout
        self._prefix = f"mcp.{server.name}."
        self._lock = threading.Lock()
        self._current: McpConnection | None = None
        self._users: Counter[McpConnection] = Counter()
        """Every link that may still be running, and how many calls are on it."""

    def tools(self) -> list[Tool]:
        deadline = time.monotonic() + self._timeout
        with self._link() as link, self._explained(link, link.opening):
            listed = link.tools(deadline)
        return [
            Tool(
                self._prefix + tool.name,
                tool.description or tool.title or "",
                tool.input_schema,
                bool(tool.annotations and tool.annotations.read_only_hint),
            )
            for tool in listed.values()
        ]

    def call(self, name: str, arguments: Arguments) -> str:
        deadline = time.monotonic() + self._timeout
        tool, attempt = name.removeprefix(self._prefix), McpAttempt()
        with self._link() as link:
            with self._explained(link, link.opening):
                listed = link.tools(deadline)
            if tool not in listed:
                raise ToolError(f"The MCP server {self._server.name} has no tool {tool}.")
            with self._explained(link, attempt):
                result = link.call(tool, arguments, attempt, deadline)
        if result.is_error:
            raise ToolError(f"{name} failed: {clip(self._secrets.redact(reply.of(result)), 2000)}")
        return reply.of(result)

    def target(self, name: str, arguments: Arguments) -> None:
        return None

    def describe(self, name: str, arguments: Arguments) -> str:
        return ""

    def close(self) -> None:
        """Once this returns, the vault has every token that was issued."""
        with self._lock:
            links, self._current = list(self._users), None
        for link in links:
            link.stop()
        deadline = time.monotonic() + _CLOSING
        for link in links:
            link.join(deadline)

    @contextmanager
    def _link(self) -> Iterator[McpConnection]:
        """The current link. One that has been replaced stops when its last call is over."""
        with self._lock:
            link = self._current
            if link is None or link.ended or link.wire.dead:
                link = self._current = McpConnection(self._wire())
            self._users[link] += 1
        try:
            yield link
        finally:
            with self._lock:
                self._users[link] -= 1
                for each in [each for each, users in self._users.items() if not users and each is not self._current]:
                    each.stop()
                    if each.ended:
                        del self._users[each]

    @contextmanager
    def _explained(self, link: McpConnection, attempt: McpAttempt) -> Iterator[None]:
        """After any fault the next call connects afresh, since the server may be stuck or have lost the session."""
        try:
            yield
        except Exception as error:
            with self._lock:
                if self._current is link:
                    self._current = None
            if isinstance(error, TimeoutError):
                error = TimeoutError(f"It did not reply within {self._timeout:g} seconds")
            raise fault(self._server, error, attempt, self._secrets, link.wire.explain()) from None

    def _wire(self) -> McpTransport:
        server = expanded(self._server, self._env)
        if server.command:
            return Stdio(server, self._env, self._secrets)
        if has_own_key(server):
            return Http(server, None)
        return Http(server, authorizer(server, VaultStore(server, self._vault, self._secrets)))
