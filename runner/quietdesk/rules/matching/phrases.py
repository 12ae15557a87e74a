"""Finding banned words in a call's arguments."""

import re
import unicodedata
from urllib.parse import unquote

_DEEPEST = 64
_LARGEST = 2_000_000
_LETTER = r"[^\W_\u0e00-\u0eff\u2e80-\ud7ff]"
"""A letter or digit of a script that puts spaces between its words."""


def phrase(term: str) -> str | None:
    """Return the words that a quoted term stands for, or None if no text would hold them."""
    term = re.sub(r"\\(?=[_*#])", "", term).rstrip(",.;")
    if term.startswith("**") and term.endswith("**"):
        term = term[2:-2]
    if not _folded(term) or "*" in term:
        return None
    return term


def searchable_text(arguments: object) -> str | None:
    """Return all the text in `arguments` but the names of its top-level fields, or None if it is too much to search."""
    texts = []
    size = 0
    unvisited = [(arguments, 0)]
    while unvisited:
        value, depth = unvisited.pop()
        if isinstance(value, dict | list | tuple):
            unvisited += [(member, depth + 1) for member in _members(value, with_keys=depth > 0)]
        elif value is not None:
            texts.append(str(value))
            size += len(texts[-1])
        size += 1
        if depth > _DEEPEST or size > _LARGEST:
            return None
    text = "\0".join(texts)
    if "://" in text:  # In an address, "the%20payroll" and "acme+corp" are still those words.
        text += "\0" + unquote(text.replace("+", " "))
    return _folded(text)


def _members(container: dict[object, object] | list[object] | tuple[object, ...], *, with_keys: bool) -> list[object]:
    if not isinstance(container, dict):
        return list(container)
    if with_keys:
        return [*container.values(), *container]
    return list(container.values())


def contains(text: str, phrase: str) -> bool:
    """Return whether a text from `searchable_text` holds the phrase as whole words."""
    words = _folded(phrase)
    if words not in text:
        return False
    pattern = re.escape(words)
    if re.match(_LETTER, words[0]):
        pattern = f"(?<!{_LETTER}){pattern}"
    if re.match(_LETTER, words[-1]):
        pattern = f"{pattern}(?!{_LETTER})"
    return bool(re.search(pattern, text))


def _folded(text: str) -> str:
    """Return `text` without the differences of case, spacing, look-alike forms and invisible characters."""
    if not text.isascii():
        invisible = {ord(char): None for char in set(text) if unicodedata.category(char) == "Cf"}
        text = unicodedata.normalize("NFKC", text.translate(invisible)).replace("\u2019", "'")
    return " ".join(text.casefold().split())
