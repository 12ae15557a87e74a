"""The desk, always on."""

import os
import sys
import threading
import time
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path

import click

from quietdesk.admin import service_unit
from quietdesk.base.secrets import Secrets
from quietdesk.cli import display, options, reporting
from quietdesk.context import Context
from quietdesk.model.report import Report
from quietdesk.serve import Loops

_GRACE = service_unit.STOP_SECONDS - 30


@click.command()
@click.option(
    "--every", default=60, type=click.IntRange(1, 3600), metavar="SECONDS", help="Between ticks. [default: 60]"
)
@click.option("--install", is_flag=True, help="Write a systemd or launchd unit, and say how to start it.")
@click.pass_obj
def serve(folder: Path, every: int, install: bool) -> None:
    """Keep ticking on this machine, and answer chat at once."""
    open_ = partial(Context, folder, os.environ, options.clock(None))
    with open_() as ctx:
        desk, root = ctx.committed()[1], ctx.checkout.root
        if install:
            display.say(service_unit.write(root, os.environ, sys.platform))
            return
        ctx.refuse_public(desk)
        ctx.ledger.refresh()
        for name in desk.settings.chat.owners.keys() - ctx.channels.keys():
            display.say(f"Warning: {name} is in the settings, but its token or its app is not here.", error=True)
    loops = Loops(open_, partial(_log, threading.Lock(), ctx.secrets), every)
    with suppress(KeyboardInterrupt):
        display.say(f"Serving {root}. Ctrl-C stops.")
        loops.start()
        loops.closing.wait()
    loops.close()
    with suppress(KeyboardInterrupt):
        if not _wait(loops, 2):
            display.say(f"Stopping. Runs under way have {_GRACE} seconds; Ctrl-C ends them now.")
            _wait(loops, _GRACE)
    loops.stop.set()
    _wait(loops, 20)
    display.say("Stopped.")


def _wait(loops: Loops, seconds: float) -> bool:
    end = time.monotonic() + seconds
    while loops.busy and time.monotonic() < end:
        time.sleep(0.05)
    return not loops.busy


def _log(lock: threading.Lock, secrets: Secrets, report: Report) -> None:
    lines = [*map(reporting.line, report.runs), *report.delivered, *(f"Warning: {each}" for each in report.warnings)]
    with lock:
        for line in dict.fromkeys(lines):
            display.say(f"{datetime.now().astimezone():%H:%M:%S} {secrets.redact(line)}")
