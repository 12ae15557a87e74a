"""`quietdesk doctor`."""

import os
import sys
from collections import Counter
from contextlib import suppress
from dataclasses import asdict
from datetime import datetime

import click

from quietdesk.admin.doctor import examine
from quietdesk.admin.doctor.finding import Finding
from quietdesk.base.errors import DeskError
from quietdesk.base.text import count
from quietdesk.cli import display, options, reporting
from quietdesk.cli.display import Screen
from quietdesk.context import Context
from quietdesk.services.github import owner_token

_MARKS = {"ok": ("✓", "green"), "note": ("·", "dim"), "warning": ("!", "yellow"), "error": ("✗", "bold red")}


@click.command()
@options.at_time
@options.as_json
def doctor(now: datetime | None, as_json: bool) -> None:
    """Check all that a run depends on, and say how to fix it.

    It calls no model, takes no message and changes nothing. It exits 1 if it finds an error.
    """
    ctx = _office(now)
    if as_json:
        found = list(examine(ctx))
        display.print_json({"healthy": not _trouble(found), "findings": list(map(asdict, found))})
    else:
        screen, found = Screen(ctx.secrets), []
        with screen.busy("Checking"):
            for each in examine(ctx):
                found.append(each)
                _show(screen, each)
        screen.line()
        screen.line(f"{_trouble(found) or 'Nothing is wrong'}.", style="bold")
    sys.exit(any(each.status == "error" for each in found))


def _office(now: datetime | None) -> Context:
    ctx = reporting.office(now)
    if ctx.github:
        with suppress(DeskError):  # It is told as a finding.
            env = {**os.environ, "GITHUB_TOKEN": owner_token.find(os.environ)}
            return ctx.enter_context(Context(ctx.checkout.root, env, ctx.clock))
    return ctx


def _show(screen: Screen, finding: Finding) -> None:
    mark, colour = _MARKS[finding.status]
    lead = f"{mark if screen.is_terminal else finding.status.ljust(7)} {finding.check:11}"
    screen.line(finding.message, lead, "dim" if finding.status == "note" else "", colour)
    if finding.fix:
        screen.line(f"Fix: {finding.fix}", " " * len(lead), "cyan")


def _trouble(found: list[Finding]) -> str:
    counts = Counter(each.status for each in found)
    return " and ".join(count(counts[status], status) for status in ("error", "warning") if counts[status])
