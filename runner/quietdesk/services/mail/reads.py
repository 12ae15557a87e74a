"""What mail.folders, mail.search and mail.read answer."""

import re
from collections import defaultdict
from typing import Any

from quietdesk.base.errors import ToolError
from quietdesk.base.text import one_line
from quietdesk.model.tools import Arguments
from quietdesk.services.mail.account import MailAccount, imap_date
from quietdesk.services.mail.message import ListedMessage, MailId, MailPart
from quietdesk.services.toolbox import ToolReply, compact_json, day_argument, excerpt, without_none

PAGE_SIZE = 50
_MOST_WORDS = 8
_PREVIEW_BYTES = 24_000
_TEXT_BYTES = 1_000_000
_MOST_TEXTS = 10
_MOST_ATTACHMENTS = 30


def folders(account: MailAccount, arguments: Arguments) -> str:
    uses = {folder.name: use for use, folder in reversed(account.special.items())}
    listing = [without_none({"name": folder.name, "use": uses.get(folder.name)}) for folder in account.folders]
    return compact_json({"folders": listing})


def search(account: MailAccount, arguments: Arguments) -> str:
    criteria = _search_criteria(arguments)
    texts = _search_texts(arguments)
    folder = account.folder(arguments.get("folder", "INBOX"))
    account.open(folder)
    uids = account.newest_first(account.search(criteria, texts))

    page = int(arguments.get("page", 1))
    size = int(arguments.get("limit", PAGE_SIZE))
    messages = account.messages(uids[(page - 1) * size : page * size])
    openings = _openings(account, messages)
    summaries = []
    literal_summaries = []
    for message in messages:
        opening = openings.get(message.id.uid, b"")
        summaries.append(_summary(message, opening))
        literal_summaries.append(_summary(message.literal(), opening))
    reply = {"folder": folder.name, "total": len(uids), "next_page": page + 1 if page * size < len(uids) else None}
    return ToolReply(
        compact_json(reply | {"messages": summaries}), former=compact_json(reply | {"messages": literal_summaries})
    )


def read(account: MailAccount, arguments: Arguments) -> str:
    """Return a whole message.

    This reply tells whether an action's target changed, so opening or labelling a message must leave it as it is.
    """
    message = account.locate(MailId.parse(arguments["id"]))
    uid = message.id.uid
    contents = [account.section([uid], part.section, _TEXT_BYTES).get(uid, b"") for part in _text_parts(message)]
    answered = account.was_answered(message)
    reply = _whole_message(message, contents, answered, arguments)
    try:
        return ToolReply(reply, former=_whole_message(message.literal(), contents, answered, arguments))
    except ToolError:  # The literal text is shorter, and ends before the offset.
        return reply


def _search_criteria(arguments: Arguments) -> list[str]:
    """Return the conditions on dates and flags, as IMAP writes them."""
    criteria = [
        f"{key.upper()} {imap_date(day_argument(arguments, key))}" for key in ("since", "before") if key in arguments
    ]
    if "unread" in arguments:
        criteria.append("UNSEEN" if arguments["unread"] else "SEEN")
    return criteria


def _search_texts(arguments: Arguments) -> list[tuple[str, str]]:
    """Return the conditions on text, each as an IMAP search key and its text."""
    words = re.findall(r'"([^"]+)"|(\S+)', one_line(arguments.get("words", "")))
    if len(words) > _MOST_WORDS:
        raise ToolError(f"Search for at most {_MOST_WORDS} words or quoted phrases.")
    texts = [("TEXT", phrase or word) for phrase, word in words]
    return texts + [(key.upper(), one_line(arguments[key])) for key in ("from", "to", "subject") if key in arguments]


def _text_parts(message: ListedMessage) -> list[MailPart]:
    return [part for part in message.parts if part.is_text][:_MOST_TEXTS]


def _whole_message(message: ListedMessage, contents: list[bytes], answered: bool, arguments: Arguments) -> str:
    text_parts = _text_parts(message)
    attachments = [part.as_attachment() for part in message.parts if part not in text_parts]
    return compact_json(
        {
            "id": arguments["id"],
            "folder": "INBOX" if "\\Inbox" in message.gmail_labels else message.id.folder,
            **{header: message.people_text(header) or None for header in ("from", "reply_to", "to", "cc")},
            "received": message.received,
            "subject": message.subject,
            "answered": answered,
            "attachments": attachments[:_MOST_ATTACHMENTS] or None,
            "more_attachments": len(attachments[_MOST_ATTACHMENTS:]) or None,
            "body": excerpt(_body(text_parts, contents), arguments),
        }
    )


def _body(text_parts: list[MailPart], contents: list[bytes]) -> str:
    texts = [part.decode(content) for part, content in zip(text_parts, contents, strict=True)]
    if any(part.size > _TEXT_BYTES for part in text_parts):
        texts.append("[The rest of this message is too long to fetch.]")
    return "\n\n".join(filter(None, texts))


def _summary(message: ListedMessage, opening: bytes) -> dict[str, Any]:
    """Return what mail.search shows of a message. `opening` is the start of its first text."""
    text = _text_parts(message)[0].decode(opening) if opening else ""
    without_link_targets = re.sub(r"\]\(\S+\)", "]", text)
    return without_none(
        {
            "id": str(message.id),
            "from": message.people_text("from", 150),
            "to": message.people_text("to", 80) or None,
            "received": message.received,
            "subject": message.subject,
            "unread": "\\Seen" not in message.flags,
            "starred": "\\Flagged" in message.flags or None,
            "labels": message.labels[:10] or None,
            "attachments": sum(not part.is_text for part in message.parts) or None,
            "preview": one_line(without_link_targets, 160) or None,
        }
    )


def _openings(account: MailAccount, messages: list[ListedMessage]) -> dict[int, bytes]:
    """Return the start of each message's first text, by uid, with one request for each place where those are kept."""
    uids_by_section = defaultdict(list)
    for message in messages:
        if text_parts := _text_parts(message):
            uids_by_section[text_parts[0].section].append(message.id.uid)
    openings = {}
    for section, uids in uids_by_section.items():
        for uid, raw in account.section(uids, section, _PREVIEW_BYTES).items():
            if len(raw) == _PREVIEW_BYTES:  # Base64 that is cut within a line may not decode.
                raw = raw.rpartition(b"\n")[0] or raw
            openings[uid] = raw
    return openings
