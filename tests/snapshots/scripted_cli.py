"""A program named `claude` that plays scripted turns, and keeps all that the runner gave it.

It reads Claude Code's options and speaks its hooks, MCP and output, so it needs nothing from inside the package. It
runs with `isolation = "host"`, and starts many times faster than the real CLI.
"""

import json
import shlex
import socket
import subprocess
import sys
from pathlib import Path


class ScriptedCli:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.bin = self.folder / "bin"
        self._names = []

    def expect(self, name, *, when, answer="", calls=(), edits=None, fails=False):
        """Script one run, whose task holds the words `when`. `calls` are (tool, arguments); `edits` are by path."""
        turn = {"when": when, "answer": answer, "calls": calls, "edits": edits or {}, "fails": fails}
        (self.folder / f"{len(self._names):02}.turn").write_text(json.dumps(turn))
        self._names.append(name)

    def runs(self):
        """Return what each scripted run was given, by its name. Fails if one never came, or another did."""
        unscripted = self.folder / "unscripted"
        assert not unscripted.exists(), f"No turn was scripted for this task:\n{unscripted.read_text()}"
        records = {name: self.folder / f"{index:02}.seen" for index, name in enumerate(self._names)}
        missing = [name for name, record in records.items() if not record.exists()]
        assert not missing, f"These runs never came: {missing}"
        return {name: json.loads(record.read_text()) for name, record in records.items()}


def install(folder):
    cli = ScriptedCli(folder)
    cli.bin.mkdir(parents=True)
    command = shlex.join([sys.executable, "-IS", __file__, str(folder)])
    (cli.bin / "claude").write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    (cli.bin / "claude").chmod(0o755)
    return cli


def _take_turn(folder, task):
    for path in sorted(folder.glob("*.turn")):
        turn = json.loads(path.read_text())
        if turn["when"] in task:
            path.unlink()
            return turn, path.with_suffix(".seen")
    (folder / "unscripted").write_text(task)
    sys.exit("No turn was scripted for this task.")


def _mcp(server, method, **params):
    """Make one request of the desk's MCP server. Importing an HTTP client would double the program's time."""
    address, path = server["url"].removeprefix("http://").split("/", 1)
    host, port = address.split(":")
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
    headers = server["headers"] | {"Content-Type": "application/json", "Content-Length": len(body)}
    lines = [f"POST /{path} HTTP/1.0", *(f"{name}: {value}" for name, value in headers.items()), "", body]
    with socket.create_connection((host, int(port))) as connection:
        connection.sendall("\r\n".join(lines).encode())
        return json.loads(connection.makefile("rb").read().partition(b"\r\n\r\n")[2])["result"]


def _play(folder, args):
    def file_of(option):
        return Path(args[args.index(option) + 1]).read_text()

    task = sys.stdin.read()
    turn, record = _take_turn(folder, task)
    hook = json.loads(file_of("--settings"))["hooks"]["SessionStart"][0]["hooks"][0]["command"]
    subprocess.run(hook, shell=True, input=b'{"hook_event_name": "SessionStart"}', check=True)

    server = json.loads(file_of("--mcp-config"))["mcpServers"].get("desk")
    tools = _mcp(server, "tools/list")["tools"] if server else []
    calls = [
        {"name": name, "arguments": arguments, **_mcp(server, "tools/call", name=name, arguments=arguments)}
        for name, arguments in turn["calls"]
    ]
    for path, text in turn["edits"].items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(text)

    system = file_of("--append-system-prompt-file")
    record.write_text(json.dumps({"system": system, "task": task, "tools": tools, "calls": calls}))
    result = {"type": "result", "subtype": "success", "is_error": turn["fails"], "result": turn["answer"]}
    print(json.dumps(result | {"total_cost_usd": 0.04, "usage": {"input_tokens": 9000, "output_tokens": 300}}))


def main(folder, *args):
    if args == ("--version",):
        print("2.1.358 (Claude Code)")
    elif args == ("auth", "status"):
        print(json.dumps({"loggedIn": True}))
    else:
        _play(Path(folder), args)


if __name__ == "__main__":
    main(*sys.argv[1:])
