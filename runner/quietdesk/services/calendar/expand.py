"""A program: ICS on standard input, and the events of some days as JSON on standard output."""

import gc
import json
import signal
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime, time, timedelta
from itertools import islice
from typing import Any
from zoneinfo import ZoneInfo

import icalendar
import recurring_ical_events

from quietdesk.base.html_text import html_to_text
from quietdesk.base.text import one_line

SERIES_SECONDS = 1.0
"""Processor time for one event's recurrences. A rule that never matches yields nothing, so no count would stop it."""
MOST_OCCURRENCES = 1000
MOST_RUNAWAYS = 3
MOST_EVENTS = 2000
_MOST_PROBLEMS = 10
_MARGIN = timedelta(days=2)
"""The library does not know the owner's zone, so it is asked for more days than are kept."""


class Runaway(BaseException):
    """Not an Exception, so that no library's handler swallows it."""


def expand(ics: bytes, label: str, zone: ZoneInfo, first: date, last: date) -> dict[str, Any]:
    """`ics` is unfolded. Each event comes paired with its start in seconds, by which calendars are merged."""
    text = b"\n".join(line.rstrip() for line in ics.splitlines()).decode("utf-8-sig", "replace")
    calendars = icalendar.Calendar.from_ical(text.strip(), multiple=True)
    gc.freeze()  # Otherwise a collection over a large calendar is charged to whichever event is being expanded.
    if not calendars:
        raise ValueError("No calendar ends in this file.")
    name = one_line(str(calendars[0].get("X-WR-CALNAME", "")), 60) or label
    opens, closes = _moment(first, zone), _moment(last + timedelta(days=1), zone)
    events, problems, runaways = [], [], 0
    for series in (series for calendar in calendars for series in _series(calendar)):
        title = one_line(str(series.subcomponents[0].get("SUMMARY", "")), 80)
        try:
            with _budget():
                found = _between(series, opens, closes, zone)
            events += [(start, _shown(event, zone) | {"calendar": name}) for start, event in found]
            if found and (unknown := _unknown_zone(series)):
                problems.append(f"{label}: {title!r} is in the unknown time zone {unknown!r}, so its time may be off.")
        except Runaway:
            problems.append(f"{label}: {title!r} repeats too often to list, and is left out.")
            runaways += 1
        except Exception:  # The libraries raise many kinds, and one broken event should not hide the others.
            if not _clearly_outside(series, first, last):
                problems.append(f"{label}: {title!r} has a broken date or rule, and is left out.")
        if runaways >= MOST_RUNAWAYS:
            return {"problems": [f"{label} has several events that repeat too often to list, such as {title!r}."]}
        if len(events) > MOST_EVENTS:
            return {"problems": [f"{label} has more than {MOST_EVENTS} events on those days. Ask for fewer days."]}
    if len(problems) > _MOST_PROBLEMS:
        problems[_MOST_PROBLEMS:] = [f"{label}: {len(problems) - _MOST_PROBLEMS} more events have problems."]
    return {"events": events, "problems": problems}


def _series(calendar: icalendar.Component) -> list[icalendar.Calendar]:
    """A calendar for each event with its moved and cancelled instances."""
    by_uid: dict[object, icalendar.Calendar] = defaultdict(icalendar.Calendar)
    for number, event in enumerate(calendar.walk("VEVENT")):
        series = by_uid[str(event.get("UID", "")) or number]
        series.add_component(event)
        if "X-WR-TIMEZONE" in calendar:
            series["X-WR-TIMEZONE"] = calendar["X-WR-TIMEZONE"]
    return list(by_uid.values())


def _between(series: icalendar.Calendar, opens: datetime, closes: datetime, zone: ZoneInfo) -> list[tuple[float, Any]]:
    kept = []
    for event in _occurrences(series, opens - _MARGIN, closes + _MARGIN):
        start, end = _moment(event["DTSTART"].dt, zone), _moment(event["DTEND"].dt, zone)
        if start < closes and (end > opens or start >= opens):
            kept.append((start.timestamp(), event))
    return kept


def _unknown_zone(series: Any) -> str:
    """icalendar reads a time in a zone that it does not know as having no zone."""
    for start in (event["DTSTART"] for event in series.subcomponents):
        if isinstance(start.dt, datetime) and not start.dt.tzinfo and "TZID" in start.params:
            return one_line(start.params["TZID"], 60)
    return ""


def _occurrences(calendar: icalendar.Calendar, start: datetime, end: datetime) -> list[Any]:
    query = recurring_ical_events.of(calendar)
    found = list(islice((each for series in query.series for each in series.between(start, end)), MOST_OCCURRENCES + 1))
    if len(found) > MOST_OCCURRENCES:
        raise Runaway
    events = (occurrence.as_component(keep_recurrence_attributes=False) for occurrence in found)
    return [event for event in events if str(event.get("STATUS", "")).upper() != "CANCELLED"]


def _clearly_outside(series: Any, first: date, last: date) -> bool:
    """A broken single event of another year is not worth a warning in every reply."""
    try:
        return all(
            not {"RRULE", "RDATE"} & set(event) and not first.year - 1 <= event["DTSTART"].dt.year <= last.year + 1
            for event in series.subcomponents
        )
    except Exception:
        return False


@contextmanager
def _budget() -> Iterator[None]:
    def stop(*_: object) -> None:
        raise Runaway

    signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, SERIES_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def _moment(value: date, zone: ZoneInfo) -> datetime:
    """In UTC, where comparisons hold across a clock change. A day, or a time without a zone, is the owner's."""
    moment = value if isinstance(value, datetime) else datetime.combine(value, time())
    return moment.replace(tzinfo=moment.tzinfo or zone).astimezone(UTC)


def _shown(event: Any, zone: ZoneInfo) -> dict[str, Any]:
    start, end = event["DTSTART"].dt, event["DTEND"].dt
    when: dict[str, Any]
    if isinstance(start, datetime):
        start, end = (_moment(value, zone).astimezone(zone) for value in (start, end))
        when = {"start": start.isoformat(timespec="minutes"), "end": end.isoformat(timespec="minutes")}
    else:
        when = {"start": start.isoformat(), "end": max(start, end - timedelta(days=1)).isoformat(), "all_day": True}
    notes = str(event.get("DESCRIPTION", ""))[:20_000]
    guests = event.get("ATTENDEE", [])
    guests = guests if isinstance(guests, list) else [guests]
    fields = {
        "title": one_line(str(event.get("SUMMARY", "")), 200) or "(no title)",
        "weekday": f"{start:%a}",
        **when,
        "location": one_line(str(event.get("LOCATION", "")), 200),
        "tentative": str(event.get("STATUS", "")).upper() == "TENTATIVE",
        "free": str(event.get("TRANSP", "")).upper() == "TRANSPARENT",
        "organizer": _person(event["ORGANIZER"]) if "ORGANIZER" in event else "",
        "guests": [_person(guest) for guest in guests[:10]],
        "more_guests": len(guests[10:]),
        "notes": one_line(html_to_text(notes) if "</" in notes or "<br" in notes else notes, 500),
    }
    return {name: value for name, value in fields.items() if value}


def _person(address: Any) -> str:
    parameters = getattr(address, "params", {})
    mailbox = str(address).lower().removeprefix("mailto:")
    name, answer = str(parameters.get("CN", mailbox)), str(parameters.get("PARTSTAT", "")).lower()
    who = one_line(mailbox if name.lower() == mailbox else f"{name} <{mailbox}>", 100)
    return f"{who} ({answer})" if answer in ("declined", "tentative") else who


if __name__ == "__main__":
    label, key, *days = sys.argv[1:]
    json.dump(expand(sys.stdin.buffer.read(), label, ZoneInfo(key), *map(date.fromisoformat, days)), sys.stdout)
