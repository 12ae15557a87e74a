"""How often the workflow's schedule looks for work, and what the owner should know before switching it on."""

import re
from datetime import datetime, timedelta
from itertools import takewhile

from quietdesk.base import schedule
from quietdesk.base.errors import DeskError

SWITCH = "QUIETDESK_SCHEDULE"
TERMS = (
    "GitHub's terms allow hosted runners only for work on a repository's own software, so they may not cover a "
    "personal assistant, and accounts have been restricted for such use. `quietdesk serve` needs no Actions."
)
_DOLLARS_A_MINUTE = 0.002
"""The price of the slim runner. One look is counted as one minute."""
_WEEK = timedelta(days=7)


def is_on(value: str) -> bool:
    """Return whether a value of the SWITCH variable turns the schedule on, as the workflow's condition compares it."""
    return value.lower() == "on"


def _looks_a_day(workflow: str, now: datetime) -> float:
    """Return how often a day the workflow's schedule fires in the coming week, or zero if it cannot be read."""
    looks = 0
    for line in re.findall(r"""(?m)^ *- *cron: *["']?([^"'#\n]+)""", workflow):
        try:
            for cron in schedule.crons(line.strip()):
                times = schedule.Schedule(cron, schedule.zone("UTC")).after(now)
                looks += sum(1 for _ in takewhile(lambda time: time <= now + _WEEK, times))
        except DeskError:
            continue
    return looks / _WEEK.days


def cost_notice(workflow: str, now: datetime) -> str:
    """Return the sentences that tell the owner what the workflow's schedule costs."""
    looks = _looks_a_day(workflow, now)
    dollars = looks * 30 * _DOLLARS_A_MINUTE
    return (
        f"It looks for work {looks:.3g} times a day, which takes about ${dollars:.2f} a month of the "
        "$12 of Actions that a free account gets. Each run of a job adds about 2 cents, and the model is billed on top."
    )
