"""Calendars, read from their secret ICS addresses."""

import base64
import json
import os
import re
import subprocess
import sys
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from typing import Any
from zoneinfo import ZoneInfo

import httpx

from quietdesk.base.errors import ToolError
from quietdesk.base.http.attempt import Attempt
from quietdesk.base.http.redirects import follow_redirects
from quietdesk.base.http.request import HttpReply, fetch
from quietdesk.model.tools import Arguments, Tool
from quietdesk.services.toolbox import MAX_REPLY, TIMEOUT, calendar_day, compact_json, day_argument, tool

MAX_BYTES = 20_000_000
MOST_DAYS = 366
EVENTS = tool(
    "calendar.events",
    "List the events of all the owner's calendars on the days from `start` to `end`, in order and in the owner's time "
    "zone. Recurring events are expanded and cancelled ones left out. An all-day event's `end` is its last day. If the "
    "reply has `problems`, events may be missing: say so, rather than calling the time free.",
    {"start": calendar_day("The first day"), "end": calendar_day("The last day, which is included")},
    {},
)


class CalendarTools:
    def __init__(self, env: Mapping[str, str], zone: ZoneInfo, timeout: float = TIMEOUT) -> None:
        self._urls = env.get("CALENDAR_URLS", "").split()
        self._authorities = env.get("SSL_CERT_FILE")
        self._zone = zone
        self._timeout = timeout

    def tools(self) -> list[Tool]:
        return [EVENTS]

    def call(self, name: str, arguments: Arguments) -> str:
        if name != EVENTS.name:
            raise ToolError(f"There is no tool named {name}.")
        if not self._urls:
            raise ToolError("No calendar is set up. Set CALENDAR_URLS to ICS addresses, separated by spaces.")
        first = day_argument(arguments, "start")
        last = day_argument(arguments, "end")
        if not (0 <= (last - first).days < MOST_DAYS and first.year >= 1900 and last.year < 3000):
            raise ToolError(f"`end` must be on or after `start`, within {MOST_DAYS} days, in the years 1900 to 2999.")
        with ThreadPoolExecutor(len(self._urls)) as pool:
            calendars = list(pool.map(lambda position: self._read(position, first, last), range(len(self._urls))))
        return self._merged_reply(calendars)

    def target(self, name: str, arguments: Arguments) -> tuple[str, Arguments] | None:
        return None

    def describe(self, name: str, arguments: Arguments) -> str:
        return ""

    def close(self) -> None:
        """No connection outlasts its call."""

    def _merged_reply(self, calendars: list[dict[str, Any]]) -> str:
        """Return the events of all the calendars in order, or raise ToolError if none could be read."""
        problems = [problem for calendar in calendars for problem in calendar["problems"]]
        if not any("events" in calendar for calendar in calendars):
            raise ToolError(" ".join(problems))
        timed_events = [pair for calendar in calendars for pair in calendar.get("events", ())]
        events = [event for _, event in sorted(timed_events, key=lambda pair: pair[0])]
        reply = compact_json({"timezone": self._zone.key, "problems": problems or None, "events": events})
        if len(reply) > MAX_REPLY:
            raise ToolError(f"Those days hold {len(events)} events, too many for one reply. Ask for fewer days.")
        return reply

    def _read(self, position: int, first: date, last: date) -> dict[str, Any]:
        """Return one calendar's "problems" and, if it could be read, its "events"."""
        attempt = Attempt(f"Calendar {position + 1}", self._timeout)
        try:
            return attempt.run(lambda: self._expand(attempt, self._download(attempt, position), first, last))
        except ToolError as error:
            return {"problems": [str(error)]}

    def _download(self, attempt: Attempt, position: int) -> bytes:
        fix = f"Check address {position + 1} of CALENDAR_URLS."
        url = httpx.URL(re.sub(r"(?i)^webcals?://", "https://", self._urls[position]))
        schemes = ("https",) if url.scheme == "https" else ("http", "https")

        def get(url: httpx.URL) -> HttpReply:
            if url.scheme not in schemes or not url.host:
                raise ToolError(f"{attempt.system} does not lead to an https or webcal address. {fix}")
            login = base64.b64encode(f"{url.username}:{url.password}".encode()).decode()
            headers = {"Authorization": f"Basic {login}"} if url.userinfo else {}
            return fetch(attempt, url, limit=MAX_BYTES, authorities=self._authorities, headers=headers)

        _, reply = follow_redirects(url, get)
        if not reply.head.is_success:
            raise ToolError(f"{attempt.system} answered with HTTP {reply.head.status_code}. {fix}")
        if b"BEGIN:VCALENDAR" not in reply.body[:1000].upper():
            raise ToolError(f"{attempt.system} is not an ICS file. {fix} Copy the calendar's address in iCal format.")
        return reply.body

    def _expand(self, attempt: Attempt, ics: bytes, first: date, last: date) -> dict[str, Any]:
        """Run expand.py in a process of its own, which can be stopped, and whose time zones reach no other calendar."""
        request = [attempt.system, self._zone.key, first.isoformat(), last.isoformat()]
        process = subprocess.run(
            [sys.executable, "-P", "-m", f"{__package__}.expand", *request],
            input=self._without_addresses(ics),
            env={"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            capture_output=True,
            timeout=attempt.seconds_left(),
        )
        if process.returncode:
            raise ToolError(f"{attempt.system} is not a valid ICS file, or is cut short.")
        calendar: dict[str, Any] = json.loads(process.stdout)
        return calendar

    def _without_addresses(self, ics: bytes) -> bytes:
        """Return the file unfolded, with the secret addresses hidden. Some feeds give theirs as a name or in events."""
        ics = re.sub(rb"(?:\r?\n|\r)[ \t]", b"", ics)
        for url in self._urls:
            ics = ics.replace(url.split("://", 1)[-1].encode(), b"[hidden]")
        return ics
