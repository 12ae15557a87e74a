"""The events from today to some days ahead."""

import json
from collections.abc import Iterator
from datetime import timedelta

from quietdesk.base.errors import ToolError
from quietdesk.services.sensing.sensor import SensorRequest, SourceRecord


def see(look: SensorRequest) -> Iterator[SourceRecord]:
    today = look.context.now.astimezone(look.context.zone).date()
    last = today + timedelta(days=look.options["calendar"])
    reply = json.loads(look.call("calendar.events", {"start": today.isoformat(), "end": last.isoformat()}))
    if problems := reply.get("problems"):
        raise ToolError(" ".join(problems))
    for event in reply["events"]:
        name = f"{event['start']} {event['title']}"
        yield SourceRecord(name, name, {"location": "", "guests": [], "notes": ""} | event)
