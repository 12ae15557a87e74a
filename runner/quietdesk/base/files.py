"""A desk's files, whether they come from a commit or from the working tree."""

import stat
from collections.abc import Iterable, Mapping
from typing import Protocol

REGULAR, EXECUTABLE, LINK = "100644", "100755", "120000"


def git_mode(st_mode: int) -> str:
    """Return git's mode for a file on disk, with LINK for all that is not a regular file."""
    if not stat.S_ISREG(st_mode):
        return LINK
    if st_mode & stat.S_IXUSR:
        return EXECUTABLE
    return REGULAR


class Files(Protocol):
    @property
    def modes(self) -> Mapping[str, str]:
        """Git's mode for every path."""

    def read(self, paths: Iterable[str]) -> dict[str, bytes]:
        """Return the contents of those `paths` that are regular files. Links are never followed."""


class Overlay:
    """`files` as they would be with `changes`, in which None deletes a path."""

    def __init__(self, files: Files, changes: Mapping[str, bytes | None]) -> None:
        self._files = files
        self._written = {path: content for path, content in changes.items() if content is not None}
        kept = {path: mode for path, mode in files.modes.items() if path not in changes}
        self.modes = kept | dict.fromkeys(self._written, REGULAR)

    def read(self, paths: Iterable[str]) -> dict[str, bytes]:
        wanted = [path for path in paths if path in self.modes]
        written = {path: self._written[path] for path in wanted if path in self._written}
        return self._files.read(wanted) | written
