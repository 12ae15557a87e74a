"""From what a source gives to items: redacted, digested, cut to size, and each with an id of its own."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable
from typing import Any

from quietdesk.base.errors import ToolError
from quietdesk.base.text import clip, one_line, printable
from quietdesk.model.sensors import MAX_TEXT, Item
from quietdesk.services.sensing.digest import digest, folded
from quietdesk.services.sensing.sensor import SensorRequest, SourceRecord

_LONGEST_ID = 180


def itemised(things: Iterable[SourceRecord], look: SensorRequest) -> list[Item]:
    redact = look.context.secrets.redact
    ignore = set(map(folded, look.options.get("ignore", ())))
    watch = [folded(name).split(".") for name in look.options.get("watch", ())]
    items: dict[tuple[str, str], Item] = {}
    matched = not watch

    def id_and_digest(thing: SourceRecord) -> tuple[str, str]:
        name = digest(thing.fields, ignore) if thing.id is None else _id(redact(thing.id))
        return name, digest(_watched(thing.fields, watch), ignore)

    for thing in things:
        look.left()
        matched = matched or bool(_watched(thing.fields, watch))
        name, mark = id_and_digest(thing)
        former = dict(id_and_digest(old) for old in thing.former if (old.id, old.fields) != (thing.id, thing.fields))
        text = clip(printable(redact(_shown(thing.fields) if thing.text is None else thing.text)), MAX_TEXT)
        # An item can come twice when its source changes between two pages.
        title = one_line(redact(thing.title), 200) or name
        items[name, mark] = Item(id=name, digest=mark, title=title, text=text, former=former)
        look.admit(len(items))
    if items and not matched:
        raise ToolError('No item has any of the fields in "watch", so no change would be noticed. Check the spelling.')
    uses = Counter(name for name, _ in items)
    return [
        item if uses[item.id] == 1 else item.model_copy(update={"id": f"{item.id}~{item.digest}"})
        for item in items.values()
    ]


def _watched(fields: Any, watch: list[list[str]]) -> Any:
    if not (watch and isinstance(fields, dict)):
        return fields
    # Under its position, a field counts even if its name is a volatile one.
    return {str(at): found for at, steps in enumerate(watch) if (found := _reach(fields, steps))}


def _reach(value: Any, steps: list[str]) -> list[Any]:
    if not steps:
        return [value]
    if isinstance(value, list):
        return [found for each in value for found in _reach(each, steps)]
    if isinstance(value, dict):
        return [found for key, each in value.items() if folded(key) == steps[0] for found in _reach(each, steps[1:])]
    return []


def _id(name: str) -> str:
    if len(name) <= _LONGEST_ID and name.isprintable():
        return name
    return f"{one_line(name, _LONGEST_ID - 17)}~{hashlib.sha256(ascii(name).encode()).hexdigest()[:16]}"


def _shown(fields: Any) -> str:
    """A field a line, the long ones last, so that a cut takes only from those."""
    if not isinstance(fields, dict):
        return _text(fields)
    lines = [f"{key}: {_text(value)}" for key, value in fields.items() if value not in (None, "", [], {})]
    return "\n".join(sorted(lines, key=lambda line: max(len(line), 200)))


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
