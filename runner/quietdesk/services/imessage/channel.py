"""Polling and sending. The cursor holds the last row that was heard, and the time before which all is history."""

import json
import threading
import time
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from itertools import takewhile
from pathlib import Path

from quietdesk.model.chat import MAX_ATTACHMENT, Address, Attachment, IncomingMessage
from quietdesk.services.channel import LOOK_BACK, UNREADABLE, ChannelError, MessageBatch, Part, watch
from quietdesk.services.imessage import script, senders, store
from quietdesk.services.imessage.store import MessageFile, Row, Store

LONGEST = 4000
_GAP = 0.25
_DOWNLOAD = timedelta(minutes=2)
"""How long a message is held for its attachments."""
_LATEST = timedelta(days=1)
"""How far out of order a message may come. An older one in a new row is history that iCloud has filled in."""
_RECORDED = 5
"""Seconds for Messages to store what it was asked to send."""
_PLACEHOLDER = "\ufffc"
"""Stands in the text for each attachment."""


class IMessage:
    name = "imessage"
    keeps: timedelta | None = None

    def __init__(self, handles: Sequence[str], env: Mapping[str, str]) -> None:
        self._handles = handles
        self._env = env
        self._home = Path(env.get("HOME") or Path.home())
        self._database = self._path(env.get("IMESSAGE_DB") or "~/Library/Messages/chat.db")
        self._sending = threading.Lock()
        self._closed = threading.Event()

    def poll(self, cursor: str, now: datetime, wait: float = 0) -> MessageBatch:
        def look(moment: datetime) -> MessageBatch:
            return store.read(self._database, self._handles, partial(self._look, cursor, moment))

        return watch(look, now, wait, _GAP, self._closed)

    def confirm(self, batch: MessageBatch) -> None:
        """Messages keeps its history."""

    def fetch(self, attachment: Attachment) -> bytes:
        filename = store.read(self._database, (), lambda view: view.filename(attachment.ref))
        content = None
        with suppress(OSError), self._path(filename).open("rb") as file:
            content = file.read(MAX_ATTACHMENT + 1)
        if max(attachment.size, len(content or b"")) > MAX_ATTACHMENT:
            raise ChannelError(f"That file is over {MAX_ATTACHMENT // 10**6} MB.", "Send a smaller one.", lasting=True)
        if content is None:
            raise ChannelError("Messages has not downloaded that file.", "Open it on the Mac, or send it again.")
        return content

    def split(self, markdown: str) -> list[Part]:
        from quietdesk.base.markdown import marked_text

        return [{"text": text} for text in marked_text.pieces(marked_text.render(markdown), LONGEST)]

    def send(self, address: Address, part: Part) -> str:
        text = senders.signed(part["text"])
        with self._sending:  # The script gives no id, so the message is known as the next one with its text.
            before = store.read(self._database, (), Store.last_number)
            script.send(address.chat, text, self._env)
            row = self._recorded(address.chat, text, before)
        if row and row.error:
            raise ChannelError(f"Messages could not deliver it (error {row.error}).", "Look in Messages on the Mac.")
        # Messages has taken it, so an error here would have it sent twice.
        return row.guid if row else f"unrecorded-{uuid.uuid4()}"

    def send_voice(self, address: Address, opus: bytes) -> None:
        """A script cannot send an audio message."""

    def typing(self, address: Address) -> None:
        """A script cannot show that."""

    def close(self) -> None:
        self._closed.set()

    def _look(self, cursor: str, now: datetime, view: Store) -> MessageBatch:
        seen, floor = json.loads(cursor) if cursor else (0, (now - LOOK_BACK).isoformat())
        since, is_new = datetime.fromisoformat(floor), not cursor or view.last_number() < seen
        seen = view.last_before(since) if is_new else seen
        rows = senders.from_owner(view.rows(seen - senders.TWIN_ROWS, since=since), view.own_handles())
        unread = (row for row in rows if row.number > seen and (row.text.strip() or row.files or row.is_from_app))
        ready = list(takewhile(lambda row: now - row.at > _DOWNLOAD or self._is_whole(view, row), unread))
        if ready:
            seen, since = ready[-1].number, max(since, min(now, ready[-1].at) - _LATEST)
        messages = sorted((_message(view, row) for row in ready), key=lambda each: each.at)
        return MessageBatch(messages, json.dumps([seen, since.isoformat()])) if ready or is_new else MessageBatch()

    def _is_whole(self, view: Store, row: Row) -> bool:
        """The row comes first, then its attachments' rows, then their files."""
        is_listed = bool(row.files) or _PLACEHOLDER not in row.text
        return is_listed and all(self._path(view.filename(each.guid)).is_file() for each in row.files)

    def _recorded(self, handle: str, text: str, after: int) -> Row | None:
        deadline = time.monotonic() + _RECORDED
        while True:
            with suppress(ChannelError):
                for row in store.read(self._database, [handle], lambda view: view.rows(after)):
                    if row.text == text:
                        return row
            if time.monotonic() > deadline or self._closed.wait(0.05):
                return None

    def _path(self, name: str) -> Path:
        return self._home / name[2:] if name.startswith("~/") else Path(name)


def _message(view: Store, row: Row) -> IncomingMessage:
    original = _original(view, row.reply_to) if row.reply_to else None
    return IncomingMessage(
        key=row.guid,
        id=row.guid,
        address=Address(channel="imessage", chat=row.party),
        at=row.at,
        text=UNREADABLE if row.is_from_app and not (_words(row) or row.files) else _words(row),
        quoted=_words(original) if original else "",
        reply_to=original.guid if original else row.reply_to,
        attachments=[_attachment(row, each) for each in row.files],
    )


def _original(view: Store, guid: str) -> Row | None:
    """A reply can name either copy of a message, and `send` gave the id of the first."""
    number = view.number_of(guid)
    copies = senders.with_first_copy(view.rows(number - senders.TWIN_ROWS, number))
    return next((first for row, first in copies if row.guid == guid), None)


def _words(row: Row) -> str:
    return row.text.replace(_PLACEHOLDER, "").replace(senders.MARK, "").strip()


def _attachment(row: Row, file: MessageFile) -> Attachment:
    return Attachment(
        kind="voice" if row.is_audio else "photo" if file.mime.startswith("image/") else "document",
        name=file.name,
        ref=file.guid,
        size=file.size,
    )
