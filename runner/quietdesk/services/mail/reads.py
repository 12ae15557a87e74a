"""What mail.folders, mail.search and mail.read answer."""

import re
from typing import Any

from quietdesk.base.errors import ToolError
from quietdesk.base.text import one_line
from quietdesk.model.tools import Arguments
from quietdesk.services.mail.account import MailAccount, imap_date
from quietdesk.services.mail.message import Id, ListedMessage, MailPart
from quietdesk.services.toolbox import ToolReply, compact, day, excerpt, filled

PAGE_SIZE = 50
_MOST_WORDS = 8
_PREVIEW_BYTES = 24_000
_TEXT_BYTES = 1_000_000
_MOST_TEXTS = 10
_MOST_ATTACHMENTS = 30


def folders(account: MailAccount, arguments: Arguments) -> str:
    uses = {folder.name: use for use, folder in reversed(account.special.items())}
    return compact({"folders": [filled({"name": f.name, "use": uses.get(f.name)}) for f in account.folders]})


def search(account: MailAccount, arguments: Arguments) -> str:
    criteria = [f"{key.upper()} {imap_date(day(arguments, key))}" for key in ("since", "before") if key in arguments]
    if "unread" in arguments:
        criteria.append("UNSEEN" if arguments["unread"] else "SEEN")
    words = re.findall(r'"([^"]+)"|(\S+)', one_line(arguments.get("words", "")))
    if len(words) > _MOST_WORDS:
        raise ToolError(f"Search for at most {_MOST_WORDS} words or quoted phrases.")
    texts = [("TEXT", phrase or word) for phrase, word in words]
    texts += [(key.upper(), one_line(arguments[key])) for key in ("from", "to", "subject") if key in arguments]
    folder = account.folder(arguments.get("folder", "INBOX"))
    account.open(folder)
    uids = account.newest_first(account.search(criteria, texts))
    page, size = int(arguments.get("page", 1)), int(arguments.get("limit", PAGE_SIZE))
    messages = account.messages(uids[(page - 1) * size : page * size])
    openings = _openings(account, messages)
    summaries, literal_summaries = [], []
    for message in messages:
        opening = openings.get(message.id.uid, b"")
        summaries.append(_summary(message, opening))
        literal_summaries.append(_summary(message.literal(), opening))
    reply = {"folder": folder.name, "total": len(uids), "next_page": page + 1 if page * size < len(uids) else None}
    return ToolReply(compact(reply | {"messages": summaries}), former=compact(reply | {"messages": literal_summaries}))


def read(account: MailAccount, arguments: Arguments) -> str:
    """This reply tells whether an action's target changed. Opening or labelling a message must leave it as it is."""
    message = account.locate(Id.parse(arguments["id"]))
    uid = message.id.uid
    contents = [account.section([uid], part.section, _TEXT_BYTES).get(uid, b"") for part in _texts(message)]
    answered = account.was_answered(message)
    reply = _whole(message, contents, answered, arguments)
    try:
        return ToolReply(reply, former=_whole(message.literal(), contents, answered, arguments))
    except ToolError:  # The literal text is shorter, and ends before the offset.
        return reply


def _texts(message: ListedMessage) -> list[MailPart]:
    return [part for part in message.parts if part.is_text][:_MOST_TEXTS]


def _whole(message: ListedMessage, contents: list[bytes], answered: bool | None, arguments: Arguments) -> str:
    shown = _texts(message)
    texts = [part.decode(content) for part, content in zip(shown, contents, strict=True)]
    if any(part.size > _TEXT_BYTES for part in shown):
        texts.append("[The rest of this message is too long to fetch.]")
    attachments = [part.listed() for part in message.parts if part not in shown]
    return compact(
        {
            "id": arguments["id"],
            "folder": "INBOX" if "\\Inbox" in message.gmail_labels else message.id.folder,
            **{header: message.named(header) or None for header in ("from", "reply_to", "to", "cc")},
            "received": message.received,
            "subject": message.subject,
            "answered": answered,
            "attachments": attachments[:_MOST_ATTACHMENTS] or None,
            "more_attachments": len(attachments[_MOST_ATTACHMENTS:]) or None,
            "body": excerpt("\n\n".join(filter(None, texts)), arguments),
        }
    )


def _summary(message: ListedMessage, opening: bytes) -> dict[str, Any]:
    text = _texts(message)[0].decode(opening) if opening else ""
    preview = one_line(re.sub(r"\]\(\S+\)", "]", text), 160)
    return filled(
        {
            "id": str(message.id),
            "from": message.named("from", 150),
            "to": message.named("to", 80) or None,
            "received": message.received,
            "subject": message.subject,
            "unread": "\\Seen" not in message.flags,
            "starred": "\\Flagged" in message.flags or None,
            "labels": message.labels[:10] or None,
            "attachments": sum(not part.is_text for part in message.parts) or None,
            "preview": preview or None,
        }
    )


def _openings(account: MailAccount, messages: list[ListedMessage]) -> dict[int, bytes]:
    """Return the start of each message's first text, by uid, with one request for each place where those are kept."""
    first = {m.id.uid: part for m in messages for part in reversed(m.parts) if part.is_text}
    openings = {}
    for section in {part.section for part in first.values()}:
        uids = [uid for uid, part in first.items() if part.section == section]
        for uid, raw in account.section(uids, section, _PREVIEW_BYTES).items():
            if len(raw) == _PREVIEW_BYTES:  # Base64 that is cut within a line may not decode.
                raw = raw.rpartition(b"\n")[0] or raw
            openings[uid] = raw
    return openings
