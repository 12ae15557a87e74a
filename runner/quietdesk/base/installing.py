"""Installing a program into a folder of the cache once, however many processes ask for it at the same time."""

import fcntl
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO

_READY = "ready"


class InstallBusy(Exception):
    """Another process was still installing at the deadline."""


def is_complete(folder: Path) -> bool:
    """Whether an installation into `folder` ran to its end."""
    return (folder / _READY).exists()


def install_once(
    folder: Path,
    *,
    lock: Path,
    is_installed: Callable[[], bool],
    install: Callable[[], None],
    deadline: float = math.inf,
) -> None:
    """Holding the file `lock`, call `install` unless `is_installed`, and then mark `folder` as complete.

    `install` must first clear what an interrupted installation left. `deadline` is a time of `time.monotonic`, and
    bounds only the wait for the lock.
    """
    lock.parent.mkdir(parents=True, exist_ok=True)
    with lock.open("w") as lock_file:
        _acquire(lock_file, deadline)
        if not is_installed():
            install()
            (folder / _READY).touch()


def _acquire(lock_file: IO[str], deadline: float) -> None:
    while time.monotonic() < deadline:
        try:
            fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return
        except BlockingIOError:
            time.sleep(0.05)
    raise InstallBusy
