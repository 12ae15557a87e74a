"""The checkout as plain files, and what the agent changed in it. Git is never run there."""

import hashlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from quietdesk.base.errors import ToolError
from quietdesk.base.files import EXECUTABLE, LINK, REGULAR
from quietdesk.base.git.mirror import Mirror
from quietdesk.base.text import code
from quietdesk.services.code import patches

_ALWAYS_IGNORED = ("/.git", "__pycache__", ".DS_Store", ".pytest_cache", ".mypy_cache", ".ruff_cache", "node_modules")
_DEEPEST = 100
_MOST_ENTRIES = 300_000


class TreeEntry(NamedTuple):
    mode: str
    """Git's mode, with LINK for all that is not a regular file."""
    content: bytes

    @property
    def digest(self) -> tuple[str, bytes]:
        return self.mode, hashlib.sha256(self.content).digest()


class Tree:
    def __init__(self, root: Path, mirror: Mirror, base: str, forbidden: patches.Forbidden) -> None:
        """Writes the commit `base` into `root`, less forbidden paths and submodules."""
        self._root = root
        self._forbidden = forbidden
        commit = mirror.files(base)
        modes = {
            path: mode
            for path, mode in commit.modes.items()
            if mode in (REGULAR, EXECUTABLE, LINK)
            and not {"", "..", ".git"} & set(path.lower().split("/"))
            and not forbidden(path)
        }
        files = commit.read(modes)
        for path in modes:  # Every folder is made before any link, so that nothing is written through one.
            (root / path).parent.mkdir(parents=True, exist_ok=True)
        for path, mode in modes.items():
            if mode == LINK:
                (root / path).symlink_to(mirror.git("cat-file", "blob", f"{base}:{path}"))
            else:
                (root / path).write_bytes(files[path])
                (root / path).chmod(0o755 if mode == EXECUTABLE else 0o644)
        self._tracked = {*modes, *(str(folder) for path in modes for folder in PurePosixPath(path).parents)}
        # Only the commit's own ignore files count. Those in the checkout are the agent's to write.
        self._ignores = {
            PurePosixPath(path).parent: _spec(content.decode(errors="replace").splitlines())
            for path, content in files.items()
            if PurePosixPath(path).name == ".gitignore"
        }
        self._litter = _spec(list(_ALWAYS_IGNORED))
        self._cloned = self._start = self._digests()

    def settle(self) -> None:
        """Take the files as they now stand, after Setup, for the agent's starting point."""
        self._start = self._digests()

    def changes(self) -> dict[str, TreeEntry | None]:
        """What the agent wrote or, for None, deleted. Raises ToolError for what no pull request may carry."""
        changes: dict[str, TreeEntry | None] = {}
        missing = self._start.keys() & self._cloned.keys()
        for path, entry in self._entries():
            missing.discard(path)
            made_by_setup = path in self._start and path not in self._cloned
            if not made_by_setup and entry.digest not in (self._start.get(path), self._cloned.get(path)):
                changes[path] = entry
            if len(changes) > patches.MAX_FILES:
                break
        changes |= dict.fromkeys(missing)
        if len(changes) > patches.MAX_FILES:
            raise ToolError(f"More than {patches.MAX_FILES} files changed, such as {code(next(iter(changes)))}.")
        for path, change in changes.items():
            patches.check_path(path, self._forbidden)
            if self._start.get(path) != self._cloned.get(path):
                raise ToolError(f"Setup changed {code(path)} too, so your edit cannot be told apart. Undo it.")
            if change and change.mode == LINK:
                raise ToolError(f"{code(path)} is a link or a special file. Remove it.")
            if change:
                patches.check_text(path, change.content)
        return changes

    def _digests(self) -> dict[str, tuple[str, bytes]]:
        return {path: entry.digest for path, entry in self._entries()}

    def _entries(self) -> Iterator[tuple[str, TreeEntry]]:
        try:
            for number, found in enumerate(self._walk(str(self._root), None, PurePosixPath())):
                if number > _MOST_ENTRIES:
                    raise ToolError(f"The checkout holds over {_MOST_ENTRIES:,} files that git does not ignore.")
                yield found
        except OSError as error:
            raise ToolError(f"The checkout holds files that cannot be read ({error.strerror}).") from None

    def _walk(self, name: str, parent: int | None, folder: PurePosixPath) -> Iterator[tuple[str, TreeEntry]]:
        """By descriptor, since the agent is still running and could swap a folder for a link to the host's files."""
        if len(folder.parts) > _DEEPEST:
            raise ToolError(f"The checkout has folders nested more than {_DEEPEST} deep.")
        here = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
        try:
            with os.scandir(here) as listing:
                children = [(each.name, each.is_dir(follow_symlinks=False)) for each in listing]
            for child, is_folder in children:
                if self._ignored(path := folder / child, is_folder):
                    continue
                if is_folder:
                    yield from self._walk(child, here, path)
                else:
                    yield str(path), _read(child, here)
        finally:
            os.close(here)

    def _ignored(self, path: PurePosixPath, is_folder: bool) -> bool:
        if str(path) in self._tracked:
            return False
        for folder in path.parents:  # The nearest file that has a say decides.
            if spec := self._ignores.get(folder):
                said = spec.check_file(f"{path.relative_to(folder)}{'/' if is_folder else ''}").include
                if said is not None:
                    return said
        return self._litter.match_file(str(path))


def _spec(lines: list[str]) -> GitIgnoreSpec:
    """Git passes over a line that is no pattern, where the library would refuse the file."""
    try:
        return GitIgnoreSpec.from_lines(lines)
    except ValueError:
        return GitIgnoreSpec.from_lines([] if len(lines) == 1 else [line for line in lines if _spec([line])])


def _read(name: str, folder: int) -> TreeEntry:
    """Of a file that is too large to propose, only enough is read to show that, and its size and time."""
    status = os.stat(name, dir_fd=folder, follow_symlinks=False)
    if not stat.S_ISREG(status.st_mode):
        return TreeEntry(LINK, os.fsencode(os.readlink(name, dir_fd=folder)) if stat.S_ISLNK(status.st_mode) else b"")
    with os.fdopen(os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder), "rb") as file:
        content = file.read(patches.MAX_FILE + 1) or b""
    if len(content) > patches.MAX_FILE:
        content += f"{status.st_size} {status.st_mtime_ns}".encode()
    return TreeEntry(EXECUTABLE if status.st_mode & stat.S_IXUSR else REGULAR, content)
