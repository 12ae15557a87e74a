"""Telling who spoke. In a chat with oneself a message is stored as sent, as received or as both, whoever wrote it."""

from collections.abc import Iterable, Iterator
from datetime import timedelta

from quietdesk.services.imessage.store import Row

MARK = "\u2063"
"""Invisible. At both ends of a text, it shows any process that the desk sent it."""
TWIN_ROWS = 50
"""How far before a row its twin is looked for."""
_TWIN_TIME = timedelta(seconds=30)


def signed(text: str) -> str:
    """The space keeps the mark out of a closing link."""
    return f"{MARK}{text}{' ' if '://' in text.rsplit(maxsplit=1)[-1] else ''}{MARK}"


def is_signed(row: Row) -> bool:
    """Both ends, so that the owner is heard who pastes the desk's words and adds to them."""
    return row.text.startswith(MARK) and row.text.endswith(MARK)


def from_owner(rows: Iterable[Row], own_handles: set[str]) -> list[Row]:
    """Each once. What this Mac's account sends to anyone but itself is not addressed to the desk."""
    heard = (row for row in rows if not row.outgoing or row.party in own_handles or row.party == row.own_end)
    return [row for row, first in with_first_copy(heard) if row is first and not is_signed(row)]


def with_first_copy(rows: Iterable[Row]) -> Iterator[tuple[Row, Row]]:
    """Each row, with its earlier twin or else itself. A row has one twin, so what is said twice counts twice."""
    single: dict[tuple[bool, str, tuple[str, ...]], list[Row]] = {}
    for row in rows:
        names = tuple(each.name for each in row.files)
        others = single.get((not row.outgoing, row.text, names), [])
        if twin := next((each for each in others if abs(each.at - row.at) <= _TWIN_TIME), None):
            others.remove(twin)
        else:
            single.setdefault((row.outgoing, row.text, names), []).append(row)
        yield row, twin or row
