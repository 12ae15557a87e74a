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
_CREATION_TIMES = ("createdat", "created", "createdtime", "addedat", "publishedat", "published")
_LISTS = re.compile(r"items|results?|data|nodes|edges|records|entries|values?|issues|tasks|messages|events|hits")
_ABOUT_THE_LIST = re.compile(
    r".*(page|cursor|token|count|total).*|(has|next|prev|start|max).*|limit|offset|size|paging|pagination|links"
    r"|(response)?meta(data)?|ok|success|object|kind|errors?|warnings?|@odata.*"
)
_NOT_SPACE = re.compile(r"\S")


def decode_json(text: str) -> Any:
    """Return a reply's JSON, as a list if several values follow each other, or None for plain text."""
    text = text.strip()
    values = _json_values(text)
    if len(values) == 1:
        return values[0]
    if values:
        return values
    if re.match(r'(\[\s*)?\{\s*"', text):
        raise ToolError("The reply is JSON that is broken or cut short.")
    if re.match(r"<!doctype html|<html", text, re.IGNORECASE):
        raise ToolError("The reply is a web page, perhaps one about an error or a sign-in.")
    return None


def _json_values(text: str) -> list[Any]:
    """Return the objects and lists that a text consists of, or none if it holds anything else."""
    decoder = json.JSONDecoder()
    values = []
    position = 0
    while start := _NOT_SPACE.search(text, position):
        if start[0] not in "{[":
            return []
        try:
            value, position = decoder.raw_decode(text, start.start())
        except ValueError:
            return []
        values.append(value)
    return values


def find_records(reply: Any, path: str | None) -> list[Any]:
    """Return the records at `path`, or else in the evident list. A reply that has no such list is one record."""
    _raise_if_error(reply)
    if path is None:
        records = _evident_list(reply)
        return [reply] if records is None else records
    value = pick(reply, path)
    if value is None:
        hint = f" Its fields are: {one_line(', '.join(reply))}." if isinstance(reply, dict) else ""
        raise ToolError(f'The reply has nothing at "{path}".{hint}')
    return value if isinstance(value, list) else [value]


def _raise_if_error(reply: Any) -> None:
    """Raise ToolError for a reply that reports an error. One with an id is a record, whatever its fields say."""
    if not isinstance(reply, dict) or _has_id(reply):
        return
    error = reply.get("error") or reply.get("errors")
    if error or reply.get("ok") is False or reply.get("success") is False:
        raise ToolError(f"The source answered with an error: {error or reply.get('message') or 'no cause given'}")


def has_list(reply: Any, path: str | None) -> bool:
    """Return whether a decoded reply has anything at `path` or, without one, an evident list."""
    if reply is None:
        return False
    if path:
        return pick(reply, path) is not None
    return _evident_list(reply) is not None


def pick(value: Any, path: str) -> Any:
    """Return what is at a dotted path or a JMESPath expression, or None."""
    if not DOTTED_PATH.fullmatch(path):
        import jmespath

        return jmespath.search(path, value)
    for step in path.split("."):
        value = _child(value, step)
    return value


def _child(value: Any, step: str) -> Any:
    if isinstance(value, dict):
        return value.get(step)
    if isinstance(value, list) and step == "length":
        return len(value)
    if isinstance(value, list) and step.isdecimal() and int(step) < len(value):
        return value[int(step)]
    return None


def source_records(records: list[Any], request: SensorRequest) -> Iterator[SourceRecord]:
    """Yield each decoded record with its id and its title, oldest first if they all say when they were made."""
    request.check_item_count(len(records))
    for record in _oldest_first(records):
        yield SourceRecord(_id_of(record, request.options.get("id")), _title_of(record), record)


def _oldest_first(records: list[Any]) -> list[Any]:
    times = [_first_field(record, _CREATION_TIMES) for record in records]
    are_comparable = all(isinstance(time, str) for time in times) or all(
        isinstance(time, int | float) for time in times
    )
    if not are_comparable:
        return records
    return [record for _, record in sorted(zip(times, records, strict=True), key=lambda pair: pair[0])]


def _id_of(record: Any, path: str | None) -> str | None:
    """Return the record's id: at the owner's `path`, or else in a field that is named like one."""
    if not path:
        value = _first_field(record, (*_IDS, *_WEAK_IDS))
        return None if value is None else str(value)
    value = pick(record, path)
    if value in (None, ""):
        raise ToolError(f'An item has no "{path}". Set "id" to a field that every item has.')
    return str(value)


def _title_of(record: Any) -> str:
    title = _first_field(record, _TITLES) if isinstance(record, dict) else record
    return "" if title is None else str(title)


def passages(text: str, request: SensorRequest) -> Iterator[SourceRecord]:
    """Yield the paragraphs of a plain text if it has several, and otherwise its lines."""
    if "items" in request.options or "id" in request.options:
        raise ToolError('The reply is not JSON, which "items" and "id" need.')
    blocks = re.split(r"\n\s*\n", text.strip())
    if len(blocks) == 1:
        blocks = text.splitlines()
    request.check_item_count(len(blocks))
    for block in blocks:
        if kept := watched_lines(block, request):
            yield SourceRecord(None, kept[0], kept, block.strip())


def watched_lines(text: str, request: SensorRequest) -> list[str]:
    """Return the lines that count. Text has no fields, so "watch" and "ignore" choose lines by the words in them."""
    watch = request.options.get("watch", ())
    ignore = request.options.get("ignore", ())
    kept = []
    for raw_line in text.splitlines():
        line = " ".join(raw_line.split())
        is_watched = not watch or _mentions(line, watch)
        if line and is_watched and not _mentions(line, ignore):
            kept.append(line)
    return kept


def _mentions(line: str, words: Sequence[str]) -> bool:
    return any(word.casefold() in line.casefold() for word in words)


def _evident_list(reply: Any) -> list[Any] | None:
    """Return the list that a reply is, or that it merely wraps. None if there is no single such list."""
    if isinstance(reply, list):
        return reply
    if not isinstance(reply, dict) or _has_id(reply):
        return None
    keys = _keys_that_may_hold_the_list(reply)
    return _evident_list(reply[keys[0]]) if len(keys) == 1 else None


def _keys_that_may_hold_the_list(reply: dict[str, Any]) -> list[str]:
    usual = [key for key in reply if _LISTS.fullmatch(folded(key)) and isinstance(reply[key], list | dict)]
    if usual:
        return usual
    with_content = [key for key in reply if not (_ABOUT_THE_LIST.fullmatch(folded(key)) or is_volatile(key))]
    if with_content:
        return with_content
    return [key for key in reply if isinstance(reply[key], list) and key != "errors"]


def _has_id(record: Any) -> bool:
    return _first_field(record, _IDS) is not None


def _first_field(record: Any, names: Sequence[str]) -> Any:
    """Return the text or number under the first of these folded names that the record has, or None."""
    if not isinstance(record, dict):
        return None
    scalars = {folded(key): value for key, value in record.items() if type(value) in (str, int, float) and value != ""}
    return next((scalars[name] for name in names if name in scalars), None)
