"""Finding folders and messages. Nothing here changes the mailbox: folders open read-only, and bodies are peeked at."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import cached_property

from imap_tools.consts import SHORT_MONTH_NAMES

from quietdesk.base.errors import ToolError
from quietdesk.base.text import one_line
from quietdesk.services.mail.imap import ImapConnection, quoted
from quietdesk.services.mail.message import HEADERS, Fetched, Id, ListedMessage, arrival, decode_name

SORTED = 1000
"""How many of the matches that were filed last are sorted by arrival. Gmail has no SORT, so it is done here."""
_BATCH = 500
_USUAL_NAMES = {
    "archive": ("archive", "archives"),
    "drafts": ("drafts", "draft"),
    "sent": ("sent", "sent items", "sent messages"),
    "all": (),
    "junk": ("junk", "spam"),
    "trash": ("trash", "deleted items", "deleted messages"),
}


@dataclass(frozen=True)
class Folder:
    name: str
    wire: bytes
    """The name as the server wrote it, quoted."""
    attributes: frozenset[str]


class MailAccount:
    """The mailbox, for the length of one call."""

    def __init__(self, connection: ImapConnection) -> None:
        self.imap = connection
        self.is_gmail = "X-GM-EXT-1" in connection.extensions
        self._open = ("", 0)

    @cached_property
    def folders(self) -> list[Folder]:
        listing = self.imap.ask("LIST", '""', '"*"', reply="LIST")
        folders = [
            Folder(decode_name(name), quoted(name), frozenset(a.decode().lower() for a in attributes))
            for attributes, name in zip(listing[::3], listing[2::3], strict=True)
        ]
        return [folder for folder in folders if not folder.attributes & {"\\noselect", "\\nonexistent"}]

    @cached_property
    def special(self) -> dict[str, Folder]:
        """By use. Gmail translates its folders' names, so the server's own marks count first."""
        found = {"inbox": Folder("INBOX", b"INBOX", frozenset())}
        for use, names in _USUAL_NAMES.items():
            marked = [folder for folder in self.folders if f"\\{use}" in folder.attributes]
            named = [f for f in self.folders if f.name.lower().removeprefix("inbox.").removeprefix("inbox/") in names]
            if use == "archive" and self.is_gmail:
                marked, named = [folder for folder in self.folders if "\\all" in folder.attributes], []
            if marked or named:
                found[use] = (marked or named)[0]
        return found

    def folder(self, name: str) -> Folder:
        """By its name or its use."""
        exact = [folder for folder in self.folders if folder.name == name]
        similar = [folder for folder in self.folders if folder.name.lower() == name.lower()]
        if found := next(iter(exact), None) or self.special.get(name.lower()) or next(iter(similar), None):
            return found
        raise ToolError(f"There is no folder named {one_line(name)!r}. mail.folders lists them.")

    def open(self, folder: Folder, writable: bool = False) -> None:
        self.imap.open_folder(folder.wire, writable)
        self._open = (folder.name, int(self.imap.told("UIDVALIDITY")[0]))

    def search(self, criteria: Sequence[str], texts: Iterable[tuple[str, str]] = ()) -> set[int]:
        """Each of `texts` is a search key and its text, which travels as a literal and so is never read as syntax."""
        command = ("UID", "SEARCH", "CHARSET", "UTF-8", "UNDELETED", *criteria)
        # imaplib sends one literal a command.
        replies = [self.imap.ask(*command, key, literal=text.encode(), reply="SEARCH") for key, text in texts]
        replies = replies or [self.imap.ask("UID", "SEARCH", "UNDELETED", *criteria, reply="SEARCH")]
        return set.intersection(*({int(uid) for uid in reply} for reply in replies))

    def fetch(self, uids: Sequence[int], items: str) -> dict[int, Fetched]:
        """Without the messages that have just gone, and the news of others that a server may slip in."""
        found: dict[int, Fetched] = {}
        for start in range(0, len(uids), _BATCH):
            batch = ",".join(map(str, uids[start : start + _BATCH]))
            for values in self.imap.ask("UID", "FETCH", batch, f"(UID {items})", reply="FETCH")[1::2]:
                fetched = {name.decode().upper(): value for name, value in zip(values[::2], values[1::2], strict=True)}
                if any(name not in ("UID", "FLAGS", "MODSEQ", "X-GM-LABELS") for name in fetched):
                    found[int(fetched["UID"])] = fetched
        return {uid: found[uid] for uid in uids if uid in found}

    def newest_first(self, uids: set[int]) -> list[int]:
        filed = sorted(uids, reverse=True)
        times = {uid: arrival(fetched) for uid, fetched in self.fetch(filed[:SORTED], "INTERNALDATE").items()}
        return sorted(times, key=lambda uid: -times[uid]) + filed[SORTED:]

    def messages(self, uids: Sequence[int]) -> list[ListedMessage]:
        items = f"FLAGS INTERNALDATE BODYSTRUCTURE {'X-GM-LABELS X-GM-THRID ' if self.is_gmail else ''}{HEADERS}"
        return [ListedMessage(*self._open, fetched) for fetched in self.fetch(uids, items).values()]

    def section(self, uids: Sequence[int], section: str, limit: int) -> dict[int, bytes]:
        fetched = self.fetch(uids, f"BODY.PEEK[{section}]<0.{limit}>")
        return {uid: items.get(f"BODY[{section}]<0>") or b"" for uid, items in fetched.items()}

    def locate(self, wanted: Id) -> ListedMessage:
        """The message, where it was or else in the archive or the inbox. Its folder is left open."""
        origin = [folder for folder in self.folders if folder.name == wanted.folder]
        usual = [self.special[use] for use in ("archive", "inbox") if use in self.special]
        for folder in dict.fromkeys(origin + usual):
            if message := self.find(wanted, folder):
                return message
        raise ToolError(
            f"That message is no longer in {one_line(wanted.folder)}, nor in the archive: it was moved or deleted."
        )

    def find(self, wanted: Id, folder: Folder) -> ListedMessage | None:
        self.open(folder)
        if self._open == (wanted.folder, wanted.validity) and (message := self._among([wanted.uid], wanted)):
            return message
        # A server counts days in a zone of its own choosing.
        day = datetime.fromtimestamp(wanted.arrived, UTC).date()
        near = self.search(["SINCE", imap_date(day - timedelta(1)), "BEFORE", imap_date(day + timedelta(2))])
        times = self.fetch(sorted(near, reverse=True), "INTERNALDATE")
        return self._among([uid for uid, fetched in times.items() if arrival(fetched) == wanted.arrived], wanted)

    def was_answered(self, message: ListedMessage) -> bool:
        """Not every mail program sets the flag, so the sent mail is consulted too. That changes the open folder."""
        if "\\Answered" in message.flags:
            return True
        own = message.message_ids("Message-ID")
        if not own or "sent" not in self.special:
            return False
        self.open(self.special["sent"])
        if self.is_gmail:
            uids = self.search(["X-GM-THRID", str(message.gmail_thread)])
        else:
            since = datetime.fromtimestamp(message.id.arrived, UTC).date() - timedelta(1)
            uids = self.search(["SINCE", imap_date(since)], [("HEADER In-Reply-To", own[0])])
        return any(own[0] in sent.message_ids("In-Reply-To") for sent in self.messages(sorted(uids)[-100:]))

    def _among(self, uids: Sequence[int], wanted: Id) -> ListedMessage | None:
        same = (m for m in self.messages(uids) if m.id.digest == wanted.digest and "\\Deleted" not in m.flags)
        return next(same, None)


def imap_date(day: date) -> str:
    return f"{day.day}-{SHORT_MONTH_NAMES[day.month - 1]}-{day.year:04}"
