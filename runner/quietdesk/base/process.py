"""Running someone else's program: with few settings, for a bounded time, and leaving nothing behind."""

import os
import selectors
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal

from quietdesk.base.secrets import Secrets
from quietdesk.base.text import printable

MAX_OUTPUT = 1_000_000
"""Bytes, of both streams together."""
_POLL_SECONDS = 0.01
_MARK = "QUIETDESK_PROCESS"
"""A variable that a program's descendants inherit, and by which they are found."""
_LOCALE = ("LANG", "LANGUAGE", "TZ")
_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
_PROXIES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")

StopReason = Literal["slow", "huge", "interrupted"]


@dataclass(frozen=True)
class ProcessResult:
    code: int
    output: str
    errors: str
    stopped: StopReason | None
    """Why we ended the program, if we did."""


def plain_env(env: Mapping[str, str]) -> dict[str, str]:
    """Return only those variables that any program needs to start and to reach the network."""
    kept = {"PATH": env.get("PATH", os.defpath)}
    for name, value in env.items():
        if name in _LOCALE + _CERTIFICATES or name.startswith("LC_") or name.lower() in _PROXIES:
            kept[name] = value
    return kept


def run(
    command: Sequence[str],
    env: Mapping[str, str],
    cwd: Path,
    timeout: float,
    *,
    stdin: str | None = None,
    stop: threading.Event | None = None,
    max_output: int = MAX_OUTPUT,
    output_to_files: bool = False,
    end_strays: bool = False,
) -> ProcessResult:
    """Run a program until it ends, `timeout` seconds pass, it prints over `max_output` bytes, or `stop` is set.

    Its process group is then killed. With `end_strays`, so are descendants that left the group, which takes a search
    of all processes. Raises OSError if the program could not be started.
    """
    mark = os.urandom(8).hex()
    if end_strays:
        env = {**env, _MARK: mark}
    with ExitStack() as stack:
        capture = _FileCapture(stack, max_output) if output_to_files else _PipeCapture(stack)
        child = subprocess.Popen(
            command,
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL if stdin is None else _file_holding(stdin, stack),
            stdout=capture.stdout,
            stderr=capture.stderr,
            start_new_session=True,
        )
        try:
            stopped = _watch(child, capture, time.monotonic() + timeout, max_output, stop)
        finally:
            if end_strays:
                _end_descendants(child, mark)
            else:
                end_group(child.pid)
            child.wait()
        output, errors = capture.printed()
    return ProcessResult(child.returncode, output.decode(errors="replace"), errors.decode(errors="replace"), stopped)


def end_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def output_tail(text: str, secrets: Secrets, limit: int = 1500) -> str:
    """Return the end of a program's output. It is redacted before it is cut, as half a secret would not be found."""
    redacted = secrets.redact(printable(text)).strip()
    if len(redacted) <= limit:
        return redacted
    return "…" + redacted[-limit:]


class _PipeCapture:
    """Output through pipes. Unlike a file, a pipe is not emptied by a script's `echo > /dev/stderr`."""

    def __init__(self, stack: ExitStack) -> None:
        self._selector = stack.enter_context(selectors.DefaultSelector())
        self._output = bytearray()
        self._errors = bytearray()
        self.stdout = self._open_pipe(self._output, stack)
        self.stderr = self._open_pipe(self._errors, stack)

    def _open_pipe(self, buffer: bytearray, stack: ExitStack) -> int:
        read_end, write_end = os.pipe()
        stack.callback(os.close, read_end)
        stack.callback(os.close, write_end)
        self._selector.register(read_end, selectors.EVENT_READ, buffer)
        return write_end

    def collect(self, seconds: float) -> bool:
        """Wait up to `seconds` for output, and return whether any had to be read."""
        ready = self._selector.select(seconds)
        for key, _ in ready:
            key.data.extend(os.read(key.fd, 65536))
        return bool(ready)

    def size(self) -> int:
        return len(self._output) + len(self._errors)

    def printed(self) -> tuple[bytes, bytes]:
        return bytes(self._output), bytes(self._errors)


class _FileCapture:
    """Output through temporary files. Unlike a pipe, a file never makes the program wait for us to read."""

    def __init__(self, stack: ExitStack, max_output: int) -> None:
        self._max_output = max_output
        self.stdout = _file_holding("", stack)
        self.stderr = _file_holding("", stack)

    def collect(self, seconds: float) -> bool:
        """Wait for `seconds`. Nothing has to be read until the end."""
        time.sleep(seconds)
        return False

    def size(self) -> int:
        return os.fstat(self.stdout.fileno()).st_size + os.fstat(self.stderr.fileno()).st_size

    def printed(self) -> tuple[bytes, bytes]:
        self.stdout.seek(0)
        self.stderr.seek(0)
        return self.stdout.read(self._max_output), self.stderr.read(self._max_output)


def _file_holding(text: str, stack: ExitStack) -> IO[bytes]:
    file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115 - the stack closes it
    file.write(text.encode(errors="replace"))
    file.seek(0)
    return file


def _watch(
    child: subprocess.Popen[bytes],
    capture: _PipeCapture | _FileCapture,
    deadline: float,
    max_output: int,
    stop: threading.Event | None,
) -> StopReason | None:
    """Wait until the program ends or must be stopped, and return why it must be.

    The end of its output is no guide, since something that it left running may hold a pipe open.
    """
    while True:
        has_ended = child.poll() is not None
        had_output = capture.collect(0 if has_ended else _POLL_SECONDS)
        if has_ended and not had_output:
            return None
        if capture.size() > max_output:
            return "huge"
        if time.monotonic() >= deadline:
            return "slow"
        if stop is not None and stop.is_set():
            return "interrupted"


def _end_descendants(child: subprocess.Popen[bytes], mark: str) -> None:
    """Kill the program and all that it started. Outside a sandbox, a command may have left its group and its parent."""
    import psutil  # Here, so that a sensor's command does not make an idle tick load it.

    descendants: list[psutil.Process] = []
    if child.poll() is None:
        with suppress(psutil.Error):
            descendants = psutil.Process(child.pid).children(recursive=True)
    end_group(child.pid)
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process in descendants or process.environ().get(_MARK) == mark:
                process.kill()
