"""Locked files that show whether the tick which holds a claim or a lease in the ledger is still alive.

A tick names what it is about to hold in a file, which it keeps locked. The system drops the lock however the tick
ends. So a file that is there and unlocked belongs to a tick that is dead. A tick on another machine or in another
clone has no file here, and keeps what it holds until that expires.
"""

import fcntl
import os
import re
import secrets
import threading
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

_LINE = re.compile(rb"(\S+) (-?\d+\.\d+)\n")


class LeaseFile:
    """The file of one living tick. It is made with the first entry, so a tick that holds nothing writes nothing."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._path: Path | None = None
        self._file: BinaryIO | None = None
        self._writing = threading.Lock()

    def hold(self, names: Iterable[str]) -> None:
        """Name runs or leases. Call it before the ledger is changed to hold them."""
        self._append("".join(f"{name} 0.0\n" for name in names))

    def spend(self, run: str, dollars: float) -> None:
        """Add to what a run has cost. A negative amount corrects an estimate."""
        self._append(f"{run} {dollars:.6f}\n")

    def spent(self, run: str) -> float:
        """Return what a run has cost so far."""
        return _totals(self._path.read_bytes()).get(run, 0.0) if self._path else 0.0

    def remove(self) -> None:
        """Delete the file, once the ledger holds nothing that it names."""
        if self._path:
            self._path.unlink(missing_ok=True)
        self.close()

    def close(self) -> None:
        """Unlock the file, so that the next tick takes back whatever it names."""
        with self._writing:
            if self._file:
                self._file.close()

    def _append(self, lines: str) -> None:
        if not lines:
            return
        with self._writing:
            if self._file is None:
                self._file = self._create()
            if self._file.closed:  # A model's reply can end after the tick that asked for it.
                return
            self._file.write(lines.encode())
            self._file.flush()
            os.fsync(self._file.fileno())

    def _create(self) -> BinaryIO:
        """Lock a new file, and only then give it a name under which other ticks look for it."""
        self._folder.mkdir(parents=True, exist_ok=True)
        draft = self._folder / secrets.token_hex(8)
        file = draft.open("xb")
        fcntl.flock(file, fcntl.LOCK_EX)
        self._path = draft.rename(draft.with_suffix(_suffix(file)))
        return file


@dataclass(frozen=True)
class Abandoned:
    """What dead ticks held."""

    paths: list[Path]
    spent: dict[str, float]
    """By run or lease: the dollars that it had cost."""

    def remove(self) -> None:
        """Delete the files, once the ledger holds nothing that they name."""
        for path in self.paths:
            path.unlink(missing_ok=True)


def abandoned(folder: Path) -> Abandoned:
    """Read the files in `folder` whose ticks are dead."""
    paths = []
    spent: dict[str, float] = {}
    for path in folder.glob("*.*"):
        try:
            with path.open("rb") as file:
                if path.suffix != _suffix(file):
                    continue
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                content = file.read()
        except (BlockingIOError, FileNotFoundError):  # Its tick is alive, or has just finished.
            continue
        paths.append(path)
        spent |= _totals(content)
    return Abandoned(paths, spent)


def _totals(content: bytes) -> dict[str, float]:
    """Return the dollars that one file gives for each name."""
    totals: dict[str, float] = defaultdict(float)
    for name, dollars in _LINE.findall(content):
        totals[name.decode(errors="replace")] += float(dollars)
    return totals


def _suffix(file: BinaryIO) -> str:
    """Name a file's inode. A copy of the desk's folder has the file without its lock, but under another inode."""
    return f".{os.fstat(file.fileno()).st_ino}"
