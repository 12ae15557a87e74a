"""Running someone else's program: with few settings, for a bounded time, and leaving nothing behind."""

import os
import selectors
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from quietdesk.base.secrets import Secrets
from quietdesk.base.text import printable

MAX_OUTPUT = 1_000_000
"""Bytes, of both streams together."""
_LOCALE = ("LANG", "LANGUAGE", "TZ")
_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
_PROXIES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")


@dataclass(frozen=True)
class ProcessResult:
    code: int
    output: str
    errors: str
    stopped: Literal["slow", "huge"] | None
    """Why we ended it, if we did."""


def plain_env(env: Mapping[str, str]) -> dict[str, str]:
    """What any program needs to start and to reach the network."""
    return {"PATH": env.get("PATH", os.defpath)} | {
        name: value
        for name, value in env.items()
        if name in _LOCALE + _CERTIFICATES or name.startswith("LC_") or name.lower() in _PROXIES
    }


def run(command: Sequence[str], env: Mapping[str, str], cwd: Path, timeout: float) -> ProcessResult:
    """Raises OSError if the program could not be started."""
    with subprocess.Popen(
        command,
        cwd=cwd,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as child:
        assert child.stdout and child.stderr
        printed = {child.stdout.fileno(): bytearray(), child.stderr.fileno(): bytearray()}
        try:
            stopped = _collect(child, printed, time.monotonic() + timeout)
        finally:
            end_group(child.pid)
    output, errors = (each.decode(errors="replace") for each in printed.values())
    return ProcessResult(child.returncode, output, errors, stopped)


def end_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def last_words(text: str, secrets: Secrets, limit: int = 1500) -> str:
    """The end of what a program printed. It is redacted before it is cut, since half a secret would not be found."""
    whole = secrets.redact(printable(text)).strip()
    return whole if len(whole) <= limit else "…" + whole[-limit:]


def _collect(
    child: subprocess.Popen[bytes], printed: dict[int, bytearray], deadline: float
) -> Literal["slow", "huge"] | None:
    """Reads until the program ends, not until its pipes do: something that it left running may hold them open."""
    with selectors.DefaultSelector() as selector:
        for pipe in printed:
            selector.register(pipe, selectors.EVENT_READ)
        while time.monotonic() < deadline:
            ended = child.poll() is not None
            ready = selector.select(0 if ended else 0.01)
            if ended and not ready:
                return None
            for key, _ in ready:
                if chunk := os.read(key.fd, 65536):
                    printed[key.fd] += chunk
                else:
                    selector.unregister(key.fd)
            if sum(map(len, printed.values())) > MAX_OUTPUT:
                return "huge"
    return "slow"
