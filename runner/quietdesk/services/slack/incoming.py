"""What Slack says of a message, as one of ours."""

import re
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from pydantic import BaseModel

from quietdesk.model.chat import Address, Attachment, IncomingMessage
from quietdesk.services.channel import UNREADABLE

_SPOKEN = ("", "file_share", "thread_broadcast", "me_message")


class SlackFile(BaseModel):
    name: str | None = None
    subtype: str = ""
    mimetype: str = ""
    size: int = 0
    url_private_download: str = ""

    def attachment(self) -> Attachment:
        is_photo = self.mimetype.startswith("image/")
        return Attachment(
            kind="voice" if self.subtype == "slack_audio" else "photo" if is_photo else "document",
            name=self.name or "file",
            ref=self.url_private_download,
            size=self.size,
        )


class Edit(BaseModel):
    ts: Decimal


class Card(BaseModel):
    """A link's preview, a forwarded message or a pasted table."""

    is_share: bool = False
    text: str = ""
    blocks: list[dict[str, Any]] = []


class Post(BaseModel):
    """A ts is both a time and an id. As a Decimal it keeps every digit, which a float would not."""

    ts: Decimal
    user: str = ""
    bot_id: str | None = None
    subtype: str = ""
    text: str = ""
    edited: Edit | None = None
    thread_ts: Decimal | None = None
    latest_reply: Decimal = Decimal(0)
    files: list[SlackFile] = []
    attachments: list[Card] = []
    blocks: list[dict[str, Any]] = []

    @property
    def changed(self) -> Decimal:
        return self.edited.ts if self.edited else self.ts

    def is_from(self, member: str) -> bool:
        """An app that posts in a member's name is not that member."""
        return self.user == member and not self.bot_id and self.subtype in _SPOKEN

    def message(self, seen: Decimal, parent: "Post | None") -> IncomingMessage:
        thread = str(self.thread_ts) if self.thread_ts and self.thread_ts != self.ts else ""
        forwarded = [card.text for card in self.attachments if card.is_share]
        quoted = [_typed("\n\n".join(forwarded or ([parent.text] if parent else []))), *self._tables()]
        text = _typed(self.text).strip()
        if self.blocks and not (text or self.files or any(quoted)):
            text = UNREADABLE
        return IncomingMessage(
            key=f"{self.user}/{self.ts}/{self.changed}",
            id=str(self.ts),
            address=Address(channel="slack", chat=self.user, topic=thread),
            at=datetime.fromtimestamp(float(self.changed), UTC),
            # Slack keeps whatever starts with a slash for its own commands.
            text=re.sub(r"^!(?=[A-Za-z]+(\s|$))", "/", text),
            quoted="\n\n".join(filter(None, quoted)),
            reply_to=thread,
            attachments=[each.attachment() for each in self.files],
            edited=self.ts <= seen,
        )

    def _tables(self) -> list[str]:
        """Return each pasted table, a row a line. Slack leaves them out of the text."""
        blocks = [*self.blocks, *(block for card in self.attachments for block in card.blocks)]
        tables = [block.get("rows", []) for block in blocks if block.get("type") == "table"]
        return ["\n".join(" | ".join(map(_cell, row)) for row in rows) for rows in tables]


class Paging(BaseModel):
    next_cursor: str = ""


class SlackPage(BaseModel):
    messages: list[Post]
    response_metadata: Paging = Paging()


def _cell(element: dict[str, Any] | None) -> str:
    """Return the words of a table's cell, or of an element within one."""
    if not element:
        return ""
    if "elements" in element:
        return "".join(map(_cell, element["elements"]))
    words = str(next((element[name] for name in ("text", "value", "name", "user_id") if name in element), ""))
    url = element.get("url", words)
    return f"{words} ({url})" if words and url != words else str(url)


def _typed(text: str) -> str:
    """Slack escapes these three and no others."""
    text = re.sub(r"<([^<>|]+)(?:\|([^<>]*))?>", lambda found: _reference(found[1], found[2] or ""), text)
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _reference(target: str, label: str) -> str:
    if target[0] in "@#!":
        return ("#" if target[0] == "#" else "@") + (label.lstrip("@") or target[1:])
    # Slack makes a link of whatever looks like an address, and keeps what was typed as its label.
    was_typed = label in (target, re.sub(r"^\w+:(//)?", "", target))
    return label if was_typed else f"{label} ({target})" if label else target
