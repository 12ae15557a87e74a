"""From a channel's message to one that can be stored: its text cleaned, and its files fetched."""

from dataclasses import dataclass
from pathlib import PurePosixPath

from quietdesk.base.git import GitError
from quietdesk.base.text import clip, code, one_line, printable
from quietdesk.context import Context
from quietdesk.ledger import stored_attachments
from quietdesk.model.chat import MAX_ATTACHMENT_BYTES, MAX_ATTACHMENTS, Attachment, IncomingMessage, StoredAttachment
from quietdesk.services.channel import Channel, ChannelError

_LONGEST_QUOTE = 20_000


@dataclass(frozen=True)
class UnpackedMessage:
    message: IncomingMessage
    attachments: list[StoredAttachment]
    refusals: list[str]
    """For the owner: which files were not taken in, and why."""

    @property
    def has_content(self) -> bool:
        """Whether there is something for a role to answer. A quote alone counts only if no file was refused."""
        return bool(self.message.text or self.attachments or (self.message.quoted and not self.refusals))


def unpack(ctx: Context, channel: Channel, message: IncomingMessage) -> UnpackedMessage:
    stored = []
    refusals = []
    for index, attachment in enumerate(message.attachments[:MAX_ATTACHMENTS]):
        name = ctx.secrets.redact(attachment.name)
        try:
            content = _fetch(ctx, channel, attachment)
            ref = _store(ctx, f"{channel.name}/{message.key}/{index}", content)
        except ChannelError as error:
            refusals.append(ctx.secrets.redact(f"I could not take in {_in_words(attachment, name)}. {error}"))
        else:
            stored.append(StoredAttachment(kind=attachment.kind, name=_safe_file_name(name), ref=ref))
    if len(message.attachments) > MAX_ATTACHMENTS:
        refusals.append(f"I took in only the first {MAX_ATTACHMENTS} files of that message.")
    text = _cleaned(ctx, message.text)
    quoted = clip(_cleaned(ctx, message.quoted), _LONGEST_QUOTE)
    return UnpackedMessage(message.model_copy(update={"text": text, "quoted": quoted}), stored, refusals)


def _cleaned(ctx: Context, text: str) -> str:
    return ctx.secrets.redact(printable(text)).strip()


def _fetch(ctx: Context, channel: Channel, attachment: Attachment) -> bytes:
    if attachment.size > MAX_ATTACHMENT_BYTES:
        raise ChannelError(f"It is larger than {MAX_ATTACHMENT_BYTES // 10**6} MB.", "Send a smaller one.")
    try:
        content = channel.fetch(attachment)
    except ChannelError as error:
        raise ChannelError(str(error), "" if error.lasting else "Please send it again.") from None
    if secret := ctx.secrets.found_in(content):
        raise ChannelError(f"It holds the secret {secret}.")
    return content


def _store(ctx: Context, name: str, content: bytes) -> str:
    """Store a file and return its ref."""
    try:
        return stored_attachments.store(ctx.attachment_store, name, content, ctx.clock())
    except GitError as error:  # A repository's rules may refuse one file for good, and that must not stop every tick.
        raise ChannelError(f"The repository would not store it ({one_line(error.message, 200)}).") from None


def _in_words(attachment: Attachment, name: str) -> str:
    if attachment.kind == "document":
        return code(name)
    if attachment.kind == "voice":
        return "your voice note"
    return f"your {attachment.kind}"


def _safe_file_name(name: str) -> str:
    """Return a short name of harmless characters, with the same extension."""
    harmless = "".join(character if character.isalnum() or character in ".-" else "_" for character in name)
    path = PurePosixPath(harmless.strip("._") or "file")
    return path.stem[:40] + path.suffix[:10]
