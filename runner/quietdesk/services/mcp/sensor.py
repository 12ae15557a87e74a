"""A read of an MCP server, page after page."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from quietdesk.base.errors import ToolError
from quietdesk.model.sensors import MAX_ITEMS
from quietdesk.model.tools import Arguments
from quietdesk.services.sensing import paging, records
from quietdesk.services.sensing.digest import folded
from quietdesk.services.sensing.sensor import SensorRequest, SourceRecord
from quietdesk.services.toolbox import ToolReply

_CURSORS = ("cursor", "after", "startcursor", "nextcursor", "pagetoken", "nextpagetoken", "nexttoken")
_SIZES = ("limit", "first", "perpage", "pagesize", "maxresults")
_WORD = re.compile(r"[\w-]+")
_END_PASSAGES = 10
"""How many passages at each end of a text, where news appears, stand for a record that no passage names."""


def see(look: SensorRequest) -> Iterable[SourceRecord]:
    tool = f"mcp.{look.options['mcp']}.{look.options['tool']}"
    summary = look.options.get("summarise", "identity")
    path = look.options.get("items") or (None if summary in ("identity", "count", "first") else summary)
    asked: list[Arguments] = []
    found: list[Any] = []
    described: list[SourceRecord] = []
    extra: list[SourceRecord] = []
    arguments: Arguments | None = look.filled(look.options.get("args", {}))
    while arguments is not None:
        if arguments in asked:
            raise ToolError(f"{tool} leads back to a page that it already gave.")
        asked.append(arguments)
        answer = ToolReply.of(look.call(tool, arguments))
        text, structured = (answer.former, json.loads(answer.records)) if answer.records else (answer, None)
        if structured is not None and _lists_the_items(structured, text, path, look):
            reply = structured
            described = described or _items_of_text(text, look)
        else:
            reply = records.decoded(text)
            if reply is None and (path or found):
                raise ToolError(f"{tool} answered with text where JSON was expected.")
            if reply is None:
                passages = list(records.passages(text, look))
                return [*_summarised(passages, summary), *_beside(passages, structured, summary, look)]
            if not records.has_list(reply, path):
                extra = _beside(_items_of_text(text, look), structured, summary, look)
        page = records.listed(reply, path)
        if summary == "first":
            return _in_place_of(described, records.things(page[:1], look), summary)
        found += page
        look.admit(len(found))
        more = paging.following(reply)
        arguments = _next(look, tool, arguments, more, len(page)) if more else None
    return [*_in_place_of(described, records.things(found, look), summary), *extra]


def _lists_the_items(structured: Any, text: str, path: str | None, look: SensorRequest) -> bool:
    """Return whether the items are in a reply's structured content, and not in its text."""
    in_text = None
    with suppress(ToolError):  # Text that only begins like JSON.
        in_text = records.decoded(text)
    if records.has_list(in_text, path):
        return False
    if path or (in_text is None and "id" in look.options):
        return True
    if not records.has_list(structured, None):
        return False
    # An empty list beside several lines of text is more likely one of warnings than of the items.
    return bool(records.listed(structured, None)) or len(text.strip().splitlines()) <= 1


def _items_of_text(text: str, look: SensorRequest) -> list[SourceRecord]:
    """Return the items that the text alone would give."""
    try:
        reply = records.decoded(text)
        return list(records.passages(text, look) if reply is None else records.things([reply], look))
    except ToolError:
        return []


def _beside(described: list[SourceRecord], structured: Any, summary: str, look: SensorRequest) -> list[SourceRecord]:
    """Return structured content that is not a list as one more item, so that a change to it is noticed."""
    if structured is None or summary != "identity" or "id" in look.options or (described and "watch" in look.options):
        return []
    return _in_place_of(described, records.things([structured], look), summary)


def _in_place_of(described: list[SourceRecord], things: Iterable[SourceRecord], summary: str) -> list[SourceRecord]:
    """Summarise `things`, and give each the items of the text that release 0.1.0 saw instead of it."""
    things = _summarised(list(things), summary)
    if not described:
        return things
    described = _summarised(described, summary)
    by_word = defaultdict(list)
    for passage in described:
        for word in set(_WORD.findall(passage.text or "")):
            by_word[word].append(passage)
    ends = described[:_END_PASSAGES] + described[_END_PASSAGES:][-_END_PASSAGES:]
    return [replace(thing, former=by_word.get(thing.id or "", ends)) for thing in things]


def _next(look: SensorRequest, tool: str, arguments: Arguments, more: paging.Next, size: int) -> Arguments | None:
    properties: Mapping[str, Any] = look.context.tool_router.find(tool)[1].schema.get("properties", {})
    takes = {folded(name): name for name in properties}
    if more.cursor and (name := next((takes[each] for each in _CURSORS if each in takes), None)):
        return arguments | {name: more.cursor}
    if size and (name := takes.get("page")):
        return arguments | {name: arguments.get(name, 1) + 1}
    if size and (name := takes.get("offset") or takes.get("startat")):
        return arguments | {name: arguments.get(name, 0) + size}
    if name := next((takes[each] for each in _SIZES if each in takes), None):
        if name in look.options.get("args", {}):
            return None  # The owner asked for just so many.
        if name not in arguments:
            return arguments | {name: properties[name].get("maximum", MAX_ITEMS + 1)}
    raise ToolError(f'{tool} has more items, and no evident way to ask for them. Narrow "args", or set a limit there.')


def _summarised(things: list[SourceRecord], summary: str) -> list[SourceRecord]:
    if summary == "count":
        total = len({thing.id or at for at, thing in enumerate(things)})
        return [SourceRecord("count", f"Count: {total}", {"count": total})]
    return things[:1] if summary == "first" else things
