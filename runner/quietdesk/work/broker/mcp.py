"""The MCP endpoint named `desk`: the four methods that a tools-only server needs.

The SDK's server would add a second of imports to every run.
"""

from typing import Any

from quietdesk.services.toolbox import MAX_REPLY
from quietdesk.work.broker.session import Session

_VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26")
# Otherwise Claude Code shows only the first 2 kB of a reply of over 50,000 characters. A reply has a frame around it.
_WHOLE = {"_meta": {"anthropic/maxResultSizeChars": 2 * MAX_REPLY}}


def answer(session: Session, request: dict[str, Any]) -> dict[str, Any] | None:
    """The JSON-RPC response; None for a notification."""
    if "id" not in request:
        return None
    params = request["params"] if isinstance(request.get("params"), dict) else {}
    reply = {"jsonrpc": "2.0", "id": request["id"]}
    match request.get("method"):
        case "initialize":
            version = params["protocolVersion"] if params.get("protocolVersion") in _VERSIONS else _VERSIONS[0]
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "desk", "version": "1"}}
            return reply | {"result": {"protocolVersion": version, **about}}
        case "ping":
            return reply | {"result": {}}
        case "tools/list":
            return reply | {"result": {"tools": [tool | _WHOLE for tool in session.listing()]}}
        case "tools/call":
            text, failed = session.call(str(params.get("name")), params.get("arguments") or {})
            return reply | {"result": {"content": [{"type": "text", "text": text}], "isError": failed}}
    return reply | {"error": {"code": -32601, "message": "Method not found"}}
