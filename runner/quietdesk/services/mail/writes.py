"""Labelling, archiving and drafting. None of them sends or deletes mail."""

import re
from email.header import Header
from email.mime.text import MIMEText
from email.policy import compat32
from email.utils import formataddr, formatdate, make_msgid

from imap_tools.imap_utf7 import utf7_encode
from imap_tools.utils import EmailAddress

from quietdesk.base.errors import OutcomeUnknown, ToolError
from quietdesk.base.text import one_line
from quietdesk.model.tools import Arguments
from quietdesk.services.mail.account import Folder, MailAccount
from quietdesk.services.mail.imap import ImapRefused, quoted
from quietdesk.services.mail.message import ListedMessage, MailId, format_address

_RESERVED = re.compile(r"[\\$^\[].*|inbox|trash|bin|spam|junk|deleted|sent|drafts?|starred|important|unread", re.I)
"""Labels with which a server or a mail program would delete, hide or move a message."""
_ADDRESS = re.compile(r"[\w.!#$%&'*+/=?^`{|}~-]+@[\w.-]+", re.ASCII)
_MOST_RECIPIENTS = 5


def label(account: MailAccount, arguments: Arguments) -> str:
    name = one_line(arguments["label"])
    if not name or _RESERVED.fullmatch(name):
        raise ToolError(f"{name!r} is reserved by mail systems. Choose another label.")
    message = _open_for_change(account, arguments)
    if account.is_gmail:
        item = "X-GM-LABELS"
        value = quoted(utf7_encode(name))
    else:
        name = re.sub(r'[ (){%*"\\\]]', "_", name)  # A keyword is an atom, which cannot hold these.
        item = "FLAGS"
        value = utf7_encode(name)
        permanent_flags = account.imap.last_values("PERMANENTFLAGS")
        if permanent_flags and not {b"\\*", value} & set(permanent_flags[0]):
            raise ToolError("This mail server does not keep labels.")
    sign, verb = ("-", "Removed") if arguments.get("remove") else ("+", "Added")
    account.imap.attempt.mark_write_sent()
    account.imap.command("UID", "STORE", str(message.id.uid), sign + item, b"(%s)" % value)
    return f"{verb} the label {name}."


def archive(account: MailAccount, arguments: Arguments) -> str:
    imap = account.imap
    destination = _special_folder(account, "archive", "All Mail" if account.is_gmail else "Archive")
    message = _open_for_change(account, arguments)
    uid = str(message.id.uid)
    if account.is_gmail:
        imap.attempt.mark_write_sent()
        imap.command("UID", "STORE", uid, "-X-GM-LABELS", "(\\Inbox)")
    elif message.id.folder == destination.name:
        return f"It was in {destination.name} already."
    elif "MOVE" in imap.extensions:
        imap.attempt.mark_write_sent()
        imap.command("UID", "MOVE", uid, destination.wire_name)
    elif "UIDPLUS" in imap.extensions:
        imap.attempt.mark_write_sent()
        imap.command("UID", "COPY", uid, destination.wire_name)
        try:
            imap.command("UID", "STORE", uid, "+FLAGS.SILENT", "(\\Deleted)")
            imap.command("UID", "EXPUNGE", uid)
        except ImapRefused as error:
            raise OutcomeUnknown(f"It was copied to {destination.name}, but the original remains. {error}") from None
    else:
        raise ToolError("This mail server cannot move one message without expunging others (no MOVE or UIDPLUS).")
    return f"Archived in {destination.name}."


def draft_reply(account: MailAccount, arguments: Arguments, owner: str) -> str:
    drafts = _special_folder(account, "drafts", "Drafts")
    original = account.locate(MailId.parse(arguments["id"]))
    to = recipients(original)
    draft = _compose_reply(original, to, owner, arguments["body"])
    account.imap.attempt.mark_write_sent()
    account.imap.command("APPEND", drafts.wire_name, "(\\Draft \\Seen)", literal=draft)
    return f"Saved a draft to {', '.join(map(format_address, to))} in {drafts.name}. It has not been sent."


def _compose_reply(original: ListedMessage, to: list[EmailAddress], owner: str, body: str) -> bytes:
    draft = MIMEText(re.sub(r"\r\n?|\n", "\r\n", body), "plain", "utf-8")
    domain = "quietdesk.invalid"
    if _ADDRESS.fullmatch(owner):
        draft["From"] = owner
        domain = owner.partition("@")[2]
    draft["To"] = ", ".join(formataddr((one_line(address.name, 60), address.email)) for address in to)
    # The older header API writes text as it is. The newer one decodes it first, which can yield a line break.
    draft["Subject"] = Header(reply_subject(original), header_name="Subject")  # type: ignore[assignment]
    draft["Date"] = formatdate(usegmt=True)
    draft["Message-ID"] = make_msgid(domain=domain)
    if original_ids := original.message_ids("Message-ID"):
        earlier = original.message_ids("References") or original.message_ids("In-Reply-To")[:1]
        first_and_latest = earlier[:1] + earlier[1:][-20:]
        draft["In-Reply-To"] = original_ids[0]
        draft["References"] = "\r\n ".join([*first_and_latest, original_ids[0]])
    return draft.as_bytes(policy=compat32.clone(linesep="\r\n", max_line_length=998))


def recipients(original: ListedMessage) -> list[EmailAddress]:
    """Return whom a reply goes to: the message's Reply-To, or else its sender."""
    for header in ("reply_to", "from"):
        if usable := [address for address in original.people(header) if _ADDRESS.fullmatch(address.email)]:
            return usable[:_MOST_RECIPIENTS]
    raise ToolError("That message has no address that a reply could go to.")


def reply_subject(original: ListedMessage) -> str:
    if original.subject.lower().startswith("re:"):
        return original.subject
    return f"Re: {original.subject}".strip()


def _open_for_change(account: MailAccount, arguments: Arguments) -> ListedMessage:
    """Return the message, with its folder open for writing."""
    message = account.locate(MailId.parse(arguments["id"]))
    # Gmail hides the open folder's own label, and ignores its removal. All Mail has no label of its own.
    if account.is_gmail and "archive" in account.special:
        in_all_mail = account.find(message.id, account.special["archive"])
        if not in_all_mail:
            raise ToolError("That message is in Spam or Trash, where it is left alone.")
        message = in_all_mail
    account.open(account.folder(message.id.folder), writable=True)
    if account.imap.last_values("UIDVALIDITY") != [b"%d" % message.id.validity]:
        raise ToolError(f"The server has just renumbered {message.id.folder}. Try again.")
    if "READ-ONLY" in account.imap.untagged_responses:
        raise ToolError(f"The folder {message.id.folder} is read-only.")
    return message


def _special_folder(account: MailAccount, use: str, name: str) -> Folder:
    if use not in account.special:
        fix = 'Tick its "Show in IMAP" under Settings, Labels.' if account.is_gmail else "Create one of that name."
        raise ToolError(f"The mailbox shows no {name} folder. {fix}")
    return account.special[use]
