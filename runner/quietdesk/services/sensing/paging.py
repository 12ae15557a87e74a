"""What a reply says about the page after it."""

from dataclasses import dataclass
from typing import Any

from quietdesk.services.sensing.digest import folded

_MORE = ("hasnextpage", "hasmore", "hasnext", "more")
_CURSORS = ("nextcursor", "nextpagetoken", "nexttoken", "endcursor")
_ADDRESSES = ("next", "nexturl", "nextpage", "nextpageurl", "nextlink", "@odata.nextlink")
_DEPTH = 4


@dataclass(frozen=True)
class Next:
    cursor: str | None
    is_token: bool
    """Whether the cursor is called a page token."""
    address: str | None


def following(reply: Any) -> Next | None:
    """None on the last page."""
    facts = _facts(reply, _DEPTH)
    more = next((facts[name] for name in _MORE if isinstance(facts.get(name), bool)), None)
    # A bare `cursor` can be the present page's, so it counts only where more is promised.
    name = next((name for name in (*_CURSORS, *(["cursor"] if more else [])) if facts.get(name)), "")
    addresses = (facts.get(name) for name in _ADDRESSES)
    address = next((each for each in addresses if isinstance(each, str) and each.startswith(("http", "/", "?"))), None)
    if more is False or not (more or name or address):
        return None
    return Next(str(facts[name]) if name else None, "token" in name, address)


def _facts(reply: Any, depth: int) -> dict[str, Any]:
    """The plain values outside any list, where an outer one hides an inner one."""
    if not (isinstance(reply, dict) and depth):
        return {}
    inner = {name: fact for value in reply.values() for name, fact in _facts(value, depth - 1).items()}
    return inner | {folded(key): value for key, value in reply.items() if not isinstance(value, dict | list)}
