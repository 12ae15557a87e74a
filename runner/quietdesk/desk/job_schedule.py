"""The one grammar for when something runs: a job's `schedule`, and the opening of a ritual.

It reads "Monday 10:00", "Monthly on the 15th at noon", "Every 30 min", "once 2027-03-01 09:00" and five cron fields.
"""

import re
from dataclasses import dataclass, replace
from datetime import timedelta
from zoneinfo import ZoneInfo

from quietdesk.base import schedule
from quietdesk.base.errors import DeskError
from quietdesk.base.schedule import Schedule, days, once
from quietdesk.base.schedule.days import WEEK, AmbiguousDays
from quietdesk.base.schedule.once import Once
from quietdesk.base.text import count, one_line
from quietdesk.desk.hours import DAY, Hours, clock, minutes_of, spoken_days, zoned

SHORTEST = 15
_MORNING = 9 * 60
_EVEN = [step for step in range(SHORTEST, DAY + 1, 5) if DAY % step == 0]
"""Cron starts each day afresh, so only these intervals keep their length across midnight."""
_CONDITION = re.compile(r"[ ,(]+(?:only )?((?:while|if|when|unless)\b.*)", re.IGNORECASE)
_INTERVAL = re.compile(r"every ((?:\d[\d.]* ?(?:minutes?|mins?|hours?|hrs?|seconds?|secs?|days?|[smhd]) ?)+)(?: |$)")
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


@dataclass(frozen=True)
class JobSchedule:
    schedules: tuple[Schedule | Once, ...]
    """Empty if the words can be read in several ways, which the caveat then offers."""
    fixed: bool
    reading: str
    caveat: str = ""
    """How it differs from what was written."""
    condition: str = ""


def of_job(text: str, zone: ZoneInfo) -> JobSchedule:
    """Read a job's schedule. A job has no working hours to begin with, so its days need a time."""
    found = _exact(text, zone)
    if found:
        return found
    words, zone = _plain(text, zone)
    return _in_words(words, zone, None, is_job=True)


def of_ritual(text: str, zone: ZoneInfo, hours: Hours | None) -> JobSchedule | None:
    """Read the opening of a ritual, which may hold a remark and a condition. Returns None if it is not a time."""
    condition = ""
    if found := _CONDITION.search(text):
        text, condition = text[: found.start()], found[1].strip("*_ ")
        condition = condition if "(" in condition else condition.rstrip(")")
    try:
        when = _exact_ritual(text, zone) or _ritual_in_words(text, zone, hours)
    except AmbiguousDays as error:
        return JobSchedule((), fixed=True, reading="", caveat=error.message)
    except DeskError:
        return None
    return replace(when, condition=condition)


def _exact(text: str, zone: ZoneInfo) -> JobSchedule | None:
    """Read a one-time schedule or cron. Returns None if `text` is neither."""
    if one_time := once.parse(text, zone):
        return JobSchedule((one_time,), fixed=True, reading=str(one_time))
    words = " ".join(text.replace("\N{EN DASH}", "-").split())
    if schedule.CLOCK.search(words.lower()) or not _CRON.fullmatch(words):
        return None
    (cron,) = schedule.crons(words)
    names_its_times = "*" not in "".join(cron.split()[:2])
    return JobSchedule((Schedule(cron, zone),), fixed=names_its_times, reading=f"by the cron `{cron}` in {zone.key}")


def _exact_ritual(text: str, zone: ZoneInfo) -> JobSchedule | None:
    """A bullet that opens with a bare date may be a note about that day, so a one-time ritual must say "once"."""
    try:
        found = _exact(re.sub(r"\*\*|`", "", text).strip("_ "), zone)
    except DeskError:  # The word may be part of a remark, as in "Monday 10:00 (once the build is green)".
        return None
    for when in found.schedules if found else ():
        if isinstance(when, Once) and not once.is_said_in(text):
            return None
        if isinstance(when, Schedule) and not _SPACED_MINUTES.fullmatch(when.cron.split()[0]):
            return None
    return found


def _ritual_in_words(text: str, zone: ZoneInfo, hours: Hours | None) -> JobSchedule:
    """Parentheses hold a part of the time, as in "Weekly (Friday 17:00)", or else a remark."""
    words, zone = _plain(text.strip("_ "), zone)
    try:
        return _in_words(words, zone, hours)
    except AmbiguousDays:
        raise
    except DeskError:
        without_remarks = re.sub(r"\((?![^()]*(?:\d|day|week|month|other))[^()]*\)", " ", words)
        return _in_words(without_remarks, zone, hours)


def _plain(text: str, zone: ZoneInfo) -> tuple[str, ZoneInfo]:
    """Return `text` with one word for each meaning, and the zone that it is in."""
    words, zone = zoned(text, zone)
    for pattern, plain in _SYNONYMS.items():
        words = re.sub(pattern, plain, words)
    return words, zone


def without_condition(text: str) -> str:
    return _CONDITION.sub("", text)


def _in_words(words: str, zone: ZoneInfo, hours: Hours | None, *, is_job: bool = False) -> JobSchedule:
    words = " ".join(re.sub(r"[()]", " ", words).split())
    not_understood = DeskError(f'The schedule "{one_line(words, 80)}" is not understood.', days.EXAMPLES)
    if found := _INTERVAL.match(words):
        asked, rest = schedule.duration(found[1]), words[found.end() :]
        if asked < timedelta(days=1):
            return _interval(asked, days.named(re.sub(r"\b(?:during|in) working hours\b", "", rest)), zone)
        if asked not in (timedelta(days=1), timedelta(days=7)):
            raise not_understood
        words = f"{'daily' if asked.days == 1 else 'weekly'} {rest}"
    if not re.search(r"\d|ly\b|every \w|\b(?:mon|tue|wed|thu|fri|sat|sun|week(?:day|end))", words):
        raise not_understood
    monthly, weekly, date = "monthly" in words, "weekly" in words, 1
    if monthly and (found := re.search(r"(?:the |day )?\b(\d\d?)(?:st|nd|rd|th)\b", words)):
        date, words = int(found[1]), words.replace(found[0], " ")
    says_daily = bool(re.search(r"\b(?:daily|every day)\b", words))
    if (weekly and monthly) or _LATER_PERIOD.search(words):
        raise not_understood
    words = re.sub(r"\b(?:weekly|monthly)\b", " ", words)
    fixed = bool(re.search(r"\d", words))
    if fixed and not schedule.CLOCK.search(words):
        raise not_understood
    crons = schedule.crons(words if fixed else f"{words} 00:00")
    if is_job and not fixed:
        raise DeskError("The schedule names no time of day.", days.EXAMPLES)
    fields = {minutes_of(cron): cron.split()[4] for cron in crons}
    days_by_time = {time: days.numbers(field) for time, field in sorted(fields.items())}
    names_no_weekday = set(fields.values()) == {"*"}
    if monthly and not (names_no_weekday and 1 <= date <= 28):
        raise not_understood
    if (weekly or monthly) and names_no_weekday and says_daily:
        raise not_understood
    spans = hours.spans if hours else ()
    if weekly and names_no_weekday:
        days_by_time = dict.fromkeys(days_by_time, spans[0].days[:1] if spans else WEEK[:1])
    if not fixed:
        (on,) = days_by_time.values()
        opening = min((span.start for span in spans if set(on) & set(span.days)), default=_MORNING)
        days_by_time = {opening: on}
        zone = hours.zone if hours else zone
    cadence = _at_times(days_by_time, date if monthly else None, zone, fixed=fixed)
    if is_job and not (weekly or monthly):
        # The ledger knows a job's days in the order in which they were written, and a ritual's from Monday.
        return replace(cadence, schedules=tuple(Schedule(cron, zone) for cron in crons))
    return cadence


def _at_times(
    days_by_time: dict[int, tuple[int, ...]], date: int | None, zone: ZoneInfo, *, fixed: bool
) -> JobSchedule:
    """Each time is in minutes after midnight. A `date` is a day of the month, which takes the place of the days."""
    schedules = []
    clocks_by_days: dict[str, list[str]] = {}
    for time, on in days_by_time.items():
        if date:
            dates, said = f"{date} * *", f"on day {date} of each month"
        else:
            dates, said = f"* * {_field(on)}", spoken_days(on)
        schedules.append(Schedule(f"{time % 60} {time // 60} {dates}", zone))
        clocks_by_days.setdefault(said, []).append(clock(time))
    parts = [f"{said} at {' and '.join(clocks)}" for said, clocks in clocks_by_days.items()]
    reading = f"{'; '.join(parts)} {zone.key}"
    if not fixed:
        reading += ", since it names no time"
    return JobSchedule(tuple(schedules), fixed, reading)


def _interval(asked: timedelta, on: tuple[int, ...], zone: ZoneInfo) -> JobSchedule:
    step = next(each for each in _EVEN if timedelta(minutes=each) >= asked)
    if 60 % step == 0:
        crons = [f"*/{step} *" if step < 60 else "0 *"]
    else:
        slots = range(0, DAY, step)
        crons = [
            f"{minute} {','.join(str(slot // 60) for slot in slots if slot % 60 == minute)}"
            for minute in sorted({slot % 60 for slot in slots})
        ]
    every = f"every {schedule.spoken(timedelta(minutes=step))}"
    why = "the shortest interval" if step == SHORTEST else "the next interval that divides a day evenly"
    return JobSchedule(
        tuple(Schedule(f"{cron} * * {_field(on)}", zone) for cron in crons),
        False,
        f"{every}{'' if on == WEEK else f' on {spoken_days(on)}'}, which costs up to "
        f"{count(DAY // step, 'model run')} a day",
        "" if timedelta(minutes=step) == asked else f"This runs {every}, {why}.",
    )


def _field(on: tuple[int, ...]) -> str:
    return "*" if on == WEEK else ",".join(map(str, on))
