from datetime import UTC, datetime, timedelta
from itertools import takewhile

import pytest
from croniter import croniter

from quietdesk.base import schedule
from quietdesk.base.errors import DeskError
from quietdesk.base.schedule import Schedule

MINUTE = timedelta(minutes=1)
CHANGES = {
    "Europe/London": ["2027-03-28", "2027-10-31"],
    "America/New_York": ["2027-03-14", "2027-11-07"],
    "Australia/Lord_Howe": ["2027-04-04", "2027-10-03"],
    "America/Santiago": ["2027-04-04", "2027-09-05"],
}
TIMES = ["0 8", "0 0", "0 1", "30 1", "45 1", "30 2", "0 2", "0 23", "30 23", "0 0-23", "0,30 1-3", "*/20 1", "*/20 2"]
TIMES += ["0 */2", "0 */6", "30 *", "*/15 *"]


def debian(cron, zone, start, end):
    """The daemon's own loop, a minute at a time."""
    minutes, hours = croniter.expand(cron)[0][:2]
    wild = any(field.startswith("*") for field in cron.split()[:2])

    def matches(wall):
        return (minutes == ["*"] or wall.minute in minutes) and (hours == ["*"] or wall.hour in hours)

    now, reached = start, start.astimezone(zone).replace(tzinfo=None)
    while (now := now + MINUTE) <= end:
        wall = now.astimezone(zone).replace(tzinfo=None)
        unseen = [reached + MINUTE * step for step in range(1, (wall - reached) // MINUTE + 1)]
        if any(map(matches, [wall] if wild else unseen)):
            yield now
        reached = max(reached, wall)


@pytest.mark.parametrize(("name", "day"), [(name, day) for name, days in CHANGES.items() for day in days])
def test_clock_changes_follow_debian_cron_from_any_starting_point(name, day):
    zone, change = schedule.zone(name), datetime.fromisoformat(day).replace(tzinfo=UTC)
    start, end = change - timedelta(hours=30), change + timedelta(hours=60)
    for time in TIMES:
        when = Schedule(f"{time} * * *", zone)
        expected = list(debian(when.cron, zone, start, end))
        assert list(takewhile(lambda slot: slot <= end, when.after(start))) == expected, time
        for after in (change + timedelta(minutes=step) for step in range(-660, 480, 37)):
            assert next(when.after(after)) == next(slot for slot in expected if slot > after), (time, after)


@pytest.mark.parametrize(
    ("text", "crons"),
    [
        ("daily 08:00", ["0 8 * * *"]),
        ("8:00", ["0 8 * * *"]),
        ("Every day at 6.30 pm", ["30 18 * * *"]),
        ("Weekdays 7:30", ["30 7 * * 1-5"]),
        ("weekends 12am", ["0 0 * * 0,6"]),
        ("Mon, Thurs 12 p.m.", ["0 12 * * 1,4"]),
        ("Tuesdays and tues 9am", ["0 9 * * 2,2"]),
        ("fri \N{EN DASH} mon 09:15 and 17:00", ["15 9 * * 5,6,0,1", "0 17 * * 5,6,0,1"]),
        ("@daily", ["0 0 * * *"]),
        ("5-5  9-9 * * MON-MON", ["5 9 * * mon"]),
        ("0 9 * * 1-15", None),
        ("0 9 1-11 * *", ["0 9 1-11 * *"]),
        ("0 0 9 * * *", None),
        ("0 9 30 2 *", None),
        ("R 9 * * *", None),
        ("*/0 * * * *", None),
        ("@reboot", None),
        ("daily", None),
        ("daily 24:00", None),
        ("daily 13pm", None),
        ("monthly 08:00", None),
        ("every other monday 08:00", None),
        ("daily 08:00 London", None),
    ],
)
def test_schedules_as_people_write_them(text, crons):
    if crons:
        assert schedule.crons(text) == crons
    else:
        with pytest.raises(DeskError, match="five cron fields"):
            schedule.crons(text)


def test_a_starred_day_of_month_narrows_the_day_of_week_as_in_debian():
    slots = Schedule("0 9 */2 * 1", schedule.zone("UTC")).after(datetime(2027, 1, 1, tzinfo=UTC))
    assert [next(slots).day for _ in range(3)] == [11, 25, 1]


@pytest.mark.parametrize(
    ("text", "seconds"), [("12m", 720), ("1h30m", 5400), ("2 Hours", 7200), ("1.5h", 5400), ("2d", 172800)]
)
def test_durations(text, seconds):
    assert schedule.duration(text).total_seconds() == seconds


@pytest.mark.parametrize("text", ["12", "", "0m", "-5m", "soon", "9" * 20 + "d"])
def test_a_duration_needs_a_unit_and_a_length(text):
    with pytest.raises(DeskError, match="a number and a unit"):
        schedule.duration(text)


def test_zones_forgive_case_and_suggest_a_name():
    assert schedule.zone("america/new york").key == "America/New_York"
    with pytest.raises(DeskError, match="Asia/Kolkata"):
        schedule.zone("Kolkata")
    with pytest.raises(DeskError, match="not a time zone"):
        schedule.zone("../../etc/passwd")
