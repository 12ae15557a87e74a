"""A message as the server lists it, the id that finds it again, and its parts."""

import copy
import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from email.message import Message as Mime
from email.utils import parsedate_to_datetime
from functools import lru_cache
from itertools import takewhile
from typing import Any

from imap_tools.imap_utf7 import utf7_decode
from imap_tools.message import MailAttachment, MailMessage
from imap_tools.utils import EmailAddress, decode_value

from quietdesk.base import charsets
from quietdesk.base.errors import ToolError
from quietdesk.base.html_text import html_to_text
from quietdesk.base.text import one_line, printable

HEADERS = "BODY.PEEK[HEADER.FIELDS (FROM TO CC REPLY-TO SUBJECT DATE MESSAGE-ID IN-REPLY-TO REFERENCES)]<0.65536>"
Fetched = dict[str, Any]
"""The items of one FETCH reply, by name."""
_CHARSET_LABEL = re.compile(rb"""(?<==\?)[\w.:-]+(?=(?:\*[\w-]+)?\?[bq]\?)|(?<=\*=")[\w.:-]+(?=')""", re.IGNORECASE)
"""In an encoded word (RFC 2047), or in a parameter such as a file's name (RFC 2231)."""


@dataclass(frozen=True)
class Id:
    """A move changes the first three. The time of arrival and the headers' digest then find the message."""

    folder: str
    validity: int
    uid: int
    arrived: int
    digest: str

    def __str__(self) -> str:
        return f"{self.folder}:{self.validity}:{self.uid}:{self.arrived:x}{self.digest}"

    @classmethod
    def parse(cls, text: str) -> "Id":
        found = re.fullmatch(r"(.+):([0-9]{1,10}):([1-9][0-9]{0,9}):([0-9a-f]{1,9})([0-9a-f]{8})", text)
        if not found:
            raise ToolError("That is not a message's id. Copy the whole `id` from mail.search.")
        return cls(found[1], int(found[2]), int(found[3]), int(found[4], 16), found[5])


@dataclass(frozen=True)
class MailPart:
    section: str
    mime: Mime
    """Its headers only."""
    size: int
    is_literal: bool = False
    """See `Message.literal`."""

    @property
    def is_text(self) -> bool:
        attached = self.mime.get_content_disposition() == "attachment" or self.mime.get_filename()
        return self.mime.get_content_type() in ("text/plain", "text/html") and not attached

    def decode(self, raw: bytes) -> str:
        self.mime.set_payload(raw.decode("ascii", "surrogateescape"))
        data = self.mime.get_payload(decode=True)
        assert isinstance(data, bytes)
        label, is_html = self.mime.get_content_charset(), self.mime.get_content_subtype() == "html"
        if self.is_literal:
            text = _decoded_literally(data, label)
        else:
            text = charsets.decode_document(data, label) if is_html else charsets.decode(data, label)
            text = text.rstrip("\ufffd")  # Only the start of a long part is fetched, which can cut a character.
        return _readable(text, is_html)

    def listed(self) -> dict[str, Any]:
        size = self.size * 57 // 78 if self.mime["Content-Transfer-Encoding"].lower() == "base64" else self.size
        mime = self.mime if self.is_literal else _with_codec_names(self.mime)
        name = one_line(MailAttachment(mime).filename, 120)
        return {"name": name, "type": one_line(self.mime.get_content_type(), 80), "kb": -(-size // 1000)}


class ListedMessage:
    def __init__(self, folder: str, validity: int, fetched: Fetched) -> None:
        raw = next(value for name, value in fetched.items() if name.startswith("BODY[HEADER")) or b""
        self._as_sent = MailMessage.from_bytes(raw)
        self.flags: list[str] = [flag.decode(errors="replace") for flag in fetched["FLAGS"]]
        self.gmail_labels = [decode_name(label) for label in fetched.get("X-GM-LABELS") or ()]
        self.gmail_thread = int(fetched.get("X-GM-THRID") or 0)
        self.parts = list(_parts(fetched["BODYSTRUCTURE"], ""))
        label = next((part.mime.get_content_charset() for part in self.parts if part.is_text), None)
        in_utf8 = b"".join(_as_utf8(line, label) for line in raw.splitlines(keepends=True))
        self.headers = MailMessage.from_bytes(_relabelled(in_utf8))
        identity = [str(self._as_sent.obj[name]).split() for name in ("Message-ID", "Date", "From", "Subject")]
        digest = hashlib.sha256(ascii(identity).encode()).hexdigest()[:8]
        self.id = Id(folder, validity, int(fetched["UID"]), arrival(fetched), digest)

    def literal(self) -> "ListedMessage":
        """Return the message decoded by the letter of its charset labels, which is how release 0.1.0 digested it."""
        message = copy.copy(self)
        message.headers = self._as_sent
        message.parts = [replace(part, is_literal=True) for part in self.parts]
        return message

    @property
    def subject(self) -> str:
        try:
            return one_line(self.headers.subject, 250)
        except Exception:  # One sender's broken encoding must not spoil a whole page of results.
            return one_line(str(self.headers.obj["Subject"]), 250)

    @property
    def received(self) -> str:
        return f"{datetime.fromtimestamp(self.id.arrived, UTC):%Y-%m-%dT%H:%MZ}"

    @property
    def labels(self) -> list[str]:
        keywords = [decode_name(flag.encode()) for flag in self.flags if not flag.startswith(("\\", "$"))]
        return [one_line(label, 60) for label in self.gmail_labels + keywords if not label.startswith("\\")]

    def people(self, header: str) -> list[EmailAddress]:
        """`header` is from, to, cc or reply_to."""
        try:
            found = getattr(self.headers, f"{header}_values")
        except Exception:  # As for the subject.
            return []
        return list(found) if isinstance(found, tuple) else [found] if found else []

    def named(self, header: str, limit: int = 2000) -> str:
        return one_line(", ".join(map(person, self.people(header))), limit)

    def message_ids(self, header: str) -> list[str]:
        return re.findall(r"<[!-;=?-~]{1,900}>", str(self.headers.obj[header] or ""))


def person(address: EmailAddress) -> str:
    """The name is kept short and plain, so that it can neither push the address out of sight nor pose as one."""
    name = one_line(re.sub("[<>]", "", address.name), 60)
    return f"{name} <{address.email}>" if name and address.email else name or address.email


def arrival(fetched: Fetched) -> int:
    return max(0, int(parsedate_to_datetime(fetched["INTERNALDATE"].decode()).timestamp()))


def decode_name(name: bytes) -> str:
    """A folder's or a label's name. A keyword set by another program need not be valid modified UTF-7."""
    try:
        return utf7_decode(name) if re.fullmatch(rb"(?:[^&]|&[\w+,]*-)*", name) else name.decode()
    except ValueError:
        return name.decode(errors="replace")


def _decoded_literally(data: bytes, label: str | None) -> str:
    try:
        return decode_value(data, (label or "utf-8").replace("us-ascii", "utf-8"))
    except ValueError:  # The label names a codec that is not a charset.
        return ""


@lru_cache(maxsize=1)  # A part's literal form is decoded next, and is nearly always the same.
def _readable(text: str, is_html: bool) -> str:
    return html_to_text(printable(text)) if is_html else printable(text).strip()


def _as_utf8(line: bytes, body_label: str | None) -> bytes:
    """Return a header's line in UTF-8. Other raw bytes have no label, and are mostly in the charset of the body."""
    try:
        line.decode()
    except UnicodeDecodeError:
        is_unicode = charsets.encoding(body_label).name.startswith("utf")
        content = line.rstrip(b"\r\n")
        text = charsets.decode(content, "windows-1252" if is_unicode else body_label)
        return text.encode(errors="replace") + line[len(content) :]
    return line


def _relabelled(header: bytes) -> bytes:
    """Put the name of the right codec in place of each charset label, since the mail libraries take it literally."""

    def codec_name(label: re.Match[bytes]) -> bytes:
        return str(charsets.encoding(label[0].decode()).name).encode()

    return _CHARSET_LABEL.sub(codec_name, header)


def _with_codec_names(mime: Mime) -> Mime:
    relabelled = Mime()
    for name, value in mime.items():
        relabelled[name] = _relabelled(value.encode()).decode()
    return relabelled


def _parts(structure: list[Any], section: str) -> Iterator[MailPart]:
    """The leaves of a BODYSTRUCTURE (RFC 3501, 7.4.2), with one text out of each set of alternatives."""
    children = list(takewhile(lambda item: isinstance(item, list), structure))
    if not children:
        if isinstance(structure[1], bytes):  # Otherwise it is a multipart without parts, which some servers list.
            yield _leaf(structure, section or "1")
        return
    groups = [list(_parts(child, f"{section}.{n}".lstrip("."))) for n, child in enumerate(children, 1)]
    # The last alternative is what the owner's mail program shows. A plain one is often only "view this online".
    shown = next((group for group in reversed(groups) if any(part.is_text for part in group)), None)
    alternatives = structure[len(children)].lower() == b"alternative"
    for group in groups:
        yield from (part for part in group if not (alternatives and part.is_text and group is not shown))


def _leaf(structure: list[Any], section: str) -> MailPart:
    kind = b"/".join(structure[:2]).lower()
    at = 9 if kind.startswith(b"text/") else 11 if kind == b"message/rfc822" else 8
    declared = len(structure) > at and isinstance(structure[at], list)
    disposition: list[Any] = structure[at] if declared else [b"inline", None]
    mime = Mime()
    mime["Content-Type"] = _header(kind, structure[2])
    mime["Content-Disposition"] = _header(disposition[0], disposition[1])
    mime["Content-Transfer-Encoding"] = _header(structure[5] or b"7bit", None)
    return MailPart(section, mime, int(structure[6]))


def _header(value: bytes, parameters: list[bytes] | None) -> str:
    """Put together again, so that the standard library decodes charsets and file names."""
    pairs = zip((parameters or [])[::2], (parameters or [])[1::2], strict=False)
    written = [b'%s="%s"' % (name, re.sub(rb'["\\]', b"", text or b"")) for name, text in pairs]
    return b"; ".join([value, *written]).decode(errors="replace")
