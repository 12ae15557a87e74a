"""The host of an address, and patterns for it."""

import re
from urllib.parse import urlsplit

_LONGEST_NAME = 254
_AMBIGUOUS_LETTERS = "[\u00df\u03c2\u200c\u200d]"
"""The two standards for international names send these letters to different hosts."""


def pattern(term: str) -> str | None:
    """Return the pattern that a term stands for: `example.org` or `*.example.org`.

    Returns None for anything else, since a port or a path would not be checked.
    """
    term = re.sub(r"(?i)^https?://", "", term).removesuffix("/")
    name = _ascii_name(re.sub(r"^\*?\.", "", term))
    if not name:
        return None
    if term.startswith(("*", ".")):
        return f"*.{name}"
    if "." in name or name == "localhost":
        return name
    return None


def host(url: str) -> str | None:
    """Return the host of an address, or None if two programs might read it differently, as with a user name in it."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return None
    if parts.scheme not in ("http", "https") or re.search(r"[@\\]", parts.netloc) or not url.isprintable():
        return None
    return _ascii_name(parts.hostname or "")


def covers(pattern: str, host: str) -> bool:
    """Return whether a pattern covers a host. `*.example.org` covers example.org itself too."""
    if host == pattern.removeprefix("*."):
        return True
    return pattern.startswith("*.") and host.endswith(pattern[1:])


def _ascii_name(name: str) -> str | None:
    """Return a host name in lower-case ASCII, or None if it is not clearly one name."""
    if len(name) > _LONGEST_NAME or re.search(_AMBIGUOUS_LETTERS, name):
        return None
    if not name.isascii():
        try:
            name = name.encode("idna").decode()
        except UnicodeError:
            return None
    name = name.lower().removesuffix(".")
    if not re.fullmatch(r"[\w-]+(?:\.[\w-]+)*", name):
        return None
    return name
