"""Time: schedules, zones and durations. Every instant that leaves this module is in UTC."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from difflib import get_close_matches
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from croniter import CroniterBadDateError, croniter

from quietdesk.base.errors import DeskError
from quietdesk.base.schedule import days

CLOCK = re.compile(r"\b(\d{1,2})(?:[:.](\d\d))? ?([ap])\.?m\b\.?|\b(\d{1,2})[:.](\d\d)\b")

_MACROS = {"@hourly": "0 * * * *", "@daily": "0 0 * * *"}
_MACROS |= {"@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *", "@yearly": "0 0 1 1 *"}
_UNITS = {"d": "days?", "h": "hours?|hrs?", "m": "minutes?|mins?", "s": "seconds?|secs?"}
_LISTED_DAYS = re.compile(r"\*|(?:1-5|[0-6])(?:,(?:1-5|[0-6]))*")
_LARGEST_CHANGE = timedelta(hours=3)


@cache
def _zones() -> dict[str, str]:
    return {each.lower(): each for each in available_timezones()}


@cache
def zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError, RecursionError):  # Each slash is one more package to import.
        known = _zones()
    wanted = name.lower().replace(" ", "_")
    if wanted in known:
        return ZoneInfo(known[wanted])
    near = [each for each in sorted(known) if each.endswith(f"/{wanted}")] or get_close_matches(wanted, known)
    example = known[near[0]] if near else "Europe/London"
    raise DeskError(f'"{name}" is not a time zone.', f'Use an IANA name such as "{example}".')


def duration(text: str) -> timedelta:
    pattern = " ?".join(rf"(?:(\d{{1,6}}(?:\.\d+)?) ?(?:{words}|{unit}))?" for unit, words in _UNITS.items())
    found = re.fullmatch(pattern, text.strip().lower())
    whole_days, hours, minutes, seconds = (float(part or 0) for part in found.groups()) if found else (0, 0, 0, 0)
    if length := timedelta(days=whole_days, hours=hours, minutes=minutes, seconds=seconds):
        return length
    raise DeskError(f'"{text}" is not a length of time.', 'Write a number and a unit: "90s", "12m", "1h30m".')


def spoken(length: timedelta) -> str:
    """A duration to its two largest units, such as "3h 55m"."""
    minutes, seconds = divmod(round(length.total_seconds()), 60)
    parts = [(minutes // 1440, "d"), (minutes // 60 % 24, "h"), (minutes % 60, "m"), (seconds, "s")]
    while len(parts) > 1 and not parts[0][0]:
        del parts[0]
    return " ".join(f"{number}{unit}" for number, unit in parts[:2] if number) or "0s"


def iso(instant: datetime) -> str:
    return instant.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def local(instant: datetime, where: ZoneInfo) -> str:
    """An instant as the owner would say it."""
    there = instant.astimezone(where)
    return f"{there:%a} {there.day} {there:%b %H:%M}"


def dated(instant: datetime, where: ZoneInfo, now: datetime) -> str:
    """Return an instant as the owner would say it, with its year if that is not the current one."""
    there = instant.astimezone(where)
    if there.year == now.astimezone(where).year:
        return local(instant, where)
    return f"{there:%a} {there.day} {there:%b %Y %H:%M}"


def crons(text: str) -> list[str]:
    """The five-field expressions that a schedule stands for: one, or one for each time of day that it names."""
    words = " ".join(text.lower().replace("\N{EN DASH}", "-").split())
    words = _MACROS.get(words, words)
    if CLOCK.search(words):
        return _crons_of(_clauses(words))
    fields = words.split()
    if len(fields) != 5:
        raise DeskError(f'The schedule "{text}" is neither days and a time nor five cron fields.', days.EXAMPLES)
    # croniter reads an equal-ended range as "*", and "R" or "H" as a value of its own choosing.
    cron = re.sub(r"\b(\w+)-\1\b(/\d+)?", r"\1", " ".join(fields))
    if re.search(r"\b[rh]\b", cron) or not croniter.is_valid(cron, strict=True):
        raise DeskError(f'The schedule "{text}" is not valid cron, or names a date that never comes.', days.EXAMPLES)
    return [cron]


def time_of_day(text: str) -> time:
    """Read a time such as "7:30", "16.00" or "4 pm"."""
    if found := CLOCK.fullmatch(text):
        hour, minute, half = int(found[1] or found[4]), int(found[2] or found[5] or 0), found[3]
        if minute < 60 and half and 1 <= hour <= 12:
            return time(hour % 12 + (12 if half == "p" else 0), minute)
        if minute < 60 and not half and hour < 24:
            return time(hour, minute)
    raise DeskError(f'"{text}" in the schedule is not a time of day.', days.EXAMPLES)


def _clauses(words: str) -> list[days.Clause]:
    parts = [days.pair(days.split(part, CLOCK)) for part in words.split(";") if part.strip()]
    clauses = [clause for part in parts for clause in part]
    has_days = {bool(part[0].day_words) for part in parts}
    if len(has_days) > 1 or not all(clause.times for clause in clauses):
        raise DeskError('Each part between ";" needs its own days and its own time.', days.EXAMPLES)
    return clauses


def _crons_of(clauses: list[days.Clause]) -> list[str]:
    """Return one expression for each time of day, with the days that it belongs to."""
    all_words = [word for clause in clauses for word in clause.day_words]
    all_days = days.cron_field(all_words)
    words_by_time: dict[time, list[str]] = {}
    for clause in clauses:
        for clock in dict.fromkeys(map(time_of_day, clause.times)):
            words_by_time.setdefault(clock, []).extend(clause.day_words or ["daily"])
    expressions = []
    for clock, words in words_by_time.items():
        field = days.cron_field(words)
        # A time that falls on every day named has the field of the whole schedule, which is its key in the ledger.
        if days.numbers(field) == days.numbers(all_days):
            field = all_days
        expressions.append(f"{clock.minute} {clock.hour} * * {field}")
    return expressions


@dataclass(frozen=True)
class Schedule:
    """Clock changes follow Debian cron.

    A fixed time that is skipped runs when the gap ends, and one that is repeated runs once. A schedule with
    `*` in its minute or hour follows the new clock. croniter gets this wrong, so it only sees naive times.
    """

    cron: str
    zone: ZoneInfo

    def __str__(self) -> str:
        return f"{self.cron} {self.zone.key}"

    @property
    def text(self) -> str:
        """The schedule as a job file has it."""
        return self.cron

    @property
    def sets_both_days(self) -> bool:
        return not any(field.startswith(("*", "?")) for field in self.cron.split()[2::2])

    def is_part_of(self, key: str) -> bool:
        """Return whether this is the schedule whose `str` is `key`, on some or all of that one's days."""
        *theirs, zone_name = key.split()
        minute, hour, day, month, weekday = self.cron.split()
        if zone_name != self.zone.key or [minute, hour, month] != [theirs[0], theirs[1], theirs[3]]:
            return False
        their_day, their_weekday = theirs[2], theirs[4]
        if their_day == their_weekday == "*":
            return True
        if not (day == their_day == "*" and _LISTED_DAYS.fullmatch(weekday) and _LISTED_DAYS.fullmatch(their_weekday)):
            return False
        return set(days.numbers(weekday)) <= set(days.numbers(their_weekday))

    def after(self, start: datetime) -> Iterator[datetime]:
        """Every slot later than `start`, in order."""
        # Around a backward change, wall-clock order is not real order: begin early, and hold slots back.
        offset = min(self._offset(start - _LARGEST_CHANGE), self._offset(start + _LARGEST_CHANGE))
        walls = croniter(self.cron, start.astimezone(UTC).replace(tzinfo=None) + offset, implement_cron_bug=True)
        held: set[datetime] = set()
        while True:
            try:
                instants = self._instants(walls.get_next(datetime))
            except CroniterBadDateError:
                yield from sorted(slot for slot in held if slot > start)
                return
            held.update(instants)
            for slot in sorted(slot for slot in held if instants and slot <= instants[0]):
                held.remove(slot)
                if slot > start:
                    start = slot
                    yield slot

    def _offset(self, instant: datetime) -> timedelta:
        return instant.astimezone(self.zone).utcoffset() or timedelta()

    def _instants(self, wall: datetime) -> list[datetime]:
        fixed = not any(field.startswith("*") for field in self.cron.split()[:2])
        while True:
            first, second = (wall.replace(tzinfo=self.zone, fold=fold).astimezone(UTC) for fold in (0, 1))
            if first <= second:
                return [first] if fixed else [first, second]
            if not fixed:
                return []
            wall += timedelta(minutes=1)
