"""The host of an address, and patterns for it."""

import re
from urllib.parse import urlsplit


def pattern(term: str) -> str | None:
    """`example.org` or `*.example.org`; None for anything else, since a port or a path would not be checked."""
    term = re.sub(r"(?i)^https?://", "", term).removesuffix("/")
    name = _ascii(re.sub(r"^\*?\.", "", term))
    if not name or not ("." in name or name == "localhost" or term[0] in "*."):
        return None
    return f"*.{name}" if term[0] in "*." else name


def host(url: str) -> str | None:
    """None for an address that two programs might read differently, such as one with a user name."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return None
    if parts.scheme not in ("http", "https") or re.search(r"[@\\]", parts.netloc) or not url.isprintable():
        return None
    return _ascii(parts.hostname or "")


def covers(pattern: str, host: str) -> bool:
    return host == pattern.removeprefix("*.") or (pattern.startswith("*.") and host.endswith(pattern[1:]))


def _ascii(name: str) -> str | None:
    # The two standards for international names send these letters to different hosts.
    if len(name) > 254 or re.search("[\u00df\u03c2\u200c\u200d]", name):
        return None
    try:
        name = (name if name.isascii() else name.encode("idna").decode()).lower().removesuffix(".")
    except UnicodeError:
        return None
    return name if re.fullmatch(r"[\w-]+(?:\.[\w-]+)*", name) else None
