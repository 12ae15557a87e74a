"""Turning labelled bytes into text as a browser does, since senders often name a narrower charset than they use."""

import codecs
import re

import webencodings  # type: ignore[import-untyped]

_DECLARED = re.compile(rb"""<(?:meta[^<>]*charset|\?xml[^<>]*encoding)\s*=\s*["']?([\w-]+)""", re.IGNORECASE)
_WIDER = {"gbk": "gb18030", "iso2022_jp": "iso2022_jp_ext"}
"""Python's codecs of these names lack characters that browsers read."""


def decode(data: bytes, label: str | None) -> str:
    """Return the text. A byte order mark beats the label, and what cannot be decoded shows as U+FFFD."""
    text: str = webencodings.decode(data, encoding(label))[0]
    return text


def decode_document(data: bytes, label: str | None) -> str:
    """Return the text of a page or a feed, which may declare its own charset where no header does."""
    declared = _DECLARED.search(data[:4096])
    # A declaration that could be read as ASCII is not in UTF-16, whatever it says.
    if not label and declared and not declared[1].lower().startswith(b"utf-16"):
        label = declared[1].decode()
    return decode(data, label)


def encoding(label: str | None) -> webencodings.Encoding:
    """Return the encoding for a label, named as Python's codec is. UTF-8 stands for ASCII and for an unknown label."""
    name = "utf-8"
    if label and label.isascii() and "ascii" not in label.lower():
        standard = webencodings.lookup(label)
        if standard and standard.name not in ("replacement", "x-user-defined"):
            name = _WIDER.get(standard.codec_info.name, standard.codec_info.name)
        elif _is_charset(label):  # Browsers refuse some that mail still uses, such as UTF-7 and ISO-2022-KR.
            name = label
    return webencodings.Encoding(name, codecs.lookup(name))


def _is_charset(label: str) -> bool:
    """Return whether Python can decode any bytes by `label`. It also has codecs such as base64 and IDNA."""
    try:
        b"\xff".decode(label, "replace")
    except (LookupError, ValueError):
        return False
    return True
