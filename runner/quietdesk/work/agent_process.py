"""Running a CLI so that, however it ends, nothing that it started is left."""

import os
import secrets
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import IO

import psutil

from quietdesk.base import schedule

MAX_OUTPUT = 100_000_000
_MARK = "QUIETDESK_PROCESS"


@dataclass(frozen=True)
class AgentExit:
    code: int
    output: str
    errors: str
    stopped: str | None
    """Why we ended it, if we did."""


def run(
    command: Sequence[str],
    env: Mapping[str, str],
    cwd: Path,
    stdin: str,
    timeout: timedelta,
    stop: threading.Event,
) -> AgentExit:
    mark = secrets.token_hex(8)
    with (
        tempfile.TemporaryFile() as given,
        tempfile.TemporaryFile() as output,
        tempfile.TemporaryFile() as errors,
    ):
        given.write(stdin.encode(errors="replace"))
        given.seek(0)
        child = subprocess.Popen(
            command,
            cwd=cwd,
            env={**env, _MARK: mark},
            stdin=given,
            stdout=output,
            stderr=errors,
            start_new_session=True,
        )
        try:
            stopped = _watch(child, timeout, stop, (output, errors))
        finally:
            _end_all(child, mark)
        return AgentExit(child.wait(), _text(output), _text(errors), stopped)


def _watch(
    child: subprocess.Popen[bytes], timeout: timedelta, stop: threading.Event, files: Sequence[IO[bytes]]
) -> str | None:
    deadline = time.monotonic() + timeout.total_seconds()
    while child.poll() is None:
        if time.monotonic() > deadline:
            return f"It reached its timeout of {schedule.spoken(timeout)}. Raise the job's timeout, or ask for less."
        if sum(os.fstat(file.fileno()).st_size for file in files) > MAX_OUTPUT:
            return f"It was stopped after printing more than {MAX_OUTPUT // 10**6} MB."
        if stop.wait(0.02):
            return "The tick was interrupted."
    return None


def _end_all(child: subprocess.Popen[bytes], mark: str) -> None:
    """In the sandbox, one kill ends all. On the host a command may have left both its group and its parent."""
    doomed: list[psutil.Process] = []
    if child.poll() is None:
        with suppress(psutil.Error):
            doomed = psutil.Process(child.pid).children(recursive=True)
    with suppress(OSError):
        os.killpg(child.pid, signal.SIGKILL)
    for each in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if each in doomed or each.environ().get(_MARK) == mark:
                each.kill()


def _text(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read(MAX_OUTPUT).decode(errors="replace")
