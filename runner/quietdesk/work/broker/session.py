"""What one run may ask of the desk: its tools by MCP, and the gate's verdict on the CLI's own."""

import hashlib
import re
import threading
from pathlib import Path
from typing import Any, Protocol

from quietdesk.base.errors import ToolError
from quietdesk.base.text import code
from quietdesk.model.tools import Arguments, Tool
from quietdesk.rules import hook
from quietdesk.rules.matching import tool_names
from quietdesk.work.broker import search
from quietdesk.work.broker.tool_calls import ToolCalls

_NOOP = {
    "name": "noop",
    "description": "End this run in silence, when there is nothing worth the owner's attention. "
    "No result, message or pull request is made, unless you edited a file or queued an action.",
    "inputSchema": {
        "type": "object",
        "properties": {"reason": {"type": "string", "description": "One line on why, for the day's highlights."}},
        "required": ["reason"],
    },
}
_SUBJECTS = ("file_path", "path", "pattern", "command", "query")
_LONGEST_NAME = 64 - len("mcp__desk__")


class RunnerTools(Protocol):
    """Some of the runner's own tools."""

    def listing(self) -> list[dict[str, Any]]: ...

    def offers(self, name: str) -> bool: ...

    def call(self, name: str, arguments: Arguments) -> str: ...


class Session:
    """With no `hands`, the run has no tools at all. `seen_as` is the agent's name for `root`."""

    def __init__(self, tool_calls: ToolCalls | None, root: Path, seen_as: Path) -> None:
        self.tool_calls = tool_calls
        self.root = root
        self.gate_loaded = False
        self.noop: str | None = None
        self.own: list[RunnerTools] = []
        self._seen_as = seen_as
        self._lock = threading.Lock()
        self.offered: dict[str, Tool] = {}
        for tool in tool_calls.tools if tool_calls else ():
            name = re.sub(r"[^A-Za-z0-9_]", "_", re.sub(r"^(mcp|cli)\.", "", tool.name))
            if name in self.offered or len(name) > _LONGEST_NAME:
                name = f"{name[: _LONGEST_NAME - 7]}_{hashlib.sha256(tool.name.encode()).hexdigest()[:6]}"
            self.offered[name] = tool

    def listing(self) -> list[dict[str, Any]]:
        if not (tool_calls := self.tool_calls):
            return []
        queued = " (A write: it is queued, not done.)"
        return [_NOOP, *(tool for each in self.own for tool in each.listing())] + [
            {
                "name": name,
                "description": tool.description + queued * tool_calls.is_write(tool),
                "inputSchema": tool.schema,
            }
            for name, tool in self.offered.items()
        ]

    def call(self, name: str, arguments: object) -> tuple[str, bool]:
        """The tool's text, and whether it is an error."""
        own = next((each for each in self.own if each.offers(name)), None)
        if not (self.tool_calls and isinstance(arguments, dict) and (name == "noop" or own or name in self.offered)):
            return f"There is no tool named {name} that takes those arguments.", True
        if name == "noop":
            if self.tool_calls.actions:
                return "You have queued actions, so the owner must hear of this run. Write a result.", True
            self.noop = str(arguments.get("reason") or "Nothing to report.")
            return "Noted. Stop here: this run will have no result.", False
        try:
            if own:
                self.tool_calls.note(name, arguments if name in ("recall", "whose", "depends") else {})
                if name == "recall":  # Its replies are the desk's own history, so no address is first seen there.
                    self.tool_calls.origins.has_read_private = True
                with self._lock:
                    return own.call(name, arguments), False
            return self.tool_calls.call(self.offered[name], arguments), False
        except ToolError as error:
            return str(error), True

    def found_by_search(self, addresses: list[str]) -> None:
        if self.tool_calls and addresses:
            self.tool_calls.origins.saw_public(addresses)

    def gate(self, event: dict[str, Any]) -> str | None:
        """Why the CLI may not go ahead with a hook's event; None if it may."""
        if event.get("hook_event_name") == "SessionStart":
            self.gate_loaded = True
            return None
        if not self.tool_calls:
            return "This run has no tools."
        if event.get("hook_event_name") == "PostToolUse":
            # In the sandbox a shell could forge this event. There, the broker reads the provider's own reply.
            if self._seen_as == self.root:
                self.found_by_search(search.in_hook_event(event))
            return None
        try:
            return self._judge(self.tool_calls, event)
        except ToolError as error:
            return str(error)
        except Exception as error:
            return f"Denied, because the gate met a fault: {error!r}"

    def _judge(self, tool_calls: ToolCalls, event: dict[str, Any]) -> str | None:
        name = event["tool_name"]
        if name.startswith("mcp__") and not name.startswith("mcp__desk__"):
            if self._seen_as != self.root:  # Only a shell that is forging events could send this from the sandbox.
                return "There are no connectors in the sandbox."
            tool_calls.connector(tool_names.canonical(name), event.get("tool_input") or {})
            return None
        if why := hook.for_event(tool_calls.role.rules, event, self.root, self._seen_as, tool_calls.role.folder):
            tool_calls.remark(f"Denied {code(name)}. {why}")
        elif not name.startswith("mcp__"):
            if name == "WebSearch":
                tool_calls.count("web.search", write=False)
            given = event.get("tool_input") or {}
            tool_calls.note(name, {key: given[key] for key in _SUBJECTS if key in given})
        return why
