"""A program: ICS on standard input, and the events of some days as JSON on standard output."""

import gc
import json
import signal
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime, time, timedelta
from itertools import chain, islice
from typing import Any
from zoneinfo import ZoneInfo

import icalendar
import recurring_ical_events

from quietdesk.base.html_text import html_to_text
from quietdesk.base.text import one_line

SERIES_SECONDS = 1.0
"""Processor time for one event's recurrences. A rule that never matches yields nothing, so no count would stop it."""
MOST_OCCURRENCES = 1000
_MOST_TOO_FREQUENT = 3
MOST_EVENTS = 2000
_MOST_PROBLEMS = 10
_MARGIN = timedelta(days=2)
"""The library does not know the owner's zone, so it is asked for more days than are kept."""


class RepeatsTooOften(BaseException):
    """An event takes too long to expand. This is not an Exception, so that no library's handler swallows it."""


def expand(ics: bytes, label: str, zone: ZoneInfo, first: date, last: date) -> dict[str, Any]:
    """Return the "events" and the "problems" of an unfolded ICS file, for the days from `first` to `last`.

    Each event comes paired with its start in seconds, by which calendars are merged.
    """
    calendars = _parse(ics)
    name = one_line(str(calendars[0].get("X-WR-CALNAME", "")), 60) or label
    opens = _in_utc(first, zone)
    closes = _in_utc(last + timedelta(days=1), zone)
    events = []
    problems = []
    too_frequent = 0
    for series in chain.from_iterable(map(_series, calendars)):
        title = one_line(str(series.subcomponents[0].get("SUMMARY", "")), 80)
        try:
            with _processor_time_limit():
                occurrences = _between(series, opens, closes, zone)
            events += [(start, _event_fields(event, zone) | {"calendar": name}) for start, event in occurrences]
            if occurrences and (unknown := _unknown_zone(series)):
                problems.append(f"{label}: {title!r} is in the unknown time zone {unknown!r}, so its time may be off.")
        except RepeatsTooOften:
            problems.append(f"{label}: {title!r} repeats too often to list, and is left out.")
            too_frequent += 1
        except Exception:  # The libraries raise many kinds, and one broken event should not hide the others.
            if not _clearly_outside(series, first, last):
                problems.append(f"{label}: {title!r} has a broken date or rule, and is left out.")
        if too_frequent >= _MOST_TOO_FREQUENT:
            return {"problems": [f"{label} has several events that repeat too often to list, such as {title!r}."]}
        if len(events) > MOST_EVENTS:
            return {"problems": [f"{label} has more than {MOST_EVENTS} events on those days. Ask for fewer days."]}
    return {"events": events, "problems": _abridged(problems, label)}


def _parse(ics: bytes) -> list[icalendar.Component]:
    text = b"\n".join(line.rstrip() for line in ics.splitlines()).decode("utf-8-sig", "replace")
    calendars = icalendar.Calendar.from_ical(text.strip(), multiple=True)
    gc.freeze()  # Otherwise a collection over a large calendar is charged to whichever event is being expanded.
    if not calendars:
        raise ValueError("No calendar ends in this file.")
    return list(calendars)


def _abridged(problems: list[str], label: str) -> list[str]:
    if len(problems) <= _MOST_PROBLEMS:
        return problems
    return [*problems[:_MOST_PROBLEMS], f"{label}: {len(problems) - _MOST_PROBLEMS} more events have problems."]


def _series(calendar: icalendar.Component) -> list[icalendar.Calendar]:
    """Return a calendar for each event, with its moved and cancelled instances."""
    by_uid: dict[object, icalendar.Calendar] = defaultdict(icalendar.Calendar)
    for number, event in enumerate(calendar.walk("VEVENT")):
        series = by_uid[str(event.get("UID", "")) or number]
        series.add_component(event)
        if "X-WR-TIMEZONE" in calendar:
            series["X-WR-TIMEZONE"] = calendar["X-WR-TIMEZONE"]
    return list(by_uid.values())


def _between(series: icalendar.Calendar, opens: datetime, closes: datetime, zone: ZoneInfo) -> list[tuple[float, Any]]:
    """Return the occurrences that touch a period, each after its start in seconds."""
    kept = []
    for event in _occurrences(series, opens - _MARGIN, closes + _MARGIN):
        start = _in_utc(event["DTSTART"].dt, zone)
        end = _in_utc(event["DTEND"].dt, zone)
        if start < closes and (end > opens or start >= opens):
            kept.append((start.timestamp(), event))
    return kept


def _unknown_zone(series: Any) -> str:
    """Return the name of a zone that icalendar does not know, or "". It reads a time there as having no zone."""
    for event in series.subcomponents:
        start = event["DTSTART"]
        if isinstance(start.dt, datetime) and not start.dt.tzinfo and "TZID" in start.params:
            return one_line(start.params["TZID"], 60)
    return ""


def _occurrences(calendar: icalendar.Calendar, start: datetime, end: datetime) -> list[Any]:
    query = recurring_ical_events.of(calendar)
    unbounded = chain.from_iterable(series.between(start, end) for series in query.series)
    occurrences = list(islice(unbounded, MOST_OCCURRENCES + 1))
    if len(occurrences) > MOST_OCCURRENCES:
        raise RepeatsTooOften
    events = (occurrence.as_component(keep_recurrence_attributes=False) for occurrence in occurrences)
    return [event for event in events if str(event.get("STATUS", "")).upper() != "CANCELLED"]


def _clearly_outside(series: Any, first: date, last: date) -> bool:
    """Return whether this is a single event of another year. If it is broken, that is not worth a warning."""
    try:
        return all(
            not {"RRULE", "RDATE"} & set(event) and not first.year - 1 <= event["DTSTART"].dt.year <= last.year + 1
            for event in series.subcomponents
        )
    except Exception:
        return False


@contextmanager
def _processor_time_limit() -> Iterator[None]:
    """Raise RepeatsTooOften within the block once it has used SERIES_SECONDS."""

    def stop(*_: object) -> None:
        raise RepeatsTooOften

    signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, SERIES_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def _in_utc(value: date, zone: ZoneInfo) -> datetime:
    """Return a time in UTC, where comparisons hold across a clock change. A day or a bare time is in `zone`."""
    moment = value if isinstance(value, datetime) else datetime.combine(value, time())
    return moment.replace(tzinfo=moment.tzinfo or zone).astimezone(UTC)


def _event_fields(event: Any, zone: ZoneInfo) -> dict[str, Any]:
    """Return what calendar.events shows of an occurrence."""
    guests = event.get("ATTENDEE", [])
    if not isinstance(guests, list):
        guests = [guests]
    fields = {
        "title": one_line(str(event.get("SUMMARY", "")), 200) or "(no title)",
        **_time_fields(event["DTSTART"].dt, event["DTEND"].dt, zone),
        "location": one_line(str(event.get("LOCATION", "")), 200),
        "tentative": str(event.get("STATUS", "")).upper() == "TENTATIVE",
        "free": str(event.get("TRANSP", "")).upper() == "TRANSPARENT",
        "organizer": _person(event["ORGANIZER"]) if "ORGANIZER" in event else "",
        "guests": [_person(guest) for guest in guests[:10]],
        "more_guests": len(guests[10:]),
        "notes": _notes(event),
    }
    return {name: value for name, value in fields.items() if value}


def _time_fields(start: date, end: date, zone: ZoneInfo) -> dict[str, Any]:
    if not isinstance(start, datetime):
        last_day = max(start, end - timedelta(days=1))
        return {"weekday": f"{start:%a}", "start": start.isoformat(), "end": last_day.isoformat(), "all_day": True}
    local_start = _in_utc(start, zone).astimezone(zone)
    local_end = _in_utc(end, zone).astimezone(zone)
    return {
        "weekday": f"{local_start:%a}",
        "start": local_start.isoformat(timespec="minutes"),
        "end": local_end.isoformat(timespec="minutes"),
    }


def _notes(event: Any) -> str:
    notes = str(event.get("DESCRIPTION", ""))[:20_000]
    if "</" in notes or "<br" in notes:
        notes = html_to_text(notes)
    return one_line(notes, 500)


def _person(address: Any) -> str:
    """Return a guest or an organiser as "Name <address>", and their answer if it is not a yes."""
    parameters = getattr(address, "params", {})
    mailbox = str(address).lower().removeprefix("mailto:")
    name = str(parameters.get("CN", mailbox))
    who = one_line(mailbox if name.lower() == mailbox else f"{name} <{mailbox}>", 100)
    answer = str(parameters.get("PARTSTAT", "")).lower()
    if answer in ("declined", "tentative"):
        return f"{who} ({answer})"
    return who


if __name__ == "__main__":
    label, zone_name, first_day, last_day = sys.argv[1:]
    period = date.fromisoformat(first_day), date.fromisoformat(last_day)
    json.dump(expand(sys.stdin.buffer.read(), label, ZoneInfo(zone_name), *period), sys.stdout)
