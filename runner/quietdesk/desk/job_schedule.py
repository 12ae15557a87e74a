"""The one grammar for when something runs: a job's `schedule`, and the opening of a ritual.

It reads "Monday 10:00", "Monthly on the 15th at noon", "Every 30 min", "once 2027-03-01 09:00" and five cron fields.
"""

import re
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from quietdesk.base import schedule
from quietdesk.base.errors import DeskError
from quietdesk.base.schedule import Schedule, days, once
from quietdesk.base.schedule.days import WEEK, AmbiguousDays
from quietdesk.base.schedule.once import Once
from quietdesk.base.text import count, one_line
from quietdesk.desk.hours import DAY, Hours, format_clock, split_off_zone

_SHORTEST_MINUTES = 15
_MORNING = 9 * 60
_EVEN_STEPS = [step for step in range(_SHORTEST_MINUTES, DAY + 1, 5) if DAY % step == 0]
"""Cron starts each day afresh, so only these intervals keep their length across midnight."""
_CONDITION = re.compile(r"[ ,(]+(?:only )?((?:while|if|when|unless)\b.*)", re.IGNORECASE)
_INTERVAL = re.compile(r"every ((?:\d[\d.]* ?(?:minutes?|mins?|hours?|hrs?|seconds?|secs?|days?|[smhd]) ?)+)(?: |$)")
_PERIOD_WORDS = {timedelta(days=1): "daily", timedelta(days=7): "weekly"}
_LATER_PERIOD = re.compile(r"(?:\d|[ap]m)(?:[,;]| and) (?:weekly|monthly) +(?:at )?\d")
"""As in "weekdays 9:00, weekly 16:00", where the period is that of one time alone."""
_CRON = re.compile(r"@\w+|(?:[\d*?][\d*/,-]* ){2}\S+ \S+ \S+")
_SPACED_MINUTES = re.compile(r"\d+|\*/(?:15|20|30)")
"""The minute fields of cron that keep to the shortest interval."""
_SYNONYMS = {
    r"\beach\b": "every",
    r"\b(?:every|once a) week\b": "weekly",
    r"\b(?:every|once a) month\b": "monthly",
    r"\bonce a day\b": "daily",
    r"\bhourly\b|\bonce an hour\b": "every hour",
    r"\bevery half(?: an |[ -])hour\b": "every 30 min",
    r"\bevery (hour|minute)\b": r"every 1 \1",
    r"\bevery (?:morning|afternoon|evening|night)(?=.*\d ?[ap]\.?m|.*\b(?:0\d|1[3-9]|2\d):)": "daily",
    r"\bevery morning\b": "daily",
    r":(?!\d)": " ",
}
_NAMES_A_TIME = r"\d|ly\b|every \w|\b(?:mon|tue|wed|thu|fri|sat|sun|week(?:day|end))"
_DAY_OF_MONTH = r"(?:the |day )?\b(\d\d?)(?:st|nd|rd|th)\b"
_LAST_DAY_OF_EVERY_MONTH = 28
_REMARK = r"\((?![^()]*(?:\d|day|week|month|other))[^()]*\)"

_DaysByTime = dict[int, tuple[int, ...]]
"""For each time of day, in minutes after midnight, the days of the week on which it falls."""


@dataclass(frozen=True)
class JobSchedule:
    """What the words of a schedule were taken to mean."""

    schedules: tuple[Schedule | Once, ...]
    """Empty if the words can be read in several ways, which the caveat then offers."""
    names_time_of_day: bool
    reading: str
    """The schedule as the owner is told of it."""
    caveat: str = ""
    """How it differs from what was written."""
    condition: str = ""
    """A ritual's words from "if", "when", "while" or "unless" on."""


def for_job(text: str, zone: ZoneInfo) -> JobSchedule:
    """Read a job's schedule. A job has no working hours to begin with, so its days need a time."""
    if exact := _once_or_cron(text, zone):
        return exact
    words, zone = _normalise(text, zone)
    return _from_words(words, zone, None, is_job=True)


def for_ritual(text: str, zone: ZoneInfo, hours: Hours | None) -> JobSchedule | None:
    """Read the opening of a ritual, which may hold a remark and a condition. Returns None if it is not a time."""
    text, condition = _split_off_condition(text)
    try:
        when = _ritual_once_or_cron(text, zone) or _ritual_from_words(text, zone, hours)
    except AmbiguousDays as error:
        return JobSchedule((), names_time_of_day=True, reading="", caveat=error.message)
    except DeskError:
        return None
    return replace(when, condition=condition)


def without_condition(text: str) -> str:
    return _CONDITION.sub("", text)


def _split_off_condition(text: str) -> tuple[str, str]:
    match = _CONDITION.search(text)
    if not match:
        return text, ""
    condition = match[1].strip("*_ ")
    if "(" not in condition:
        condition = condition.rstrip(")")
    return text[: match.start()], condition


def _once_or_cron(text: str, zone: ZoneInfo) -> JobSchedule | None:
    """Read a one-time schedule or cron. Returns None if `text` is neither."""
    if one_time := once.parse(text, zone):
        return JobSchedule((one_time,), names_time_of_day=True, reading=str(one_time))
    words = " ".join(text.replace("\N{EN DASH}", "-").split())
    if schedule.CLOCK.search(words.lower()) or not _CRON.fullmatch(words):
        return None
    (cron,) = schedule.crons(words)
    names_time_of_day = "*" not in "".join(cron.split()[:2])
    return JobSchedule((Schedule(cron, zone),), names_time_of_day, f"by the cron `{cron}` in {zone.key}")


def _ritual_once_or_cron(text: str, zone: ZoneInfo) -> JobSchedule | None:
    """Read a ritual's one-time schedule, or cron that keeps to the shortest interval. Returns None for all else."""
    try:
        exact = _once_or_cron(re.sub(r"\*\*|`", "", text).strip("_ "), zone)
    except DeskError:  # The word may be part of a remark, as in "Monday 10:00 (once the build is green)".
        return None
    if exact is None:
        return None
    (when,) = exact.schedules
    # A bullet that opens with a bare date may be a note about that day, so a one-time ritual must say "once".
    if isinstance(when, Once) and not once.is_said_in(text):
        return None
    if isinstance(when, Schedule) and not _SPACED_MINUTES.fullmatch(when.cron.split()[0]):
        return None
    return exact


def _ritual_from_words(text: str, zone: ZoneInfo, hours: Hours | None) -> JobSchedule:
    """Read a ritual's words. Parentheses hold a part of the time, as in "Weekly (Friday 17:00)", or else a remark."""
    words, zone = _normalise(text.strip("_ "), zone)
    try:
        return _from_words(words, zone, hours)
    except AmbiguousDays:
        raise
    except DeskError:
        return _from_words(re.sub(_REMARK, " ", words), zone, hours)


def _normalise(text: str, zone: ZoneInfo) -> tuple[str, ZoneInfo]:
    """Return `text` with one word for each meaning, and the zone that it is in."""
    words, zone = split_off_zone(text, zone)
    for pattern, replacement in _SYNONYMS.items():
        words = re.sub(pattern, replacement, words)
    return words, zone


def _from_words(words: str, zone: ZoneInfo, hours: Hours | None, *, is_job: bool = False) -> JobSchedule:
    """Read normalised words as an interval, or as days and times. Raises DeskError if they are neither."""
    words = " ".join(re.sub(r"[()]", " ", words).split())
    not_understood = DeskError(f'The schedule "{one_line(words, 80)}" is not understood.', days.EXAMPLES)
    if match := _INTERVAL.match(words):
        length = schedule.duration(match[1])
        rest = words[match.end() :]
        if length < timedelta(days=1):
            weekdays = days.days_named(re.sub(r"\b(?:during|in) working hours\b", "", rest))
            return _every(length, weekdays, zone)
        if length not in _PERIOD_WORDS:
            raise not_understood
        words = f"{_PERIOD_WORDS[length]} {rest}"
    recurrence = _parse_recurrence(words)
    if recurrence is None:
        raise not_understood
    if is_job and not recurrence.names_time_of_day:
        raise DeskError("The schedule names no time of day.", days.EXAMPLES)
    if not recurrence.is_consistent:
        raise not_understood
    result = _schedule_of(recurrence, zone, hours)
    if is_job and recurrence.period is None:
        # The ledger knows a job's days in the order in which they were written, and a ritual's from Monday.
        return replace(result, schedules=tuple(Schedule(cron, zone) for cron in recurrence.crons))
    return result


@dataclass(frozen=True)
class _Recurrence:
    """What words such as "weekly, Friday 17:00" say, before the working hours fill in what they leave out."""

    crons: list[str]
    """One for each time of day, with its weekdays. Midnight stands in if no time is named."""
    names_time_of_day: bool
    period: Literal["weekly", "monthly"] | None
    day_of_month: int | None
    """It is set if, and only if, the period is monthly."""
    says_daily: bool

    @property
    def names_weekdays(self) -> bool:
        return any(cron.split()[4] != "*" for cron in self.crons)

    @property
    def is_consistent(self) -> bool:
        """Whether the period agrees with the days. "Monthly on Friday" and "weekly, every day" do not."""
        if self.day_of_month is not None:
            comes_every_month = 1 <= self.day_of_month <= _LAST_DAY_OF_EVERY_MONTH
            return comes_every_month and not self.names_weekdays and not self.says_daily
        if self.period == "weekly":
            return self.names_weekdays or not self.says_daily
        return True

    def days_by_time(self) -> _DaysByTime:
        days_by_time = {}
        for cron in self.crons:
            minute, hour, _, _, weekdays = cron.split()
            days_by_time[int(hour) * 60 + int(minute)] = days.numbers(weekdays)
        return dict(sorted(days_by_time.items()))


def _parse_recurrence(words: str) -> _Recurrence | None:
    """Return what `words` say of days and times, or None if they are not about those."""
    if not re.search(_NAMES_A_TIME, words) or ("weekly" in words and "monthly" in words):
        return None
    period: Literal["weekly", "monthly"] | None = None
    day_of_month = None
    if "monthly" in words:
        period = "monthly"
        day_of_month, words = _split_off_day_of_month(words)
    elif "weekly" in words:
        period = "weekly"
    if _LATER_PERIOD.search(words):
        return None
    says_daily = bool(re.search(r"\b(?:daily|every day)\b", words))
    words = re.sub(r"\b(?:weekly|monthly)\b", " ", words)
    names_time_of_day = bool(re.search(r"\d", words))
    if not names_time_of_day:
        words += " 00:00"
    elif not schedule.CLOCK.search(words):
        return None
    return _Recurrence(schedule.crons(words), names_time_of_day, period, day_of_month, says_daily)


def _split_off_day_of_month(words: str) -> tuple[int, str]:
    """Return the day in words such as "on the 15th", or else the first, and the words without it."""
    match = re.search(_DAY_OF_MONTH, words)
    if not match:
        return 1, words
    return int(match[1]), words.replace(match[0], " ")


def _schedule_of(recurrence: _Recurrence, zone: ZoneInfo, hours: Hours | None) -> JobSchedule:
    """Return the schedule of a recurrence. A day or a time that it leaves out is the first of the working hours."""
    spans = hours.spans if hours else ()
    days_by_time = recurrence.days_by_time()
    if recurrence.period == "weekly" and not recurrence.names_weekdays:
        working_days = spans[0].days if spans else WEEK
        days_by_time = dict.fromkeys(days_by_time, working_days[:1])
    if recurrence.names_time_of_day:
        return _at_times(days_by_time, recurrence.day_of_month, zone)
    (weekdays,) = days_by_time.values()
    starts = [span.start for span in spans if set(weekdays) & set(span.days)]
    if hours:
        zone = hours.zone
    result = _at_times({min(starts, default=_MORNING): weekdays}, recurrence.day_of_month, zone)
    return replace(result, names_time_of_day=False, reading=f"{result.reading}, since it names no time")


def _at_times(days_by_time: _DaysByTime, day_of_month: int | None, zone: ZoneInfo) -> JobSchedule:
    """Return a schedule for each time of day. A `day_of_month` takes the place of the days of the week."""
    schedules = []
    clocks_by_days: dict[str, list[str]] = {}
    for time, weekdays in days_by_time.items():
        if day_of_month:
            day_fields = f"{day_of_month} * *"
            spoken_days = f"on day {day_of_month} of each month"
        else:
            day_fields = f"* * {_weekday_field(weekdays)}"
            spoken_days = days.format_days(weekdays)
        schedules.append(Schedule(f"{time % 60} {time // 60} {day_fields}", zone))
        clocks_by_days.setdefault(spoken_days, []).append(format_clock(time))
    parts = [f"{spoken_days} at {' and '.join(clocks)}" for spoken_days, clocks in clocks_by_days.items()]
    return JobSchedule(tuple(schedules), names_time_of_day=True, reading=f"{'; '.join(parts)} {zone.key}")


def _every(interval: timedelta, weekdays: tuple[int, ...], zone: ZoneInfo) -> JobSchedule:
    """Return the schedule for an interval of under a day, rounded up to one that cron can keep."""
    step = next(minutes for minutes in _EVEN_STEPS if timedelta(minutes=minutes) >= interval)
    schedules = tuple(Schedule(f"{times} * * {_weekday_field(weekdays)}", zone) for times in _time_fields(step))
    every = f"every {schedule.format_duration(timedelta(minutes=step))}"
    reading = every
    if weekdays != WEEK:
        reading += f" on {days.format_days(weekdays)}"
    reading += f", which costs up to {count(DAY // step, 'model run')} a day"
    if timedelta(minutes=step) == interval:
        caveat = ""
    elif step == _SHORTEST_MINUTES:
        caveat = f"This runs {every}, the shortest interval."
    else:
        caveat = f"This runs {every}, the next interval that divides a day evenly."
    return JobSchedule(schedules, names_time_of_day=False, reading=reading, caveat=caveat)


def _time_fields(step: int) -> list[str]:
    """Return the minute and hour fields of the cron lines that together run every `step` minutes."""
    if step == 60:
        return ["0 *"]
    if 60 % step == 0:
        return [f"*/{step} *"]
    hours_by_minute: dict[int, list[str]] = {}
    for time in range(0, DAY, step):
        hours_by_minute.setdefault(time % 60, []).append(str(time // 60))
    return [f"{minute} {','.join(hours)}" for minute, hours in sorted(hours_by_minute.items())]


def _weekday_field(weekdays: tuple[int, ...]) -> str:
    if weekdays == WEEK:
        return "*"
    return ",".join(map(str, weekdays))
