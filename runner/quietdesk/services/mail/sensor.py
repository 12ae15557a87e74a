"""The sensor for the messages that a search finds."""

import json
from dataclasses import replace
from typing import Any

from quietdesk.services.sensing.sensor import SensorRequest, SourceRecord
from quietdesk.services.toolbox import ToolReply

_PAGE_SIZE = 75
"""Few enough to fit one reply, however long their headers are."""


def see(request: SensorRequest) -> list[SourceRecord]:
    messages: dict[str, Any] = {}
    former: dict[str, Any] = {}
    page = 1
    while page:
        arguments = request.options["mail"] | {"limit": _PAGE_SIZE, "page": page}
        text = ToolReply.wrap(request.call("mail.search", arguments))
        reply = json.loads(text)
        request.check_item_count(reply["total"])
        messages |= {message["id"]: message for message in reply["messages"]}
        former |= {message["id"]: message for message in json.loads(text.former)["messages"]}
        page = reply.get("next_page")
    return [replace(_record(messages[mail_id]), former=[_record(former[mail_id])]) for mail_id in reversed(messages)]


def _record(message: dict[str, Any]) -> SourceRecord:
    fields = {key: value for key, value in message.items() if key != "starred"}
    fields.setdefault("labels", [])
    return SourceRecord(message["id"], f"{message['from']}: {message['subject'] or '(no subject)'}", fields)
