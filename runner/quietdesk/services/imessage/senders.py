"""Telling who spoke. In a chat with oneself a message is stored as sent, as received or as both, whoever wrote it."""

from collections.abc import Iterable, Iterator
from datetime import timedelta

from quietdesk.services.imessage.store import Row

MARK = "\u2063"
"""Invisible. At both ends of a text, it shows any process that the desk sent it."""
TWIN_ROWS = 50
"""How far before a row its twin, the other copy of the same message, is looked for."""
_TWIN_TIME = timedelta(seconds=30)


def signed(text: str) -> str:
    """Return the text between the marks that show that the desk sent it."""
    last_word = text.rsplit(maxsplit=1)[-1]
    if "://" in last_word:
        text += " "  # This keeps the mark out of the link.
    return f"{MARK}{text}{MARK}"


def is_signed(row: Row) -> bool:
    # Both ends count, so that an owner who pastes the desk's words and adds to them is heard.
    return row.text.startswith(MARK) and row.text.endswith(MARK)


def from_owner(rows: Iterable[Row], own_handles: set[str]) -> list[Row]:
    """Return one row for each message that the owner wrote to the desk."""
    # What this Mac's account sends to anyone but itself is not addressed to the desk.
    addressed = [row for row in rows if not row.outgoing or row.party in own_handles or row.party == row.own_end]
    return [row for row, first_copy in with_first_copy(addressed) if row is first_copy and not is_signed(row)]


def with_first_copy(rows: Iterable[Row]) -> Iterator[tuple[Row, Row]]:
    """Yield each row with its earlier twin, or else itself. A row has one twin, so what is said twice counts twice."""
    unpaired: dict[tuple[bool, str, tuple[str, ...]], list[Row]] = {}
    for row in rows:
        file_names = tuple(file.name for file in row.files)
        candidates = unpaired.get((not row.outgoing, row.text, file_names), [])
        twins = [candidate for candidate in candidates if abs(candidate.at - row.at) <= _TWIN_TIME]
        if twins:
            candidates.remove(twins[0])
            yield row, twins[0]
        else:
            unpaired.setdefault((row.outgoing, row.text, file_names), []).append(row)
            yield row, row
