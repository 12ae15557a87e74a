"""An entry of mcp.json, with its variables filled in."""

import re
from collections.abc import Mapping
from dataclasses import replace

from quietdesk.base.errors import ToolError
from quietdesk.model.tools import Server

_VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)(?::-([^}]*))?\}")


def expanded(server: Server, env: Mapping[str, str]) -> Server:
    """An empty variable counts as missing: that is how Actions passes a secret that was never set."""

    def value(match: re.Match[str]) -> str:
        found = env.get(match[1]) or match[2]
        if found is None:
            raise ToolError(
                f"The MCP server {server.name} needs {match[1]}, which is not set. "
                "Add it as a repository secret, or set it in the environment."
            )
        return found

    def fill(text: str) -> str:
        return _VARIABLE.sub(value, text)

    return replace(
        server,
        command=fill(server.command),
        args=tuple(map(fill, server.args)),
        env={name: fill(text) for name, text in server.env.items()},
        url=fill(server.url).strip(),
        headers={name: fill(text).strip() for name, text in server.headers.items()},
    )


def has_own_key(server: Server) -> bool:
    return any(name.lower() == "authorization" for name in server.headers)
