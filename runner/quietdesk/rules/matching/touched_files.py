"""Which files a call touches, given the agent's working folder and the links on the way."""

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from quietdesk.rules import hook_events
from quietdesk.rules.hook_events import HookCall, MalformedEvent
from quietdesk.rules.matching import tool_names
from quietdesk.rules.matching.shell import ShellCommand

_MOST_LINKS = 40
_MOST_MATCHES = 200
_MOST_STEPS = 50_000
_DEEPEST_GLOB = 8
_LONGEST_FOLDER = 4096
_LONGEST_OPERAND = 1024
_TAKES_TEXT = {"echo", "printf"}
_TAKES_A_PATTERN = {"grep", "egrep", "rg"}
_ONLY_READS = {"cat", "head", "tail", "less", "wc", "ls", "stat", "diff", "cd", "test", *_TAKES_A_PATTERN}
_INTERPRETER = re.compile(r"python[\d.]*|node|ruby|perl")


class TouchedFile(NamedTuple):
    path: str
    """Absolute, as the agent would write it."""
    may_write: bool


class AgentFileSystem:
    """The file system as the agent sees it. Of a sandbox, only the desk can be looked at from here.

    `root` is the desk on this machine, and `seen_as` is where the agent sees it.
    """

    def __init__(self, root: Path, seen_as: Path | None = None) -> None:
        self._root = str(root.resolve())
        self._is_sandbox = seen_as is not None and str(seen_as.resolve()) != self._root
        if self._is_sandbox:
            self.desk = str(seen_as)
            self._desk_spellings = [self.desk]
        else:
            self.desk = self._root
            self._desk_spellings = [self.desk, str(seen_as or root.absolute())]
        self._steps = 0
        self.home = os.path.expanduser("~")  # noqa: PTH111 (Path.home raises where there is none)

    def relative_to_desk(self, path: str) -> str | None:
        """Return `path` relative to the desk, or None if it lies outside."""
        for spelling in self._desk_spellings:
            prefix = spelling.rstrip("/") + "/"
            if f"{path}/"[: len(prefix)].casefold() == prefix.casefold():
                return path[len(prefix) :]
        return None

    def touched_files(self, call: HookCall, script: Sequence[ShellCommand]) -> Iterator[TouchedFile]:
        """Yield the files that a call and the commands of its script name, under each name that links give them."""
        cwd = self._absolute(self.desk, call.cwd)
        for path in call.paths:
            for name in self._names_through_links(self._absolute(cwd, path)):
                yield TouchedFile(name, may_write=call.name != tool_names.READ_FILE)
        for command in script:
            yield from self._touched_by_command(command, cwd)
            if command.program in ("cd", "pushd") and len(command.words) > 1:
                cwd = posixpath.normpath(self._absolute(cwd, command.words[-1]))[:_LONGEST_FOLDER]

    def _touched_by_command(self, command: ShellCommand, cwd: str) -> Iterator[TouchedFile]:
        for word, may_write in _possible_paths(command).items():
            for path in self._with_glob_matches(self._absolute(cwd, word)):
                for name in self._names_through_links(path):
                    yield TouchedFile(name, may_write)

    def _absolute(self, folder: str, path: str) -> str:
        """Return `path` as seen from `folder`, with `~`, `$HOME` and `$PWD` filled in."""
        path = path.removeprefix("file://")
        path = re.sub(r"^(?:~|\$HOME|\$\{HOME\})(?=/|$)", lambda _: self.home, path)
        path = re.sub(r"^\$(?:PWD|\{PWD\})/", "", path)
        return "/" + posixpath.join(folder, path).lstrip("/")

    def _on_this_machine(self, path: str) -> str | None:
        """Return where this machine keeps what the agent sees at `path`, or None if only the sandbox has it."""
        if not self._is_sandbox:
            return path
        relative = self.relative_to_desk(path)
        if relative is None:
            return None
        return f"{self._root}/{relative}"

    def _names_through_links(self, path: str) -> list[str]:
        """Return the path as written, and as it stands after each link on its way."""
        names = [posixpath.normpath(path)]
        resolved = "/"
        remaining = path.split("/")[::-1]  # The next part is the last.
        while remaining:
            self._steps += 1
            if self._steps > _MOST_STEPS:
                raise MalformedEvent("it names too many paths")
            step = posixpath.normpath(posixpath.join(resolved, remaining.pop()))
            local = self._on_this_machine(step)
            if local is None or not os.path.islink(local):  # noqa: PTH114 (Path raises for a name that is too long)
                resolved = step
                continue
            if len(names) > _MOST_LINKS:
                raise MalformedEvent("its path leads through too many links")
            names.append(posixpath.normpath("/".join([step, *remaining[::-1]])))
            target = str(Path(local).readlink())
            if target.startswith("/"):
                resolved = "/"
            remaining += target.split("/")[::-1]
        return list(dict.fromkeys([*names, resolved]))

    def _with_glob_matches(self, path: str) -> list[str]:
        """Return `path`, and what the shell would make of it inside the desk if it is a glob such as `fin*/q3.md`."""
        relative = self.relative_to_desk(posixpath.normpath(path))
        if not relative or not re.search(r"[*?[]", relative) or relative.count("/") > _DEEPEST_GLOB:
            return [path]
        import glob

        matches = islice(glob.iglob(relative, root_dir=self._root), _MOST_MATCHES)  # noqa: PTH207 (the shell's rules)
        return [path, *(f"{self.desk}/{match}" for match in matches)]


def _possible_paths(command: ShellCommand) -> dict[str, bool]:
    """Return the words of a command that may be paths, each with whether the command may write to it."""
    program_file = [word for word in command.words[:1] if "/" in word]
    may_write = dict.fromkeys(program_file + command.inputs, False)
    may_write |= dict.fromkeys(_operands(command), command.program not in _ONLY_READS)
    may_write |= dict.fromkeys(command.outputs, True)
    return {word: writes for word, writes in may_write.items() if _may_be_a_path(word)}


def _may_be_a_path(word: str) -> bool:
    return 0 < len(word) <= _LONGEST_OPERAND and not re.search(r"[\0\n]|^https?://", word)


def _operands(command: ShellCommand) -> list[str]:
    """Return the arguments that may name files, less any `--option=` or `@` in front."""
    if command.program in _TAKES_TEXT:
        return []
    words = command.words[1:]
    if command.program in _TAKES_A_PATTERN:
        words = _without_search_pattern(words)
    if _INTERPRETER.fullmatch(command.program):
        words += hook_events.paths_in_code(" ".join(words))
    return [re.sub(r"^(?:[\w-]+=@?|@)", "", word) for word in words if not word.startswith("-") or "=" in word]


def _without_search_pattern(arguments: list[str]) -> list[str]:
    """Return grep's arguments less its first operand, which is the pattern unless an option gives that."""
    if any(re.match(r"-[ef]|--(?:file|regexp)", word) for word in arguments):
        return arguments
    return [word for word in arguments if not word.startswith("-")][1:]
