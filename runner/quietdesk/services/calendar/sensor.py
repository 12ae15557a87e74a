"""The sensor for the events from today to some days ahead."""

import json
from collections.abc import Iterator
from datetime import timedelta

from quietdesk.base.errors import ToolError
from quietdesk.services.sensing.sensor import SensorRequest, SourceRecord


def see(request: SensorRequest) -> Iterator[SourceRecord]:
    today = request.context.now.astimezone(request.context.zone).date()
    last = today + timedelta(days=request.options["calendar"])
    reply = json.loads(request.call("calendar.events", {"start": today.isoformat(), "end": last.isoformat()}))
    if problems := reply.get("problems"):
        raise ToolError(" ".join(problems))
    for event in reply["events"]:
        name = f"{event['start']} {event['title']}"
        yield SourceRecord(name, name, {"location": "", "guests": [], "notes": ""} | event)
