"""calendar.events against feeds on loopback."""

import json
import time
from zoneinfo import ZoneInfo

import pytest

from quietdesk.base.errors import ToolError
from quietdesk.services.calendar.tools import CalendarTools
from rig.certificate import Certificate
from rig.listener import BAD_SITES, Site, dead_port, http

SECRET = "private-8f3a"


def feed(*events, head=""):
    """Each event is its lines, separated by ` | `."""
    body = "".join(f"BEGIN:VEVENT | {event} | END:VEVENT | " for event in events)
    return f"BEGIN:VCALENDAR | VERSION:2.0 | {head}{body}END:VCALENDAR | ".replace(" | ", "\r\n")


LUNCH = "UID:lunch | SUMMARY:Lunch | DTSTART:20260324T110000Z | DTEND:20260324T120000Z"


@pytest.fixture
def site():
    with Site() as site:
        yield site


def read(site, *pages, start="2026-03-23", end="2026-03-31", timeout=20):
    for number, page in enumerate(pages):
        site.pages[f"/{SECRET}/{number}"] = http(page, "text/calendar") if isinstance(page, str) else page
    return events("\n ".join(f"{site.url}/{SECRET}/{n}" for n in range(len(pages))), start, end, timeout)


def events(urls, start="2026-03-23", end="2026-03-31", timeout=20, **env):
    tools = CalendarTools({"CALENDAR_URLS": urls} | env, ZoneInfo("Europe/Berlin"), timeout)
    reply = tools.call("calendar.events", {"start": start, "end": end})
    assert SECRET not in reply
    return json.loads(reply)


def times(reply):
    return [(event["title"], event["start"], event["end"]) for event in reply["events"]]


def test_a_series_with_its_exceptions_across_a_clock_change(site):
    berlin = "TZID=Europe/Berlin:202603"
    reply = read(
        site,
        feed(
            f"UID:s | SUMMARY:Standup | DTSTART;{berlin}02T090000 | DURATION:PT15M"
            f" | RRULE:FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR | EXDATE;{berlin}24T090000",
            f"UID:s | SUMMARY:Moved | RECURRENCE-ID;{berlin}25T090000 | DTSTART;{berlin}25T140000 | DURATION:PT1H",
            f"UID:s | STATUS:CANCELLED | RECURRENCE-ID;{berlin}26T090000 | DTSTART;{berlin}26T090000",
            f"UID:s | SUMMARY:Moved away | RECURRENCE-ID;{berlin}27T090000 | DTSTART:20260415T090000Z",
            f"UID:s | SUMMARY:Moved in | RECURRENCE-ID;{berlin}03T090000 | DTSTART;{berlin}28T100000",
            "UID:n | SUMMARY:New York | DTSTART;TZID=America/New_York:20260105T120000 | RRULE:FREQ=WEEKLY",
            "UID:night | SUMMARY:Night | DTSTART:20260329T003000Z | DTEND:20260329T013000Z",
        ),
        end="2026-03-30",
    )
    assert times(reply) == [
        ("Standup", "2026-03-23T09:00+01:00", "2026-03-23T09:15+01:00"),
        ("New York", "2026-03-23T17:00+01:00", "2026-03-23T17:00+01:00"),
        ("Moved", "2026-03-25T14:00+01:00", "2026-03-25T15:00+01:00"),
        ("Moved in", "2026-03-28T10:00+01:00", "2026-03-28T10:00+01:00"),
        ("Night", "2026-03-29T01:30+01:00", "2026-03-29T03:30+02:00"),
        ("Standup", "2026-03-30T09:00+02:00", "2026-03-30T09:15+02:00"),
        ("New York", "2026-03-30T18:00+02:00", "2026-03-30T18:00+02:00"),
    ]
    assert "problems" not in reply


def test_days_begin_and_end_in_the_owners_zone(site):
    calendar = feed(
        "SUMMARY:Yesterday | DTSTART;VALUE=DATE:20260323 | DTEND;VALUE=DATE:20260324",
        "SUMMARY:Trip | DTSTART;VALUE=DATE:20260322 | DTEND;VALUE=DATE:20260326",
        "SUMMARY:Birthday | DTSTART;VALUE=DATE:19600324 | RRULE:FREQ=YEARLY",
        "SUMMARY:Early | DTSTART:20260323T233000Z",
        "SUMMARY:Tomorrow | DTSTART:20260324T230000Z",
        "SUMMARY:Floating | DTSTART:20260324T233000",
        "SUMMARY:Outlook | DTSTART;TZID=Pacific Standard Time:20260324T090000",
    )
    reply = read(site, calendar, start="2026-03-24", end="2026-03-24")
    assert [event[:2] for event in times(reply)] == [
        ("Trip", "2026-03-22"),
        ("Birthday", "2026-03-24"),
        ("Early", "2026-03-24T00:30+01:00"),
        ("Outlook", "2026-03-24T17:00+01:00"),
        ("Floating", "2026-03-24T23:30+01:00"),
    ]
    assert [(event["end"], event["all_day"]) for event in reply["events"][:2]] == [
        ("2026-03-25", True),
        ("2026-03-24", True),
    ]


def test_calendars_are_merged_and_keep_their_own_zones(site):
    def zoned(name, offset):
        zone = (
            f"X-WR-CALNAME:{name} | BEGIN:VTIMEZONE | TZID:Custom | BEGIN:STANDARD | DTSTART:19700101T000000"
            f" | TZOFFSETFROM:{offset} | TZOFFSETTO:{offset} | END:STANDARD | END:VTIMEZONE | "
        )
        return feed("UID:same | SUMMARY:Call | DTSTART;TZID=Custom:20260324T120000", head=zone)

    reply = read(site, zoned("West", "-0300"), zoned("East", "+0300"))
    assert [(e["calendar"], e["start"][11:16]) for e in reply["events"]] == [("East", "10:00"), ("West", "16:00")]


def test_any_line_end_will_do(site):
    reply = read(site, *(feed(LUNCH).replace("Lunch", "Lun\r\n ch").replace("\r\n", end) for end in ("\n", "\r")))
    assert [event["title"] for event in reply["events"]] == ["Lunch", "Lunch"]


def test_an_events_details_over_webcal_without_the_address(tmp_path):
    certificate = Certificate(tmp_path)
    with Site(certificate) as site, Site() as plain:
        url = f"webcal://127.0.0.1:{site.port}/{SECRET}"
        details = (
            f"LOCATION:Café\\, upstairs | STATUS:TENTATIVE | DESCRIPTION:<b>From</b> {url[:-4]}\r\n {url[-4:]}"
            " | ORGANIZER;CN=Ana:mailto:ana@example.org | ATTENDEE;PARTSTAT=DECLINED:mailto:bo@example.org"
        )
        site.pages = {
            f"/{SECRET}": http("", status=302, Location="/feed"),
            "/feed": http("\ufeff" + feed(f"{LUNCH} | {details}")),
            "/down": http("", status=302, Location=plain.url),
        }
        reply = events(f"{url} https://me:pw@127.0.0.1:{site.port}/down", SSL_CERT_FILE=str(certificate.path))
    assert reply["events"] == [
        {
            "title": "Lunch",
            "weekday": "Tue",
            "start": "2026-03-24T12:00+01:00",
            "end": "2026-03-24T13:00+01:00",
            "location": "Café, upstairs",
            "tentative": True,
            "organizer": "Ana <ana@example.org>",
            "guests": ["bo@example.org (declined)"],
            "notes": "From webcal://[hidden]",
            "calendar": "Calendar 1",
        }
    ]
    assert reply["problems"][0].startswith("Calendar 2 does not lead to an https") and plain.requests == []
    assert [request.split()[1] for request in site.requests if "Basic bWU6cHc=" in request] == ["/down"]


def test_a_bad_calendar_is_named_by_position_and_spoils_only_itself(site):
    bad = [
        (http(SECRET, status=404), "HTTP 404"),
        ("<html>Sign in</html>", "not an ICS file"),
        (feed(LUNCH)[:-30], "cut short"),
        BAD_SITES["never ends"],
        BAD_SITES["stops short"],
    ]
    reply = read(site, feed(LUNCH), *(page for page, _ in bad))
    assert [event["title"] for event in reply["events"]] == ["Lunch"]
    for position, (problem, (_, cause)) in enumerate(zip(reply["problems"], bad, strict=True), 2):
        assert problem.startswith(f"Calendar {position} ") and cause in problem


def test_slow_and_dead_calendars_share_one_timeout(site):
    site.pages["/slow"] = BAD_SITES["drips headers"][0]
    started = time.monotonic()
    with dead_port() as port, pytest.raises(ToolError) as caught:
        events(f"{site.url}/slow?{SECRET} " * 8 + f"http://127.0.0.1:{port}/{SECRET} {SECRET}", timeout=0.4)
    assert time.monotonic() - started < 2.5 and SECRET not in str(caught.value)
    assert str(caught.value).count("within 0.4 seconds") == 8
    assert "Calendar 9 could not be reached. Calendar 10 does not lead" in str(caught.value)


def test_runaway_and_broken_events_are_named_and_the_rest_is_kept(site):
    calendar = feed(
        "SUMMARY:Often | DTSTART:20260323T000000Z | RRULE:FREQ=MINUTELY",
        "SUMMARY:Never | DTSTART:20260323T000000Z | RRULE:FREQ=SECONDLY;BYSETPOS=2",
        "SUMMARY:Bad rule | DTSTART:20260323T000000Z | RRULE:FREQ=SOMETIMES",
        "SUMMARY:Bad date | DTSTART:soon",
        "SUMMARY:Elsewhere | DTSTART;TZID=Nowhere:20260323T090000",
        LUNCH,
    )
    reply = read(site, calendar)
    assert [event["title"] for event in reply["events"]] == ["Elsewhere", "Lunch"]
    causes = ["'Often' repeats", "'Never' repeats", "'Bad rule' has", "'Bad date' has", "unknown time zone 'Nowhere'"]
    assert all(cause in problem for cause, problem in zip(causes, reply["problems"], strict=True))


def test_too_many_events_ask_for_fewer_days(site):
    with pytest.raises(ToolError, match="fewer days"):
        read(site, feed(f"{LUNCH} | RRULE:FREQ=DAILY | DESCRIPTION:{'long ' * 99}"), end="2027-03-01")


@pytest.mark.parametrize(
    ("start", "end"),
    [("2026-02-30", "2026-03-01"), ("2026-03-02", "2026-03-01"), ("2026-01-01", "2028-01-01"), ("9999-12-31",) * 2],
)
def test_impossible_days_are_refused_before_any_request(site, start, end):
    with pytest.raises(ToolError, match="`start`"):
        read(site, feed(LUNCH), start=start, end=end)
    assert site.requests == []


def test_no_calendar_names_the_setting():
    with pytest.raises(ToolError, match="Set CALENDAR_URLS"):
        events(" ")
