"""Reading chat.db, the database of the Messages app."""

import json
import re
import sqlite3
import sys
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TypeVar

from quietdesk.services.channel import ChannelError

T = TypeVar("T")

EPOCH = datetime(2001, 1, 1, tzinfo=UTC)
"""Dates are nanoseconds since this."""
_LAST_ROW = 2**63 - 1
# The sender of an SMS can be forged. Style 45 is a chat of two, and the other types are tapbacks and notices.
# CROSS JOIN makes SQLite start from the few new rows, and not from every message of a chat.
_ROWS = """
SELECT m.ROWID, m.guid, m.date, m.is_from_me, m.text, m.attributedBody, m.thread_originator_guid, m.error,
       m.is_audio_message, m.balloon_bundle_id, m.destination_caller_id,
       lower(CASE WHEN m.is_from_me THEN c.chat_identifier ELSE h.id END) AS party
FROM message m
CROSS JOIN chat_message_join j ON j.message_id = m.ROWID
JOIN chat c ON c.ROWID = j.chat_id
LEFT JOIN handle h ON h.ROWID = m.handle_id
WHERE m.ROWID > ? AND m.ROWID <= ? AND m.date >= ? AND party IN (SELECT value FROM json_each(?))
  AND m.service = 'iMessage' AND c.style = 45
  AND m.associated_message_type = 0 AND m.item_type = 0 AND NOT m.is_system_message
GROUP BY m.ROWID ORDER BY m.ROWID
"""
# A hidden attachment is the picture in a link's preview.
_FILES = """
SELECT a.guid, a.transfer_name, a.mime_type, a.total_bytes
FROM message_attachment_join j JOIN attachment a ON a.ROWID = j.attachment_id
WHERE j.message_id = ? AND NOT a.hide_attachment ORDER BY a.ROWID
"""
_STRING = re.compile(rb"NSString.{1,8}?\x84\x01\+(?:\x81(..)|\x82(....)|(.))", re.DOTALL)


@dataclass(frozen=True)
class MessageFile:
    guid: str
    name: str
    mime: str
    size: int


@dataclass(frozen=True)
class Row:
    number: int
    guid: str
    at: datetime
    party: str
    """The handle at the other end."""
    outgoing: bool
    own_end: str
    """The handle at this Mac's end."""
    text: str
    reply_to: str
    is_audio: bool
    is_from_app: bool
    """Whether an iMessage app made it, as for handwriting or a poll."""
    error: int
    files: Sequence[MessageFile]


class Store:
    """One consistent view of the database."""

    def __init__(self, connection: sqlite3.Connection, handles: Sequence[str]) -> None:
        self._query = connection.execute
        self._handles = json.dumps(handles)

    def rows(self, after: int, through: int = _LAST_ROW, since: datetime = EPOCH) -> list[Row]:
        """Return the iMessages to and from the handles, in the order in which they were stored."""
        results = self._query(_ROWS, (after, through, _date(since), self._handles))
        return [self._row(columns) for columns in results]

    def number_of(self, guid: str) -> int:
        """Return the number of a message's row, or 0 if there is none."""
        return int(self._query("SELECT ifnull(max(ROWID), 0) FROM message WHERE guid = ?", [guid]).fetchone()[0])

    def last_number(self) -> int:
        """Return the highest number that a row has had. Deleting messages does not lower it; a new database does."""
        return int(self._query("SELECT ifnull(max(seq), 0) FROM sqlite_sequence WHERE name = 'message'").fetchone()[0])

    def last_before(self, since: datetime) -> int:
        """Return the number of the row up to which every message is older than `since`."""
        (first,) = self._query("SELECT min(ROWID) FROM message WHERE date >= ?", [_date(since)]).fetchone()
        if not first:
            return self.last_number()
        return int(first) - 1

    def own_handles(self) -> set[str]:
        """Return the handles of the account that this Mac is signed in to."""
        # A login is written "E:address" or "P:number".
        results = self._query("SELECT last_addressed_handle FROM chat UNION SELECT substr(account_login, 3) FROM chat")
        return {handle.lower() for (handle,) in results if handle}

    def filename(self, guid: str) -> str:
        """Return the path of an attachment's file, or an empty string if it has none."""
        columns = self._query("SELECT filename FROM attachment WHERE guid = ?", [guid]).fetchone()
        if columns is None:
            return ""
        return columns["filename"] or ""

    def _files(self, number: int) -> list[MessageFile]:
        results = self._query(_FILES, [number])
        return [MessageFile(guid, name or "file", mime or "", size or 0) for guid, name, mime, size in results]

    def _row(self, columns: sqlite3.Row) -> Row:
        return Row(
            number=columns["ROWID"],
            guid=columns["guid"],
            at=EPOCH + timedelta(microseconds=columns["date"] // 1000),
            party=columns["party"],
            outgoing=bool(columns["is_from_me"]),
            own_end=(columns["destination_caller_id"] or "").lower(),
            text=columns["text"] or _archived_text(columns["attributedBody"] or b""),
            reply_to=columns["thread_originator_guid"] or "",
            is_audio=bool(columns["is_audio_message"]),
            is_from_app=bool(columns["balloon_bundle_id"]),
            error=columns["error"] or 0,
            files=self._files(columns["ROWID"]),
        )


def read(path: Path, handles: Sequence[str], work: Callable[[Store], T]) -> T:
    """Call `work` with a view of the database, and raise its failure as a ChannelError."""
    try:
        # Read-only but not immutable, which would hide the newest messages: those are in the write-ahead log.
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as connection:
            connection.row_factory = sqlite3.Row
            connection.text_factory = lambda raw: raw.decode(errors="replace")
            connection.execute("BEGIN")
            return work(Store(connection, handles))
    except sqlite3.Error as error:
        fault = _fault(path, error)
    raise fault


def _fault(path: Path, error: sqlite3.Error) -> ChannelError:
    cause = f"The Messages database at {path} cannot be read ({error})."
    match error.sqlite_errorcode & 0xFF:
        case sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_AUTH | sqlite3.SQLITE_PERM:
            fix = (
                "Sign in to Messages. Then, in System Settings under Privacy & Security, give Full Disk Access to your "
                f"terminal or, for a service, to {Path(sys.executable).resolve()}, and start Quietdesk again."
            )
            return ChannelError(cause, fix, lasting=True)
        case sqlite3.SQLITE_ERROR | sqlite3.SQLITE_NOTADB:
            return ChannelError(cause, "It must be the chat.db of macOS 11 or later.", lasting=True)
    return ChannelError(cause)


def _date(time: datetime) -> int:
    """Return a time as the database writes it."""
    return (time - EPOCH) // timedelta(microseconds=1) * 1000


def _archived_text(body: bytes) -> str:
    """Return the text of a typedstream archive, which is the only place where newer systems keep it.

    It is the archive's first string: a length, then UTF-8.
    """
    match = _STRING.search(body)
    if not match:
        return ""
    length = int.from_bytes(match[1] or match[2] or match[3], "little")
    return body[match.end() : match.end() + length].decode(errors="replace")
