"""assistant/mcp.json, in the usual `mcpServers` format."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from quietdesk.base.errors import DeskError, Problem
from quietdesk.model.tools import Server

PATH = "assistant/mcp.json"
_VARIABLE = re.compile(r"\$\{(\w+)(:-[^}]*)?\}")
_EXAMPLE = 'Write {"mcpServers": {"name": {"url": "https://..."}}}, or "command" and "args" in place of "url".'


@dataclass(frozen=True)
class Servers:
    usable: Mapping[str, Server] = field(default_factory=dict)
    names: frozenset[str] = frozenset()
    """Of the broken ones too."""
    problems: tuple[Problem, ...] = ()
    unreadable: bool = False


def variables(server: Server) -> dict[str, bool]:
    """The environment variables that it uses, and whether each is required."""
    texts = [server.command, server.url, *server.args, *server.env.values(), *server.headers.values()]
    return {found[1]: not found[2] for text in texts for found in _VARIABLE.finditer(text)}


def parse(text: str) -> Servers:
    try:
        whole = json.loads(text if text.strip() else '{"mcpServers": {}}', object_pairs_hook=_once_each)
    except json.JSONDecodeError as error:
        fix = "Use straight double quotes, with no comments and no comma after a last item."
        raise DeskError(f"This is not valid JSON: {error.msg}.", fix, file=PATH, line=error.lineno) from None
    except RecursionError:
        raise DeskError("The values are nested too deeply.", _EXAMPLE, file=PATH) from None
    entries = whole.get("mcpServers") if isinstance(whole, dict) else None
    if not isinstance(entries, dict):
        raise DeskError('There is no "mcpServers" object.', _EXAMPLE, file=PATH)
    usable, problems = {}, []
    for name, entry in entries.items():
        try:
            usable[name] = _server(name, entry)
        except DeskError as error:
            line = text.count("\n", 0, max(0, text.find(f'"{name}"'))) + 1
            problems.append(Problem(PATH, line, "error", f'The server "{name}" {error.message}'))
    return Servers(usable, frozenset(entries), tuple(problems))


def _once_each(pairs: list[tuple[str, object]]) -> dict[str, object]:
    found: dict[str, object] = {}
    for key, value in pairs:
        if key in found:
            raise DeskError(f'"{key}" is set twice.', "Keep one of them.", file=PATH)
        found[key] = value
    return found


def _server(name: str, entry: object) -> Server:
    if not re.fullmatch(r"[A-Za-z0-9]+([_-][A-Za-z0-9]+)*", name) or name.lower() == "desk":
        raise DeskError("needs another name.", 'Use letters, digits and hyphens; "desk" is taken.')
    if not isinstance(entry, dict) or bool(entry.get("command")) == bool(entry.get("url")):
        raise DeskError('needs either "command" or "url".', _EXAMPLE)
    if entry.get("type") == "sse":
        raise DeskError("uses the old SSE transport.", 'Use its streamable HTTP address, which usually ends in "/mcp".')
    shapes = {"command": str, "url": str, "args": list, "env": dict, "headers": dict}
    for key, shape in shapes.items():
        if not isinstance(entry.get(key, shape()), shape):
            raise DeskError(f'has the wrong kind of value for "{key}".', f"Write it as {json.dumps(shape())}.")

    def text(value: object) -> str:
        return value if isinstance(value, str) else json.dumps(value)

    env, headers = ({key: text(value) for key, value in entry.get(part, {}).items()} for part in ("env", "headers"))
    return Server(
        name, entry.get("command", ""), tuple(map(text, entry.get("args", []))), env, entry.get("url", ""), headers
    )
