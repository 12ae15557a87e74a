"""The options that several commands share, and the desk and clock that they select."""

import os
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

import click

from quietdesk.context import Context


class _Time(click.ParamType[datetime]):
    name = "time"

    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> datetime:
        try:
            time = datetime.fromisoformat(str(value))
        except ValueError:
            self.fail(f"{value!r} is not an ISO 8601 time such as 2027-03-29T08:00Z.", param, ctx)
        if not 1970 <= time.year < 3000:
            self.fail(f"The year {time.year} is out of range.", param, ctx)
        if time.tzinfo is None:
            return time.replace(tzinfo=UTC)
        return time.astimezone(UTC)


TIME = _Time()
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, and nothing else.")
at_time = click.option("--now", type=TIME, envvar="QUIETDESK_NOW", help="Act as if it were this time (ISO 8601).")


def clock(now: datetime | None = None) -> Callable[[], datetime]:
    """Return a clock that stands at `now` or, without one, tells the real time to the second."""
    return lambda: now or datetime.now(UTC).replace(microsecond=0)


def open_context(now: datetime | None = None) -> Context:
    """Return the Context of the desk that -C names. It is closed when the command ends."""
    command = click.get_current_context()
    return command.with_resource(Context(command.obj, os.environ, clock(now)))


def job_names(context: click.Context, parameter: click.Parameter, prefix: str) -> list[str]:
    """Complete the name of a job or a coworker. It only lists files, since a shell needs it quick and never failing."""
    desk = Path(context.find_root().params.get("folder") or ".")
    names = [path.stem.lower() for path in (*desk.glob("jobs/*.md"), *desk.glob("coworkers/*/"))]
    return sorted(name for name in names if name.startswith(prefix) and name != "readme")
