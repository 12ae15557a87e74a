"""What a reply says about the page after it."""

from dataclasses import dataclass
from typing import Any

from quietdesk.services.sensing.digest import folded

_MORE = ("hasnextpage", "hasmore", "hasnext", "more")
_CURSORS = ("nextcursor", "nextpagetoken", "nexttoken", "endcursor")
_ADDRESSES = ("next", "nexturl", "nextpage", "nextpageurl", "nextlink", "@odata.nextlink")
_DEPTH = 4


@dataclass(frozen=True)
class NextPage:
    """How to ask for the next page. A reply that only says there is more gives neither a cursor nor an address."""

    cursor: str | None
    is_token: bool
    """Whether the cursor is called a page token."""
    address: str | None


def find_next_page(reply: Any) -> NextPage | None:
    """Return what a decoded reply says of the next page, or None if it is the last."""
    fields = _scalar_fields(reply, _DEPTH)
    has_more = _has_more(fields)
    if has_more is False:
        return None
    address = _next_address(fields)
    # A bare `cursor` can be the present page's, so it counts only where more is promised.
    cursor_names = (*_CURSORS, "cursor") if has_more else _CURSORS
    for name in cursor_names:
        if fields.get(name):
            return NextPage(str(fields[name]), is_token="token" in name, address=address)
    if has_more or address:
        return NextPage(None, is_token=False, address=address)
    return None


def _has_more(fields: dict[str, Any]) -> bool | None:
    """Return whether the reply says that there is more, or None if it does not say."""
    for name in _MORE:
        value = fields.get(name)
        if isinstance(value, bool):
            return value
    return None


def _next_address(fields: dict[str, Any]) -> str | None:
    for name in _ADDRESSES:
        value = fields.get(name)
        if isinstance(value, str) and value.startswith(("http", "/", "?")):
            return value
    return None


def _scalar_fields(reply: Any, depth: int) -> dict[str, Any]:
    """Return the plain values outside any list, by folded name. An outer one hides an inner one."""
    if not (isinstance(reply, dict) and depth):
        return {}
    fields: dict[str, Any] = {}
    for value in reply.values():
        fields |= _scalar_fields(value, depth - 1)
    for key, value in reply.items():
        if not isinstance(value, dict | list):
            fields[folded(key)] = value
    return fields
