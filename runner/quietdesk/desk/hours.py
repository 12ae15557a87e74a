"""Working hours, such as "Mon-Fri 09:00-17:00", and the words for days and times that rituals share with them."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from quietdesk.base import schedule
from quietdesk.base.errors import DeskError
from quietdesk.base.schedule import days
from quietdesk.base.schedule.days import WEEK, AmbiguousDays, Clause, Run
from quietdesk.base.text import one_line

DAY = 24 * 60

_LONGEST = 500
_NAMES = ("Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat")
_TIME = r"\d{1,2}(?:[:.]\d\d)?(?: ?[ap]\.?m\b\.?)?"
_RANGE = re.compile(rf"(?<![\d:.])({_TIME}) ?(?:-|to|until|till) ?({_TIME})(?![\d:])")
_ZONE = re.compile(r"\b(?:utc|gmt)\b|\b(?!tue|wed|thu|week)[a-z]{4,}(?<!day)(?<!days)(?:/[a-z_-]{3,})+")
_FIX = 'Write "Working hours: Mon-Fri 09:00-17:00" or "Working hours: weekdays 9am to 6pm".'


class TimeSpan(NamedTuple):
    days: tuple[int, ...]
    """The days on which it starts."""
    start: int
    end: int
    """Minutes after the midnight before its start, so more than DAY when it runs overnight."""

    def __str__(self) -> str:
        times = f"{clock(self.start)}-{'24:00' if self.end == DAY else clock(self.end)}"
        return f"{spoken_days(self.days)} {times}"


@dataclass(frozen=True)
class Hours:
    spans: tuple[TimeSpan, ...]
    zone: ZoneInfo

    def __str__(self) -> str:
        return f"{'; '.join(map(str, self.spans))} {self.zone.key}"

    def covers(self, instant: datetime) -> bool:
        there = instant.astimezone(self.zone)
        return any(
            (there.isoweekday() - ago) % 7 in span.days
            and span.start <= there.hour * 60 + there.minute + ago * DAY < span.end
            for span in self.spans
            for ago in (0, 1)
        )


def parse(text: str, zone: ZoneInfo) -> Hours | None:
    """None for hours that never end."""
    if len(text) > _LONGEST:
        raise DeskError(f"Hours are written in up to {_LONGEST} characters.", _FIX)
    try:
        words, zone = zoned(text, zone)
        words = re.sub(r"\([^()]*\)", " ", words).strip(" .")
        if words in ("always", "any time", "anytime", "24/7"):
            return None
        return Hours(tuple(span for part in words.split(";") for span in _spans(part)), zone)
    except AmbiguousDays:
        raise
    except (DeskError, ValueError):
        raise DeskError(f'"{one_line(text, 80)}" cannot be read as working hours.', _FIX) from None


def zoned(text: str, zone: ZoneInfo) -> tuple[str, ZoneInfo]:
    """`text` in plain lower case and without its time zone, and that zone if it names one."""
    words = re.sub("[\u2010-\u2015\u2212]", "-", re.sub(r"[*`]", "", text.lower()))
    if named := _ZONE.search(words):
        zone = schedule.zone(named[0].upper() if len(named[0]) == 3 else named[0])
    words = re.sub(r"\blocal(?: time)?\b", " ", _ZONE.sub(" ", words, count=1))
    words = re.sub(r"\bmidnight\b", "00:00", re.sub(r"\b(?:12 )?(?:noon|midday)\b", "12:00", words))
    return " ".join(words.split()), zone


def spoken_days(numbers: tuple[int, ...]) -> str:
    return {WEEK: "daily", WEEK[:5]: "Mon-Fri"}.get(numbers) or ", ".join(_NAMES[day] for day in numbers)


def clock(minutes: int) -> str:
    return f"{minutes // 60 % 24:02}:{minutes % 60:02}"


def minutes_of(cron: str) -> int:
    minute, hour, *_ = cron.split()
    return int(hour) * 60 + int(minute)


def _spans(part: str) -> list[TimeSpan]:
    runs = days.split(re.sub(r"\bfrom\b|:(?!\d)", " ", part), _RANGE)
    if not runs:
        raise ValueError(part)
    spans = []
    for clause in _clauses(runs):
        ranges = [_ends(*ends) for text in clause.times for ends in _RANGE.findall(text)]
        spans += [TimeSpan(clause.days, start, end) for start, end in ranges or [(0, DAY)]]
    # The span beside the outermost days comes first. A weekly ritual that names no day falls on its day.
    return spans if runs[-1][0].is_time else spans[::-1]


def _clauses(runs: list[Run]) -> list[Clause]:
    """Unlike in a schedule, days can stand alone for the whole of them, and a range alone for every day."""
    first, last = runs[0], runs[-1]
    if len(runs) == 2 and last[0].separator == "and":
        return [Clause(first), Clause(last)]
    if days.opens_with_bare_time(runs):
        return [Clause(first), *days.pair(runs[1:])]
    if len(runs) > 1 and not first[0].is_time and not last[0].is_time and last[0].separator:
        *earlier, latest = days.pair(runs[:-1])
        whole_days = [*earlier, latest, Clause(last)]
        same_hours = [*earlier, days.join(latest.terms, last)]
        raise AmbiguousDays([days.spell(whole_days), days.spell(same_hours)])
    return days.pair(runs)


def _minutes(text: str) -> int:
    """Read one end of a range. There a bare hour is a time, and so is 24:00."""
    text = f"{text}:00" if text.isdigit() else text
    time = schedule.time_of_day("00:00" if text == "24:00" else text)
    return time.hour * 60 + time.minute


def _ends(first: str, last: str) -> tuple[int, int]:
    start, end = _minutes(first), _minutes(last)
    # "9-5" and "1-5pm" would pass for a day of twenty hours and one that starts at night.
    morning_or_not = "m" not in first and start < 13 * 60
    if morning_or_not and ("m" not in last and end < start and last[0] != "0" and not last.startswith("24")):
        raise ValueError(last)
    if morning_or_not and "p" in last and first[0] != "0" and start + DAY // 2 < end:
        raise ValueError(first)
    if start == end != 0:
        raise ValueError(last)
    return start, end if end > start else end + DAY
