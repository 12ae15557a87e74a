"""The agent's one way out: model requests, the desk's tools and the gate, behind one socket."""

import hmac
import json
import os
import secrets
import socket
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path

from quietdesk.work.broker import mcp, search
from quietdesk.work.broker.model_proxy import ModelProxy, RequestRefused
from quietdesk.work.broker.session import Session

MAX_REQUEST = 40_000_000
MAX_CONNECTIONS = 64


class Broker(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = MAX_CONNECTIONS

    def __init__(self, session: Session, proxy: ModelProxy | None, address: str | None) -> None:
        self.session = session
        self.proxy = proxy
        self.token = f"desk-{secrets.token_hex(16)}"
        self._places = threading.Semaphore(MAX_CONNECTIONS)
        if address:
            self.address_family = socket.AF_UNIX
        super().__init__(address or ("127.0.0.1", 0), _Handler)  # type: ignore[arg-type]

    def verify_request(self, request: object, client_address: object) -> bool:
        return self._places.acquire(blocking=False)

    def finish_request(self, request: socket.socket, client_address: object) -> None:  # type: ignore[override]
        try:
            with suppress(OSError):  # The CLI was stopped, or went away.
                _Handler(request, client_address, self)
        finally:
            self._places.release()


@contextmanager
def serving(session: Session, proxy: ModelProxy | None, unix_socket: Path | None) -> Iterator[Broker]:
    """Listen on `unix_socket` or, without one, on a free loopback port."""
    if unix_socket:
        # A socket's path holds 107 bytes at most, which a deep temporary folder would use up.
        folder = os.open(unix_socket.parent, os.O_RDONLY)
        try:
            broker = Broker(session, proxy, f"/proc/self/fd/{folder}/{unix_socket.name}")
        finally:
            os.close(folder)
    else:
        broker = Broker(session, proxy, None)
    with broker:
        threading.Thread(target=broker.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield broker
        finally:
            broker.shutdown()


class _Handler(BaseHTTPRequestHandler):
    """One request a connection, so a streamed reply simply ends when the connection does."""

    server: Broker
    timeout = 60

    def log_message(self, format: str, *args: object) -> None:
        """Requests are the agent's text, and stay out of the log."""

    def do_GET(self) -> None:
        self._fail(405, "The broker takes only POST.")

    do_HEAD = do_DELETE = do_GET

    def do_POST(self) -> None:
        try:
            self._route(self._body())
        except RequestRefused as refusal:
            self._fail(refusal.status, str(refusal))

    def _body(self) -> dict[str, object]:
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal() or len(length) > 10 or int(length) > MAX_REQUEST:
            raise RequestRefused(413, f"A request must state its length, which is {MAX_REQUEST // 10**6} MB at most.")
        raw = self.rfile.read(int(length))
        offered = (
            self.headers.get("x-api-key", ""),
            self.headers.get("Authorization", "").removeprefix("Bearer "),
        )
        if not any(hmac.compare_digest(each.encode(), self.server.token.encode()) for each in offered):
            raise RequestRefused(401, "That is not this run's token.")
        with suppress(ValueError, RecursionError):
            if isinstance(body := json.loads(raw), dict):
                return body
        raise RequestRefused(400, "The request is not a JSON object.")

    def _route(self, body: dict[str, object]) -> None:
        session, proxy = self.server.session, self.server.proxy
        if self.path == "/gate":
            denial = session.gate(body)
            self._send(403 if denial else 204, (denial or "").encode(errors="replace"))
        elif self.path == "/mcp":
            answer = mcp.answer(session, body)
            self._send(200 if answer else 202, json.dumps(answer).encode() if answer else b"")
        elif proxy is None:
            raise RequestRefused(404, "This run does not reach its model through the broker.")
        elif not session.gate_loaded:
            raise RequestRefused(400, "The CLI did not load the desk's gate, so it may not call the model.")
        else:
            body = search.from_index_only(self.path, body)
            with proxy.forward(self.path, dict(self.headers.items()), body) as (status, headers, chunks):
                self._begin(status, headers)
                for chunk in search.watched(self.path, body, chunks, session.found_by_search):
                    self.wfile.write(chunk)

    def _begin(self, status: int, headers: dict[str, str]) -> None:
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def _send(self, status: int, body: bytes) -> None:
        self._begin(status, {"Content-Type": "application/json", "Content-Length": str(len(body))})
        self.wfile.write(body)

    def _fail(self, status: int, message: str) -> None:
        error = {"type": "error", "error": {"type": "invalid_request_error", "message": message}}
        self._send(status, json.dumps(error).encode())
