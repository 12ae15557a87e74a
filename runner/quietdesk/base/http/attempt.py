"""One call to an outside system, held to a deadline, with a record of whether its write went out."""

import contextlib
import socket
import ssl
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

import httpx

from quietdesk.base.errors import OutcomeUnknown, ToolError

T = TypeVar("T")


class NoAnswer(ToolError):
    """No usable answer came, as opposed to a refusal. Once a write is sent, `run` makes it OutcomeUnknown."""


class Attempt:
    """One call to `system`, which may take `timeout` seconds.

    The work has its own thread, because a socket's timeout ends neither a name lookup nor a slow drip.
    """

    def __init__(self, system: str, timeout: float) -> None:
        self._timeout_message = f"{system} did not finish answering within {timeout:g} seconds."
        self.system = system
        self._deadline = time.monotonic() + timeout
        self._lock = threading.Lock()
        self._sockets: list[socket.socket] = []
        self._write_was_sent = False
        self._has_ended = False

    def seconds_left(self) -> float:
        """Return the seconds until the deadline. Raises NoAnswer if there are none."""
        seconds = self._deadline - time.monotonic()
        if self._has_ended or seconds <= 0:
            raise NoAnswer(self._timeout_message)
        return seconds

    def watch(self, connection: socket.socket) -> None:
        """Cut this connection at the deadline. A duplicate stays valid when TLS takes over the original."""
        with self._lock:
            self.seconds_left()
            self._sockets.append(socket.fromfd(connection.fileno(), connection.family, connection.type))

    def mark_write_sent(self) -> None:
        """Record that a write is about to go out. Raises after the deadline, so abandoned work never writes."""
        with self._lock:
            self.seconds_left()
            self._write_was_sent = True

    def run(self, work: Callable[[], T]) -> T:
        """Return what `work` returns. A failure is a ToolError: OutcomeUnknown if a write was sent and not answered."""
        future: Future[T] = Future()
        threading.Thread(target=_run_into, args=(future, work), daemon=True).start()
        finished = bool(wait([future], self._deadline - time.monotonic()).done)
        self._end(cut=not finished)
        error = future.exception() if finished else NoAnswer(self._timeout_message)
        if error is None:
            return future.result()
        is_refusal = isinstance(error, ToolError) and not isinstance(error, NoAnswer)
        if is_refusal:
            raise error
        cause = self._cause(error)
        if self._write_was_sent:
            raise OutcomeUnknown(f"{cause} The request had been sent, so look whether it took effect.") from None
        raise ToolError(cause) from None

    def _cause(self, error: BaseException) -> str:
        """Return a sentence on why no answer came."""
        if time.monotonic() >= self._deadline:
            return self._timeout_message
        if isinstance(error, NoAnswer):
            return str(error)
        # Only the kind is named: a library's message can quote an address or a key.
        return f"{self.system} gave no proper answer ({type(error).__name__})."

    def _end(self, cut: bool) -> None:
        with self._lock:
            self._has_ended = True
            for connection in self._sockets:
                with connection, contextlib.suppress(OSError):
                    if cut:
                        connection.shutdown(socket.SHUT_RDWR)


def _run_into(future: Future[T], work: Callable[[], T]) -> None:
    try:
        future.set_result(work())
    except Exception as error:
        future.set_exception(error)


def tls_context(authorities: str | None) -> ssl.SSLContext:
    """Return a context that verifies certificates and names, against the file `authorities` if there is one."""
    try:
        return ssl.create_default_context(cafile=authorities) if authorities else httpx.create_ssl_context()
    except OSError:
        raise ToolError("SSL_CERT_FILE does not name a file of certificates. Correct it, or unset it.") from None
