"""Other assistants' schedules as the desk's. Each difference gets a remark, and what cannot be said is refused."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise
from typing import Literal
from zoneinfo import ZoneInfo

from quietdesk.base import schedule
from quietdesk.base.errors import DeskError
from quietdesk.base.schedule import Schedule, once
from quietdesk.base.schedule.once import Once

Dialect = Literal["push", "croniter", "croner"]
MOST_TRIGGERS = 12
_WEEK = 7 * 1440
_UTC = ZoneInfo("UTC")
_MACROS = {"@midnight": "@daily", "@annually": "@yearly"}
_WEEKDAYS = {name: number for number, name in enumerate(["sun", "mon", "tue", "wed", "thu", "fri", "sat"])}
_NTH = {"1-7": 1, "8-14": 2, "15-21": 3, "22-28": 4}


@dataclass
class ImportedSchedule:
    schedules: list[Schedule | Once] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


def cron(text: str, zone: ZoneInfo, dialect: Dialect, now: datetime) -> ImportedSchedule:
    fields, timing = text.lower().replace("?", "*").split(), ImportedSchedule()
    if len(fields) == 1 and fields[0].startswith("@"):
        fields = schedule.crons(_MACROS.get(fields[0], fields[0]))[0].split()
    year = fields.pop() if len(fields) == 7 and dialect != "push" else "*"
    if len(fields) == 6 and dialect != "push":
        seconds = fields.pop(0 if dialect == "croner" else 5)
        if not (seconds.isdecimal() and int(seconds) < 60):
            raise DeskError(f'The schedule "{text}" runs more than once in a minute.')
        timing.remarks += _on_the_minute(int(seconds))
    if len(fields) != 5 or ":" in text:
        raise DeskError(f'The schedule "{text}" is not cron.')
    minute, hour, day, month, weekday = fields
    if dialect == "push" and any(each.startswith("*") and each != "*" for each in (day, weekday)):
        day, weekday = ("*" if each.startswith("*") else each for each in (day, weekday))
        timing.remarks.append(f'Push ignores the step in the days of "{text}", so it is left out here too.')
    if dialect == "croniter" and re.search(r"\b(\d+)-\1\b", text):
        timing.remarks.append(f'In "{text}", a range with equal ends is one value here. There it meant every value.')
    if dialect == "croniter" and "*" not in (day, weekday):
        day, weekday = _croniters_days(text, day, weekday)
    if dialect == "croner":
        if "?" in text and (day, weekday) != ("*", "*"):
            timing.remarks.append(f'Here the ? in "{text}" is a star. Version 10 of croner ran such a job every day.')
        day, weekday = _croners_days(text, day, weekday)
    schedules = []
    # Either day field may match, even one that begins with a star. Two triggers say that in any cron.
    for days in [(day, "*"), ("*", weekday)] if "*" not in (day, weekday) else [(day, weekday)]:
        try:
            (written,) = schedule.crons(f"{minute} {hour} {days[0]} {month} {days[1]}")
        except DeskError:
            raise DeskError(f'The schedule "{text}" is not cron as it is read here, or never comes.') from None
        schedules.append(Schedule(written, zone))
    if year != "*":
        timing.schedules.append(_in_one_year(text, schedules, year, now))
        return timing
    timing.schedules += schedules
    if change := next(_meets_a_clock_change(schedules, now), None):
        remark = f"It names a time that the clocks skip or repeat on {change.day} {change:%b %Y}. "
        timing.remarks.append(remark + "On such a night it follows Debian cron, which may differ by a run.")
    return timing


def every(length: timedelta, anchor: datetime, now: datetime) -> ImportedSchedule:
    """`anchor` is one of its instants. An interval is real time, so its triggers are in UTC."""
    step, rest = divmod(length, timedelta(minutes=1))
    anchor = anchor.astimezone(UTC)
    first = (anchor.isoweekday() % 7 * 24 + anchor.hour) * 60 + anchor.minute
    crons = _crons(range(first % step, _WEEK, step)) if step > 0 and not rest and _WEEK % step == 0 else []
    if not 0 < len(crons) <= MOST_TRIGGERS:
        raise DeskError(f"Cron cannot say every {schedule.spoken(abs(length))}, which does not divide a day evenly.")
    remarks = _on_the_minute(anchor.second)
    if anchor > now + length:
        remarks.append(f"There it would not begin until {schedule.iso(anchor)}. Here it begins once it is merged.")
    return ImportedSchedule([Schedule(each, _UTC) for each in crons], remarks)


def _in_one_year(text: str, schedules: list[Schedule], year: str, now: datetime) -> Once:
    """Return the one time that is left of a cron expression which names a year."""
    zone = schedules[0].zone
    slots: set[datetime] = set()
    if re.fullmatch(r"2[01]\d\d", year):
        start, end = (datetime(int(year) + step, 1, 1, tzinfo=zone) for step in (0, 1))
        for when in schedules:
            coming = islice(when.after(max(now, start - timedelta(seconds=1))), 2)
            slots.update(slot for slot in coming if slot < end)
        if not slots:
            raise DeskError(f'The schedule "{text}" has no time left to come.')
    if len(slots) != 1:
        raise DeskError(f'The schedule "{text}" repeats and names a year, and repeating schedules here have none.')
    return once.at(slots.pop(), zone)


def _on_the_minute(seconds: int) -> list[str]:
    return [f"It falls due on the minute, {seconds} s earlier than there."] if seconds else []


def _croniters_days(text: str, day: str, weekday: str) -> tuple[str, str]:
    """Beside a field with a star, croniter takes one that covers every day for a star too."""
    if "#" in weekday:
        raise DeskError(f'The schedule "{text}" has both a date and an nth weekday, which cron cannot say.')
    every_day = "*" in weekday and day in ("*/1", "1-31")
    every_weekday = "*" in day and weekday in ("*/1", "0-6", "0-7", "1-7")
    return "*" if every_day else day, "*" if every_weekday else weekday


def _croners_days(text: str, day: str, weekday: str) -> tuple[str, str]:
    """A plus asks for both day fields to match, which cron can say only of a month's nth weekday."""
    if last := re.fullmatch(r"(\d|[a-z]{3})#?l", weekday):
        weekday = f"l{_WEEKDAYS.get(last[1], last[1])}"
    if not weekday.startswith("+") or "*" in (day, weekday[1:]):
        return day, weekday.removeprefix("+")
    if day not in _NTH or not weekday[1:].isalnum():
        raise DeskError(f'The schedule "{text}" needs both of its day fields to match, which cron cannot say.')
    return "*", f"{weekday[1:]}#{_NTH[day]}"


def _crons(slots: range) -> list[str]:
    """Expressions for these minutes of the week, counted from Sunday."""
    days, hours, minutes = defaultdict(list), defaultdict(list), defaultdict(list)
    for slot in slots:
        days[slot % 60, slot // 60 % 24].append(slot // 1440)
    for (minute, hour), each in sorted(days.items()):
        hours[minute, _field(each, 7)].append(hour)
    for (minute, on), each in hours.items():
        minutes[_field(each, 24), on].append(minute)
    return [f"{_field(each, 60)} {at} * * {on}" for (at, on), each in minutes.items()]


def _field(values: Collection[int], whole: int) -> str:
    return "*" if len(values) == whole else ",".join(map(str, values))


def _meets_a_clock_change(schedules: list[Schedule], now: datetime) -> Iterator[datetime]:
    """The wall times of the coming year that are due, and are skipped or repeated."""
    zone = schedules[0].zone

    def offset(instant: datetime) -> timedelta:
        return instant.astimezone(zone).utcoffset() or timedelta()

    today = now.astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    for start, end in pairwise(today + timedelta(days) for days in range(367)):
        if offset(start) != offset(end):
            quarters = (start + timedelta(minutes=15 * number) for number in range(97))
            moment = next(each for each in quarters if offset(each) == offset(end))
            first, last = sorted([moment + offset(start), moment + offset(end)])
            for each in schedules:
                if (wall := next(Schedule(each.cron, _UTC).after(first - timedelta(seconds=1)), last)) < last:
                    yield wall
