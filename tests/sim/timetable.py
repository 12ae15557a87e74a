"""The simulated desk's jobs and limits, and when each job is due, worked out without the product's help."""

from datetime import UTC, datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

ZONE = ZoneInfo("Europe/London")
MOST_SKEW = timedelta(hours=2)
TELEGRAM_KEEPS = timedelta(hours=24)
REPLIES_WAIT = timedelta(days=7)
RUNS_A_DAY, DOLLARS_A_DAY, DOLLARS_A_RUN, ACTIONS_A_DAY = 8, 2.0, 0.6, 7
BOUNDARIES = f"""\
## Resource limits
- Max LLM calls per day: {RUNS_A_DAY}
- Max spend per day: ${DOLLARS_A_DAY}
- Max spend per run: ${DOLLARS_A_RUN}
- Max `cli.todo.add` per day: {ACTIONS_A_DAY}
"""


class Entry(NamedTuple):
    schedule: str
    weekdays: tuple[int, ...]
    at: time
    mode: str


JOBS = {
    "brief": Entry("mon, thu 08:00", (0, 3), time(8), "review"),
    "chores": Entry("mon 08:00", (0,), time(8), "live"),
    # In spring this time does not exist, and in autumn it comes twice.
    "night": Entry("sun 01:30", (6,), time(1, 30), "live"),
}


def slots(name, after, until):
    """Those in (after, until], in UTC."""
    first, entry = after.astimezone(ZONE).date(), JOBS[name]
    days = (first + timedelta(each) for each in range((until - after).days + 3))
    times = (_instant(datetime.combine(day, entry.at, ZONE)) for day in days if day.weekday() in entry.weekdays)
    return [each for each in times if after < each <= until]


def next_slot(after):
    return min(each for name in JOBS for each in slots(name, after, after + timedelta(8)))


def _instant(wall):
    """The first of a repeated time, and the end of the gap for a skipped one."""
    while wall.astimezone(UTC).astimezone(ZONE).time() != wall.time():
        wall += timedelta(minutes=1)
    return wall.astimezone(UTC)
