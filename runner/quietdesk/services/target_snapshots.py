"""Remembering how an action's target looked, so that a change before the action is performed can be noticed."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from quietdesk.model.action import TargetSnapshot, texts
from quietdesk.model.tools import Arguments
from quietdesk.services.toolbox import ToolReply

_ID_FIELD = re.compile(r"(?i:(^|_)(id|identifier|key|number))$|[a-z]I[dD]$|^(issue|task|ticket|args)$")


@dataclass(frozen=True)
class ToolReading:
    tool: str
    arguments: Arguments
    reply: str

    def witness(self, about: str = "") -> TargetSnapshot:
        return TargetSnapshot(tool=self.tool, arguments=self.arguments, about=about, digest=digest(self.reply, about))


def among(readings: Sequence[ToolReading], tool: str, arguments: Arguments) -> TargetSnapshot | None:
    """Where a system cannot name a write's target: the run's latest read that showed one of the write's ids."""
    system = tool.split(".")[:2]
    ids = [text for key, value in arguments.items() if _ID_FIELD.search(key) for text in texts(value)]
    ids += [each.partition(":")[2] for each in ids if each.startswith("id:")]
    for about in (each for each in ids if re.fullmatch(r"\w[\w.:#/-]{0,199}", each) and re.search(r"\d", each)):
        for reading in reversed(readings):
            if reading.tool.split(".")[:2] == system and _part(reading.reply, about):
                return reading.witness(about)
    return None


def digest(reply: str, about: str) -> str:
    return hashlib.sha256((_part(reply, about) if about else reply).encode(errors="replace")).hexdigest()[:32]


def is_unchanged(seen: TargetSnapshot, reply: str) -> bool:
    """Return whether a new reply shows the target as `seen` recorded it, in this release or in an earlier one."""
    return seen.digest in (digest(reply, seen.about), digest(ToolReply.of(reply).former, seen.about))


def _part(reply: str, about: str) -> str:
    """What the reply says of one thing: the objects with that id or, in plain text, the lines that name it."""
    if isinstance(reply, ToolReply) and reply.records:
        return _part(reply.former, about) + _part(reply.records, about)
    try:
        found = [json.dumps(each, sort_keys=True) for each in _objects(json.loads(reply), about)]
    except (ValueError, RecursionError):
        found = [line for line in reply.split("\n") if re.search(rf"(?<![\w-]){re.escape(about)}(?![\w-])", line)]
    return "\n".join(sorted(found))


def _objects(value: object, about: str) -> Iterator[object]:
    if isinstance(value, dict) and any(_ID_FIELD.search(key) and str(each) == about for key, each in value.items()):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _objects(each, about)
