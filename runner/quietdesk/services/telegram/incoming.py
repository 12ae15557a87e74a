"""From Telegram's updates to the owner's messages, with other people's words kept apart from the owner's."""

import re
from collections.abc import Collection
from datetime import UTC, datetime
from typing import Any, Literal

from quietdesk.base.text import printable
from quietdesk.model.chat import Address, Attachment, IncomingMessage
from quietdesk.services.channel import UNREADABLE
from quietdesk.services.telegram import rich
from quietdesk.services.telegram.api import Json, TelegramApi

GENERAL = "1"
"""The topic that every forum has. Telegram refuses a message that names it."""
PAIRING = re.compile(r"\s*(?:/start\s+)?(pair-[0-9a-f]{10})\s*", re.IGNORECASE)
_FILES = {"voice": "ogg", "photo": "jpg", "document": "bin", "audio": "mp3", "video": "mp4", "video_note": "mp4"}
"""With the ending for one that comes without a name."""
_RICH_ENDINGS = {"voice_note": "ogg", "animation": "mp4"}
_OTHERS = {
    "sticker": ("emoji",),
    "venue": ("title", "address"),
    "location": ("latitude", "longitude"),
    "contact": ("first_name", "last_name", "phone_number"),
    "poll": ("question",),
    "checklist": ("title",),
    "dice": ("emoji", "value"),
    "game": ("title",),
    "story": (),
}
"""What has neither text nor a file, with the fields that describe it."""
_NOTICE = re.compile(
    r"pinned_|(general_)?forum_topic_|message_auto_delete_|chat_background_|write_access_|connected_|new_chat_|left_chat_"
    r"|delete_chat_|chat_owner_|migrate_|video_chat_|boost_|proximity_alert_|giveaway_|checklist_tasks_|poll_option_"
    r"|suggested_post_(?!info)|\w+_(chat_created|price_changed)"
)
"""The fields of Telegram's own notices, which come in the owner's name."""
_UNREAD_MEDIA = ("paid_media", "live_photo")
"""What can have a caption, and has no file that is fetched."""


def sender(message: Json) -> int | None:
    """None for a bot, and for whoever writes as a channel or as a group's anonymous admin."""
    person = message.get("from", {})
    return None if person.get("is_bot") or "sender_chat" in message else person.get("id")


def is_relayed(message: Json) -> bool:
    """Whether somebody other than its sender wrote it."""
    return "forward_origin" in message or "via_bot" in message


def read(update: Json, owners: Collection[int], api: TelegramApi) -> IncomingMessage | None:
    message = update.get("message") or update.get("edited_message")
    if not message or sender(message) not in owners:
        return None
    words, attachments, details = _words(message), _attachments(message), ""
    if not words and not attachments:
        # A live location is edited every few seconds.
        if "edited_message" in update or not (other := _other(message)):
            return None
        words, details = other
    elif not attachments and any(field in message for field in _UNREAD_MEDIA):
        details = UNREADABLE
    text = "" if is_relayed(message) else _for_us(words, api)
    if text is None:
        return None
    topic = str(message.get("message_thread_id", "")) if message.get("is_topic_message") else ""
    replied = message.get("reply_to_message", {})
    # Whatever is written in a topic comes as a reply to the notice that opened it.
    if "forum_topic_created" in replied or str(replied.get("message_id")) == topic:
        replied = {}
    quoted = [_words(message.get("quote") or replied), words if is_relayed(message) else "", details]
    chat, number, edited = message["chat"]["id"], message["message_id"], message.get("edit_date", 0)
    return IncomingMessage(
        key=f"{api.bot}:{chat}:{number}:{edited}",
        id=str(number),
        address=Address(channel="telegram", chat=str(chat), topic="" if topic == GENERAL else topic),
        at=datetime.fromtimestamp(edited or message["date"], UTC),
        text=text,
        quoted="\n\n".join(filter(None, quoted)),
        reply_to=str(replied.get("message_id", "")),
        attachments=attachments,
        album="media_group_id" in message and not edited,
        edited=bool(edited),
    )


def with_targets(text: str, entities: list[Json]) -> str:
    """With each link's address after its label. Offsets count UTF-16 units."""
    units = bytearray(text.encode("utf-16-le", "surrogatepass"))
    links = [(each["offset"] + each["length"], each["url"]) for each in entities if each["type"] == "text_link"]
    for end, url in sorted(links, reverse=True):
        units[2 * end : 2 * end] = f" ({url})".encode("utf-16-le", "surrogatepass")
    return units.decode("utf-16-le", "replace")


def _words(message: Json) -> str:
    if blocks := _rich_blocks(message):
        return printable(rich.text(blocks))
    text = message.get("text") or message.get("caption", "")
    return printable(with_targets(text, message.get("entities") or message.get("caption_entities", [])))


def _for_us(text: str, api: TelegramApi) -> str | None:
    """Without the bot's own name, which a group needs in front. None for a command to another bot."""
    if PAIRING.fullmatch(text):
        return "/start"
    if command := re.match(r"(/\w+)@(\w+)", text):
        return command[1] + text[command.end() :] if command[2].lower() == api.username.lower() else None
    mention = re.match(r"@(\w+bot)[\s,:]+(?=\S)", text, re.IGNORECASE)
    return text[mention.end() :] if mention and mention[1].lower() == api.username.lower() else text


def _rich_blocks(message: Json) -> list[Json]:
    blocks: list[Json] = message.get("rich_message", {}).get("blocks", [])
    return blocks


def _attachments(message: Json) -> list[Attachment]:
    number = message["message_id"]
    for field, ending in _FILES.items():
        if message.get(field):
            # What a voice note says is taken for the owner's words, so a forwarded one is only a file.
            is_spoken = field == "voice" and not is_relayed(message)
            return [_attachment(message[field], f"{field}-{number}.{ending}", is_spoken=is_spoken)]
    endings = _FILES | _RICH_ENDINGS
    return [
        _attachment(file, f"{field}-{number}-{position}.{endings[field]}")
        for position, (field, file) in enumerate(rich.files(_rich_blocks(message)), 1)
    ]


def _attachment(file: Any, default_name: str, *, is_spoken: bool = False) -> Attachment:
    """Describe a file. A photo comes as a list of its sizes, of which the largest is taken."""
    kind: Literal["voice", "photo", "document"] = "voice" if is_spoken else "document"
    if isinstance(file, list):
        kind, file = "photo", max(file, key=lambda size: size["width"] * size["height"])
    name = printable(file.get("file_name", "")) or default_name
    return Attachment(kind=kind, name=name, ref=file["file_id"], size=file.get("file_size", 0))


def _other(message: Json) -> tuple[str, str] | None:
    """What it is, and its details. None for a notice, such as that somebody joined."""
    for kind, fields in _OTHERS.items():
        if kind in message:
            details = " ".join(str(message[kind][each]) for each in fields if each in message[kind])
            return f"[a {kind}]", printable("\n".join([details, *_entries(message[kind])]))
    if any(map(_NOTICE.match, message)):
        return None
    return UNREADABLE, ""


def _entries(content: Json) -> list[str]:
    """Return a line for each task of a checklist, or each option of a poll."""
    entries = content.get("tasks") or content.get("options") or []
    return [f"- {entry['text']}{' (done)' if entry.get('completion_date') else ''}" for entry in entries]
