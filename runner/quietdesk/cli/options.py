"""Options and printing that several commands share."""

from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

import click


class _Time(click.ParamType[datetime]):
    name = "time"

    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> datetime:
        try:
            time = datetime.fromisoformat(str(value))
        except ValueError:
            self.fail(f"{value!r} is not an ISO 8601 time such as 2027-03-29T08:00Z.", param, ctx)
        if not 1970 <= time.year < 3000:
            self.fail(f"The year {time.year} is out of range.", param, ctx)
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


TIME = _Time()
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, and nothing else.")
at_time = click.option("--now", type=TIME, envvar="QUIETDESK_NOW", help="Act as if it were this time (ISO 8601).")


def clock(now: datetime | None = None) -> Callable[[], datetime]:
    return lambda: now or datetime.now(UTC).replace(microsecond=0)


def job_names(context: click.Context, parameter: click.Parameter, begun: str) -> list[str]:
    """For the shell's completion, which must be quick and never fail."""
    desk = Path(context.find_root().params.get("folder") or ".")
    names = [each.stem.lower() for each in (*desk.glob("jobs/*.md"), *desk.glob("coworkers/*/"))]
    return sorted(each for each in names if each.startswith(begun) and each != "readme")
