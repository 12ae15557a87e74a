"""An owner's day, played through the command line, with all that is shown added to the snapshots."""

import json
import re
import shlex
import subprocess

from rig.desk import LEDGER, at, git


class Story:
    """Its snapshots go into the folder `expected/<name>/`."""

    def __init__(self, name, desk, snapshots):
        self._name, self._desk, self._snapshots = name, desk, snapshots
        self._time = ""

    def add(self, file, heading, text):
        self._snapshots.add(f"{self._name}/{file}", heading, text)

    def set_clock(self, time):
        self._time = time
        self._desk.env["QUIETDESK_NOW"] = at(time).isoformat()

    def command(self, line, code=0):
        """Run `quietdesk <line>`, and record both of its outputs."""
        done = self._desk.cli(*shlex.split(line), code=code)
        errors = f"---- standard error\n{done.stderr}" if done.stderr else ""
        self.add("json" if "--json" in line else "commands", f"{self._time} $ quietdesk {line}", done.stdout + errors)
        return done.stdout

    def both_ways(self, line, code=0):
        """Record a command's plain output and its JSON."""
        self.command(line, code)
        return json.loads(self.command(f"{line} --json", code))

    def status_page(self):
        self.add("status-page", self._time, git(self._desk.store, "show", f"{LEDGER}:README.md"))

    def branch(self, branch):
        """Record the commits that a branch adds to main, with their files."""
        layout = "--format=---- commit by %an <%ae>%n%B"
        log = git(self._desk.store, "log", "--reverse", "--patch", layout, f"main..{branch}")
        lines = [line.rstrip() for line in log.split("\n") if not line.startswith(("index ", "diff --git"))]
        self.add("pull-requests", f"{self._time} the branch {branch}", "\n".join(lines))

    def what_models_saw(self, runs):
        """Record each run's prompt and tool calls. A system prompt or a tool that comes again is not repeated."""
        first_given, tools_listed = {}, []
        for name, run in runs.items():
            first = first_given.setdefault(run["system"], name)
            self.add("prompts", f"{name}: system", run["system"] if first == name else f"(as for {first})")
            self.add("prompts", f"{name}: task", run["task"])
            self.add("prompts", f"{name}: tools", " ".join(tool["name"] for tool in run["tools"]))
            for tool in run["tools"]:
                if tool not in tools_listed:
                    tools_listed.append(tool)
                    self.add("tools", tool["name"], json.dumps(tool, indent=2))
            for call in run["calls"]:
                heading = f"{name}: {call['name']} {json.dumps(call['arguments'])}"
                reply = "\n".join(block["text"] for block in call["content"])
                self.add("tool-replies", heading, f"(error) {reply}" if call["isError"] else reply)

    def stored_keys(self):
        """Record each file that the ledger ever held, and every key and type of value that its JSON had."""
        keys = {}
        for path, content in _every_version(self._desk.store, LEDGER):
            name = re.sub(r"^outbox/\d+", "outbox/<number>", self._snapshots.normalised(path))
            found = keys.setdefault(name, set())
            if path.endswith((".json", ".jsonl")):
                for document in content.splitlines() if path.endswith(".jsonl") else [content]:
                    found.update(_key_paths(json.loads(document)))
        for path, found in sorted(keys.items()):
            lines = set(self._snapshots.normalised("\n".join(found)).split("\n"))
            lines.discard(".seconds: int")  # It is stored only for a run that took over half a second.
            self.add("ledger-keys", path, "\n".join(sorted(lines)))


def _every_version(repository, branch):
    """Yield the path and content of each version of each file in a branch's history."""
    changes = git(repository, "log", "--raw", "--no-abbrev", "--no-renames", "--diff-filter=AM", "--format=", branch)
    versions = [(line.split()[3], line.split("\t")[1]) for line in changes.split("\n") if line]
    wanted = "".join(f"{blob}\n" for blob, _ in versions).encode()
    command = ["git", "-C", repository, "cat-file", "--batch"]
    rest = subprocess.run(command, input=wanted, capture_output=True, check=True).stdout
    for _, path in versions:
        header, _, rest = rest.partition(b"\n")
        size = int(header.split()[2])
        yield path, rest[:size]
        rest = rest[size + 1 :]


def _key_paths(value, path=""):
    if value and isinstance(value, dict):
        for key, inner in value.items():
            yield from _key_paths(inner, f"{path}.{key}")
    elif value and isinstance(value, list):
        for inner in value:
            yield from _key_paths(inner, f"{path}[]")
    else:
        yield f"{path}: {type(value).__name__}"
