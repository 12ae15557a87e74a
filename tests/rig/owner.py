"""An owner at the keyboard: commands run in this process, which is cheap, or on a terminal of their own."""

import json
import os
import pty
import select
import subprocess
import sys
from http.client import parse_headers
from pathlib import Path
from unittest import mock

import click
from click.testing import CliRunner

import quietdesk
from quietdesk.base.errors import DeskError
from rig.desk import ANTHROPIC_KEY, OPENAI_KEY
from rig.listener import Listener, http


def invoke(command, desk, *args):
    """The exit status, and all that was printed."""
    with mock.patch.dict(os.environ, desk.env):
        result = CliRunner().invoke(command, args, obj=desk.path)
    if isinstance(result.exception, DeskError):
        return 1, f"{result.output}{result.exception}\n"
    if not isinstance(result.exception, SystemExit | None):
        raise result.exception
    return result.exit_code, result.output


def on_a_terminal(desk, args, answers=()):
    """`answers` are (words to wait for, what to type). Returns the exit status, and the screen with its escapes."""
    ours, theirs = pty.openpty()
    env = os.environ | desk.env | {"PYTHONPATH": str(Path(quietdesk.__file__).parents[1]), "TERM": "xterm"}
    command = [sys.executable, "-m", "quietdesk", "-C", desk.path, *args]
    process = subprocess.Popen(command, env=env, stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True)
    os.close(theirs)
    screen, seen, left = b"", 0, list(answers)
    try:
        while select.select([ours], [], [], 60)[0]:
            try:
                screen += (more := os.read(ours, 65536))
            except OSError:  # It has ended.
                break
            if not more:
                break
            unread = click.unstyle(screen[seen:].decode(errors="replace"))
            if left and left[0][0] in unread and unread.endswith(": "):
                os.write(ours, f"{left.pop(0)[1]}\n".encode())
                seen = len(screen)
        assert not left, screen.decode()
        return process.wait(10), screen.decode()
    finally:
        process.kill()
        os.close(ours)


class Provider(Listener):
    """The model's provider, as far as listing models goes."""

    def __init__(self):
        super().__init__(self._serve_one)
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = {"ANTHROPIC_BASE_URL": self.url, "OPENAI_BASE_URL": self.url}
        self.requests = []

    def _serve_one(self, connection):
        with connection.makefile("rb") as stream:
            self.requests.append(" ".join(stream.readline().decode().split()[:2]))
            headers = parse_headers(stream)
        known = headers["x-api-key"] == ANTHROPIC_KEY or headers["Authorization"] == f"Bearer {OPENAI_KEY}"
        connection.sendall(http(json.dumps({"data": []}), "application/json", status=200 if known else 401))
