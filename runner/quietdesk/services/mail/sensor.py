"""The messages that a search finds."""

import json
from dataclasses import replace
from typing import Any

from quietdesk.services.sensing.sensor import SensorRequest, SourceRecord
from quietdesk.services.toolbox import ToolReply

_PAGE = 75
"""Few enough to fit one reply, however long their headers are."""


def see(look: SensorRequest) -> list[SourceRecord]:
    messages: dict[str, Any] = {}
    former: dict[str, Any] = {}
    page = 1
    while page:
        text = ToolReply.of(look.call("mail.search", look.options["mail"] | {"limit": _PAGE, "page": page}))
        reply = json.loads(text)
        look.admit(reply["total"])
        messages |= {message["id"]: message for message in reply["messages"]}
        former |= {message["id"]: message for message in json.loads(text.former)["messages"]}
        page = reply.get("next_page")
    return [replace(_thing(messages[name]), former=[_thing(former[name])]) for name in reversed(messages)]


def _thing(message: dict[str, Any]) -> SourceRecord:
    fields = {key: value for key, value in message.items() if key != "starred"} | {"labels": message.get("labels", [])}
    return SourceRecord(message["id"], f"{message['from']}: {message['subject'] or '(no subject)'}", fields)
