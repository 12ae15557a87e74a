"""The limits on an agent's process, and what the owner is told when one is reached."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from quietdesk.base import process, schedule

MAX_OUTPUT = 100_000_000


@dataclass(frozen=True)
class AgentExit:
    code: int
    output: str
    errors: str
    stopped: str | None
    """A sentence for the owner on why we ended the process, if we did."""


def run(
    command: Sequence[str],
    env: Mapping[str, str],
    cwd: Path,
    stdin: str,
    timeout: timedelta,
    stop: threading.Event,
) -> AgentExit:
    """Run a command so that, however it ends, nothing that it started is left."""
    result = process.run(
        command,
        env,
        cwd,
        timeout.total_seconds(),
        stdin=stdin,
        stop=stop,
        max_output=MAX_OUTPUT,
        output_to_files=True,
        end_strays=True,
    )
    return AgentExit(result.code, result.output, result.errors, _explain(result.stopped, timeout))


def _explain(reason: process.StopReason | None, timeout: timedelta) -> str | None:
    if reason == "slow":
        return (
            f"It reached its timeout of {schedule.format_duration(timeout)}. Raise the job's timeout, or ask for less."
        )
    if reason == "huge":
        return f"It was stopped after printing more than {MAX_OUTPUT // 10**6} MB."
    if reason == "interrupted":
        return "The tick was interrupted."
    return None
