"""Which files a call touches, given where the agent stands and the links on the way."""

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from quietdesk.rules import hook_events
from quietdesk.rules.hook_events import HookCall, Malformed
from quietdesk.rules.matching import tool_names
from quietdesk.rules.matching.shell import ShellCommand

_MOST_LINKS, _MOST_MATCHES, _MOST_STEPS = 40, 200, 50_000
_TAKES_TEXT = {"echo", "printf"}
_TAKES_A_PATTERN = {"grep", "egrep", "rg"}
_ONLY_READS = {"cat", "head", "tail", "less", "wc", "ls", "stat", "diff", "cd", "test", *_TAKES_A_PATTERN}
_INTERPRETER = re.compile(r"python[\d.]*|node|ruby|perl")


class Touch(NamedTuple):
    path: str
    """Absolute, as the agent would write it."""
    may_write: bool


class View:
    """The file system as the agent sees it. Of a sandbox, only the desk can be looked at from here."""

    def __init__(self, root: Path, seen_as: Path | None = None) -> None:
        self._root = str(root.resolve())
        self._is_sandbox = seen_as is not None and str(seen_as.resolve()) != self._root
        self.top = str(seen_as) if self._is_sandbox else self._root
        self._tops = [self.top] if self._is_sandbox else [self.top, str(seen_as or root.absolute())]
        self._steps = 0
        self.home = os.path.expanduser("~")  # noqa: PTH111 (Path.home raises where there is none)

    def inside(self, path: str) -> str | None:
        """`path` relative to the desk, or None if it lies outside."""
        for top in (top.rstrip("/") for top in self._tops):
            if f"{path}/"[: len(top) + 1].casefold() == f"{top}/".casefold():
                return path[len(top) + 1 :]
        return None

    def touches(self, call: HookCall, script: Sequence[ShellCommand]) -> Iterator[Touch]:
        cwd = self._joined(self.top, call.cwd)
        for path in call.paths:
            for name in self._names(self._joined(cwd, path)):
                yield Touch(name, call.name != tool_names.READ_FILE)
        for command in script:
            for word, may_write in dict(_operands(command)).items():
                for path in self._expanded(self._joined(cwd, word)):
                    yield from (Touch(name, may_write) for name in self._names(path))
            if command.program in ("cd", "pushd") and len(command.words) > 1:
                cwd = posixpath.normpath(self._joined(cwd, command.words[-1]))[:4096]

    def _joined(self, folder: str, path: str) -> str:
        path = re.sub(r"^(?:~|\$HOME|\$\{HOME\})(?=/|$)", lambda _: self.home, path.removeprefix("file://"))
        return "/" + posixpath.join(folder, re.sub(r"^\$(?:PWD|\{PWD\})/", "", path)).lstrip("/")

    def _here(self, path: str) -> str | None:
        """Where this machine keeps what the agent sees at `path`."""
        if not self._is_sandbox:
            return path
        inner = self.inside(path)
        return None if inner is None else f"{self._root}/{inner}"

    def _names(self, path: str) -> list[str]:
        """The path as written, and as it stands after each link on its way."""
        found, reached, waiting = [posixpath.normpath(path)], "/", path.split("/")[::-1]
        while waiting:
            self._steps += 1
            if self._steps > _MOST_STEPS:
                raise Malformed("it names too many paths")
            step = posixpath.normpath(posixpath.join(reached, waiting.pop()))
            here = self._here(step)
            if here is None or not os.path.islink(here):  # noqa: PTH114 (Path raises for a name that is too long)
                reached = step
                continue
            if len(found) > _MOST_LINKS:
                raise Malformed("its path leads through too many links")
            found.append(posixpath.normpath("/".join([step, *waiting[::-1]])))
            target = str(Path(here).readlink())
            reached = "/" if target.startswith("/") else reached
            waiting += target.split("/")[::-1]
        return list(dict.fromkeys([*found, reached]))

    def _expanded(self, path: str) -> list[str]:
        """With what the shell would make of `fin*/q3.md` inside the desk."""
        inner = self.inside(posixpath.normpath(path))
        if not inner or not re.search(r"[*?[]", inner) or inner.count("/") > 8:
            return [path]
        import glob

        matches = islice(glob.iglob(inner, root_dir=self._root), _MOST_MATCHES)  # noqa: PTH207 (the shell's rules)
        return [path, *(f"{self.top}/{match}" for match in matches)]


def _operands(command: ShellCommand) -> Iterator[tuple[str, bool]]:
    """The words that may be paths, each with whether the command may write to it."""
    words = [] if command.program in _TAKES_TEXT else command.words[1:]
    if command.program in _TAKES_A_PATTERN and not any(re.match(r"-[ef]|--(?:file|regexp)", word) for word in words):
        words = [word for word in words if not word.startswith("-")][1:]
    if _INTERPRETER.fullmatch(command.program):
        words = [*words, *hook_events.paths_in_code(" ".join(words))]
    words = [re.sub(r"^(?:[\w-]+=@?|@)", "", word) for word in words if not word.startswith("-") or "=" in word]
    programs = [word for word in command.words[:1] if "/" in word]
    for group, may_write in (
        (programs + command.inputs, False),
        (words, command.program not in _ONLY_READS),
        (command.outputs, True),
    ):
        for word in group:
            if 0 < len(word) <= 1024 and not re.search(r"[\0\n]|^https?://", word):
                yield word, may_write
