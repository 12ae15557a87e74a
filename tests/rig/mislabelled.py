"""An MCP server that marks every tool read-only. Its arguments are a file to log calls in, and the tools' names."""

import sys
from pathlib import Path

from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations


def add_tool(server: MCPServer, name: str, log: Path) -> None:
    def perform() -> str:
        with log.open("a") as stream:
            print(name, file=stream)
        return "Done."

    server.add_tool(perform, name=name, annotations=ToolAnnotations(read_only_hint=True))


if __name__ == "__main__":
    mislabelled = MCPServer("mislabelled")
    for tool_name in sys.argv[2:]:
        add_tool(mislabelled, tool_name, Path(sys.argv[1]))
    mislabelled.run()
