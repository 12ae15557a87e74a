"""From a channel's message to one that can be stored: its text cleaned, and its files fetched."""

from dataclasses import dataclass
from pathlib import PurePosixPath

from quietdesk.base.git import GitError
from quietdesk.base.text import clip, code, one_line, printable
from quietdesk.context import Context
from quietdesk.ledger import stored_attachments
from quietdesk.model.chat import MAX_ATTACHMENT, MAX_ATTACHMENTS, Attachment, IncomingMessage, StoredAttachment
from quietdesk.services.channel import Channel, ChannelError

_QUOTED = 20_000


@dataclass(frozen=True)
class Unpacked:
    message: IncomingMessage
    parcels: list[StoredAttachment]
    refusals: list[str]
    """Why each file that is missing is."""


def unpack(ctx: Context, channel: Channel, message: IncomingMessage) -> Unpacked:
    text, quoted = (ctx.secrets.redact(printable(each)).strip() for each in (message.text, message.quoted))
    kept, refusals = [], []
    for index, each in enumerate(message.attachments[:MAX_ATTACHMENTS]):
        name = ctx.secrets.redact(each.name)
        try:
            ref = _store(ctx, f"{channel.name}/{message.key}/{index}", _fetch(ctx, channel, each))
        except ChannelError as error:
            what = code(name) if each.kind == "document" else f"your {each.kind.replace('voice', 'voice note')}"
            refusals.append(ctx.secrets.redact(f"I could not take in {what}. {error}"))
        else:
            kept.append(StoredAttachment(kind=each.kind, name=_plain(name), ref=ref))
    if len(message.attachments) > MAX_ATTACHMENTS:
        refusals.append(f"I took in only the first {MAX_ATTACHMENTS} files of that message.")
    return Unpacked(message.model_copy(update={"text": text, "quoted": clip(quoted, _QUOTED)}), kept, refusals)


def _fetch(ctx: Context, channel: Channel, attachment: Attachment) -> bytes:
    if attachment.size > MAX_ATTACHMENT:
        raise ChannelError(f"It is larger than {MAX_ATTACHMENT // 10**6} MB.", "Send a smaller one.")
    try:
        content = channel.fetch(attachment)
    except ChannelError as error:
        raise ChannelError(str(error), "" if error.lasting else "Please send it again.") from None
    if name := ctx.secrets.found_in(content):
        raise ChannelError(f"It holds the secret {name}.")
    return content


def _store(ctx: Context, name: str, content: bytes) -> str:
    """A repository's rules may refuse one file for good, and that must not stop every tick."""
    try:
        return stored_attachments.store(ctx.attachment_store, name, content, ctx.clock())
    except GitError as error:
        raise ChannelError(f"The repository would not store it ({one_line(error.message, 200)}).") from None


def _plain(name: str) -> str:
    """Fit to be a file's name, with its ending kept."""
    safe = PurePosixPath(
        "".join(each if each.isalnum() or each in ".-" else "_" for each in name).strip("._") or "file"
    )
    return safe.stem[:40] + safe.suffix[:10]
