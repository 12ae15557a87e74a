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
_MINUTES_A_DAY = 24 * 60
_MINUTES_A_WEEK = 7 * _MINUTES_A_DAY
_UTC = ZoneInfo("UTC")
_MACROS = {"@midnight": "@daily", "@annually": "@yearly"}
_WEEKDAYS = {name: number for number, name in enumerate(["sun", "mon", "tue", "wed", "thu", "fri", "sat"])}
_WEEK_OF_MONTH = {"1-7": 1, "8-14": 2, "15-21": 3, "22-28": 4}


@dataclass
class ImportedSchedule:
    """The schedules that together say one of the source's, and remarks on how they differ from it."""

    schedules: list[Schedule | Once] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


def cron(text: str, zone: ZoneInfo, dialect: Dialect, now: datetime) -> ImportedSchedule:
    """Return a cron expression as the source's library reads it. Raise DeskError if the desk cannot say the same."""
    remarks: list[str] = []
    (minute, hour, day, month, weekday), year = _split_fields(text, dialect, remarks)
    read_days = {"push": _pushs_days, "croniter": _croniters_days, "croner": _croners_days}[dialect]
    day, weekday = read_days(text, day, weekday, remarks)
    # Either day field may match, even one that begins with a star. Two triggers say that in any cron.
    day_fields = [(day, weekday)] if "*" in (day, weekday) else [(day, "*"), ("*", weekday)]
    schedules = []
    for day, weekday in day_fields:
        try:
            (expression,) = schedule.crons(f"{minute} {hour} {day} {month} {weekday}")
        except DeskError:
            raise DeskError(f'The schedule "{text}" is not cron as it is read here, or never comes.') from None
        schedules.append(Schedule(expression, zone))
    if year != "*":
        return ImportedSchedule([_in_one_year(text, schedules, year, now)], remarks)
    if change := next(_times_in_clock_changes(schedules, now), None):
        remarks.append(
            f"It names a time that the clocks skip or repeat on {change.day} {change:%b %Y}. "
            "On such a night it follows Debian cron, which may differ by a run."
        )
    return ImportedSchedule(list(schedules), remarks)


def every(length: timedelta, anchor: datetime, now: datetime) -> ImportedSchedule:
    """Return an interval, of which `anchor` is one instant. An interval is real time, so its triggers are in UTC."""
    step, remainder = divmod(length, timedelta(minutes=1))
    anchor = anchor.astimezone(UTC)
    expressions = []
    if step > 0 and not remainder and _MINUTES_A_WEEK % step == 0:
        minute_of_week = anchor.isoweekday() % 7 * _MINUTES_A_DAY + anchor.hour * 60 + anchor.minute
        expressions = _expressions_for(range(minute_of_week % step, _MINUTES_A_WEEK, step))
    if not 0 < len(expressions) <= MOST_TRIGGERS:
        raise DeskError(
            f"Cron cannot say every {schedule.format_duration(abs(length))}, which does not divide a day evenly."
        )
    remarks = _seconds_remarks(anchor.second)
    if anchor > now + length:
        remarks.append(f"There it would not begin until {schedule.iso(anchor)}. Here it begins once it is merged.")
    return ImportedSchedule([Schedule(expression, _UTC) for expression in expressions], remarks)


def _split_fields(text: str, dialect: Dialect, remarks: list[str]) -> tuple[list[str], str]:
    """Return the five fields of plain cron, and the year or a star. Seconds are dropped, with a remark."""
    fields = text.lower().replace("?", "*").split()
    if len(fields) == 1 and fields[0].startswith("@"):
        fields = schedule.crons(_MACROS.get(fields[0], fields[0]))[0].split()
    year = "*"
    if dialect != "push":
        if len(fields) == 7:
            year = fields.pop()
        if len(fields) == 6:
            seconds = fields.pop(0 if dialect == "croner" else 5)
            if not (seconds.isdecimal() and int(seconds) < 60):
                raise DeskError(f'The schedule "{text}" runs more than once in a minute.')
            remarks += _seconds_remarks(int(seconds))
    if len(fields) != 5 or ":" in text:
        raise DeskError(f'The schedule "{text}" is not cron.')
    return fields, year


def _in_one_year(text: str, schedules: list[Schedule], year: str, now: datetime) -> Once:
    """Return the one time that is left of a cron expression which names a year."""
    zone = schedules[0].zone
    slots: set[datetime] = set()
    if re.fullmatch(r"2[01]\d\d", year):
        start = datetime(int(year), 1, 1, tzinfo=zone)
        end = datetime(int(year) + 1, 1, 1, tzinfo=zone)
        for when in schedules:
            coming = islice(when.after(max(now, start - timedelta(seconds=1))), 2)
            slots.update(slot for slot in coming if slot < end)
        if not slots:
            raise DeskError(f'The schedule "{text}" has no time left to come.')
    if len(slots) != 1:
        raise DeskError(f'The schedule "{text}" repeats and names a year, and repeating schedules here have none.')
    return once.at_instant(slots.pop(), zone)


def _seconds_remarks(seconds: int) -> list[str]:
    return [f"It falls due on the minute, {seconds} s earlier than there."] if seconds else []


def _pushs_days(text: str, day: str, weekday: str, remarks: list[str]) -> tuple[str, str]:
    """Return the day fields as Push reads them: one that begins with a star is a star."""
    read_day, read_weekday = ("*" if field.startswith("*") else field for field in (day, weekday))
    if (read_day, read_weekday) != (day, weekday):
        remarks.append(f'Push ignores the step in the days of "{text}", so it is left out here too.')
    return read_day, read_weekday


def _croniters_days(text: str, day: str, weekday: str, remarks: list[str]) -> tuple[str, str]:
    """Return the day fields as croniter reads them: beside a field with a star, one that covers every day is a star."""
    if re.search(r"\b(\d+)-\1\b", text):
        remarks.append(f'In "{text}", a range with equal ends is one value here. There it meant every value.')
    if "*" in (day, weekday):
        return day, weekday
    if "#" in weekday:
        raise DeskError(f'The schedule "{text}" has both a date and an nth weekday, which cron cannot say.')
    is_every_day = "*" in weekday and day in ("*/1", "1-31")
    is_every_weekday = "*" in day and weekday in ("*/1", "0-6", "0-7", "1-7")
    if is_every_day:
        day = "*"
    if is_every_weekday:
        weekday = "*"
    return day, weekday


def _croners_days(text: str, day: str, weekday: str, remarks: list[str]) -> tuple[str, str]:
    """Return the day fields as croner reads them.

    A plus asks for both to match, which cron can say only of a month's nth weekday.
    """
    if "?" in text and (day, weekday) != ("*", "*"):
        remarks.append(f'Here the ? in "{text}" is a star. Version 10 of croner ran such a job every day.')
    if last := re.fullmatch(r"(\d|[a-z]{3})#?l", weekday):
        weekday = f"l{_WEEKDAYS.get(last[1], last[1])}"
    needs_both = weekday.startswith("+")
    weekday = weekday.removeprefix("+")
    if not needs_both or "*" in (day, weekday):
        return day, weekday
    if day not in _WEEK_OF_MONTH or not weekday.isalnum():
        raise DeskError(f'The schedule "{text}" needs both of its day fields to match, which cron cannot say.')
    return "*", f"{weekday}#{_WEEK_OF_MONTH[day]}"


def _expressions_for(minutes_of_week: range) -> list[str]:
    """Return cron expressions for these minutes of the week, counted from Sunday.

    The days with the same time are joined first, then the hours with the same minute and days, and then the minutes.
    """
    days_by_time = defaultdict(list)
    for minute_of_week in minutes_of_week:
        day, minute_of_day = divmod(minute_of_week, _MINUTES_A_DAY)
        hour, minute = divmod(minute_of_day, 60)
        days_by_time[minute, hour].append(day)
    hours_by_minute_and_days = defaultdict(list)
    for (minute, hour), days in sorted(days_by_time.items()):
        hours_by_minute_and_days[minute, _cron_field(days, 7)].append(hour)
    minutes_by_hours_and_days = defaultdict(list)
    for (minute, day_field), hours in hours_by_minute_and_days.items():
        minutes_by_hours_and_days[_cron_field(hours, 24), day_field].append(minute)
    return [
        f"{_cron_field(minutes, 60)} {hour_field} * * {day_field}"
        for (hour_field, day_field), minutes in minutes_by_hours_and_days.items()
    ]


def _cron_field(values: Collection[int], possible: int) -> str:
    return "*" if len(values) == possible else ",".join(map(str, values))


def _times_in_clock_changes(schedules: list[Schedule], now: datetime) -> Iterator[datetime]:
    """Yield the wall times of the coming year that are due, and that the clocks skip or repeat."""
    for first, last in _clock_changes(schedules[0].zone, now):
        for when in schedules:
            wall_time = next(Schedule(when.cron, _UTC).after(first - timedelta(seconds=1)), last)
            if wall_time < last:
                yield wall_time


def _clock_changes(zone: ZoneInfo, now: datetime) -> Iterator[tuple[datetime, datetime]]:
    """Yield the wall times between which the clocks jump in the coming year, written as if they were in UTC."""

    def offset(instant: datetime) -> timedelta:
        return instant.astimezone(zone).utcoffset() or timedelta()

    today = now.astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    for start, end in pairwise(today + timedelta(days) for days in range(367)):
        if offset(start) != offset(end):
            quarter_hours = (start + timedelta(minutes=15 * number) for number in range(97))
            moment = next(instant for instant in quarter_hours if offset(instant) == offset(end))
            first, last = sorted([moment + offset(start), moment + offset(end)])
            yield first, last
