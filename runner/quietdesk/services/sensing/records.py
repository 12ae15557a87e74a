"""Finds the items in a reply whose shape is somebody else's."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from quietdesk.base.errors import ToolError
from quietdesk.base.text import one_line
from quietdesk.desk.sensor_values import DOTTED_PATH
from quietdesk.services.sensing.digest import folded, is_volatile
from quietdesk.services.sensing.sensor import SensorRequest, SourceRecord

_IDS = ("id", "identifier", "uuid", "guid", "gid", "key", "number", "sha", "ts")
_WEAK_IDS = ("slug", "url", "link", "path", "name")
_TITLES = ("title", "subject", "summary", "name", "content", "text", "message")
_BIRTHS = ("createdat", "created", "createdtime", "addedat", "publishedat", "published")
_LISTS = re.compile(r"items|results?|data|nodes|edges|records|entries|values?|issues|tasks|messages|events|hits")
_ABOUT_THE_LIST = re.compile(
    r".*(page|cursor|token|count|total).*|(has|next|prev|start|max).*|limit|offset|size|paging|pagination|links"
    r"|(response)?meta(data)?|ok|success|object|kind|errors?|warnings?|@odata.*"
)
_SPACE = re.compile(r"\s*")


def decoded(text: str) -> Any:
    """JSON, or a list of the JSON objects that follow each other. None for plain text."""
    decoder, text = json.JSONDecoder(), text.strip()
    values, at = [], 0
    try:
        while text.startswith(("{", "["), at):
            value, end = decoder.raw_decode(text, at)
            values.append(value)
            at = gap.end() if (gap := _SPACE.match(text, end)) else end
    except ValueError:
        pass
    if values and at == len(text):
        return values[0] if len(values) == 1 else values
    if re.match(r'(\[\s*)?\{\s*"', text):
        raise ToolError("The reply is JSON that is broken or cut short.")
    if re.match(r"<!doctype html|<html", text, re.IGNORECASE):
        raise ToolError("The reply is a web page, perhaps one about an error or a sign-in.")
    return None


def listed(reply: Any, path: str | None) -> list[Any]:
    """The records at `path`, or else in the evident list. A reply that has no such list is one record."""
    if isinstance(reply, dict) and _id(reply, _IDS) is None:
        said = reply.get("error") or reply.get("errors")
        if said or reply.get("ok") is False or reply.get("success") is False:
            raise ToolError(f"The source answered with an error: {said or reply.get('message') or 'no cause given'}")
    if path is None:
        found = _evident(reply)
        return [reply] if found is None else found
    if (found := pick(reply, path)) is None:
        has = f" Its fields are: {one_line(', '.join(reply))}." if isinstance(reply, dict) else ""
        raise ToolError(f'The reply has nothing at "{path}".{has}')
    return found if isinstance(found, list) else [found]


def has_list(reply: Any, path: str | None) -> bool:
    """Return whether a decoded reply has anything at `path` or, without one, an evident list."""
    return reply is not None and (pick(reply, path) if path else _evident(reply)) is not None


def pick(value: Any, path: str) -> Any:
    if not DOTTED_PATH.fullmatch(path):
        import jmespath

        return jmespath.search(path, value)
    for step in path.split("."):
        if isinstance(value, list) and step.isdecimal():
            value = value[int(step)] if int(step) < len(value) else None
        elif isinstance(value, list) and step == "length":
            value = len(value)
        else:
            value = value.get(step) if isinstance(value, dict) else None
    return value


def things(records: list[Any], look: SensorRequest) -> Iterator[SourceRecord]:
    look.admit(len(records))
    births = [_first(record, _BIRTHS) for record in records]
    if all(isinstance(each, str) for each in births) or all(isinstance(each, int | float) for each in births):
        records = [record for _, record in sorted(zip(births, records, strict=True), key=lambda pair: pair[0])]
    path = look.options.get("id")
    for record in records:
        name = pick(record, path) if path else _id(record, (*_IDS, *_WEAK_IDS))
        if path and name in (None, ""):
            raise ToolError(f'An item has no "{path}". Set "id" to a field that every item has.')
        title = _first(record, _TITLES) if isinstance(record, dict) else record
        yield SourceRecord(None if name is None else str(name), "" if title is None else str(title), record)


def passages(text: str, look: SensorRequest) -> Iterator[SourceRecord]:
    """Plain text, as its paragraphs if it has several, and otherwise as its lines."""
    if "items" in look.options or "id" in look.options:
        raise ToolError('The reply is not JSON, which "items" and "id" need.')
    blocks = re.split(r"\n\s*\n", text.strip())
    blocks = blocks if len(blocks) > 1 else text.splitlines()
    look.admit(len(blocks))
    for block in blocks:
        if kept := lines(block, look):
            yield SourceRecord(None, kept[0], kept, block.strip())


def lines(text: str, look: SensorRequest) -> list[str]:
    """Text has no fields, so `watch` and `ignore` choose its lines by the words in them."""
    watch, ignore = ([word.casefold() for word in look.options.get(key, ())] for key in ("watch", "ignore"))
    return [
        line
        for line in (" ".join(each.split()) for each in text.splitlines())
        if line
        and not any(word in line.casefold() for word in ignore)
        and (not watch or any(word in line.casefold() for word in watch))
    ]


def _evident(reply: Any) -> list[Any] | None:
    if isinstance(reply, list):
        return reply
    if not isinstance(reply, dict) or _id(reply, _IDS) is not None:
        return None
    keys = [key for key in reply if not (_ABOUT_THE_LIST.fullmatch(folded(key)) or is_volatile(key))]
    usual = [key for key in reply if _LISTS.fullmatch(folded(key)) and isinstance(reply[key], list | dict)]
    chosen = usual or keys or [key for key in reply if isinstance(reply[key], list) and key != "errors"]
    return _evident(reply[chosen[0]]) if len(chosen) == 1 else None


def _id(record: Any, names: Sequence[str]) -> str | None:
    found = _first(record, names)
    return None if found is None else str(found)


def _first(record: Any, names: Sequence[str]) -> Any:
    if not isinstance(record, dict):
        return None
    plain = {folded(key): value for key, value in record.items() if type(value) in (str, int, float) and value != ""}
    return next((plain[name] for name in names if name in plain), None)
