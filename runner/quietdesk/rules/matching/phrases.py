"""Finding banned words in a call's arguments."""

import re
import unicodedata
from urllib.parse import unquote

_DEEPEST, _LARGEST = 64, 2_000_000
# A letter or digit of a script that puts spaces between its words.
_LETTER = r"[^\W_\u0e00-\u0eff\u2e80-\ud7ff]"


def phrase(term: str) -> str | None:
    """The words that a quoted term stands for, or None if no text would hold them."""
    term = re.sub(r"\\(?=[_*#])", "", term).rstrip(",.;")
    term = term[2:-2] if term.startswith("**") and term.endswith("**") else term
    return term if _folded(term) and "*" not in term else None


def searchable(arguments: object) -> str | None:
    """All the text in `arguments` but the names of its top-level fields. None if there is too much to search."""
    texts, size = [], 0
    waiting = [(arguments, 0)]
    while waiting:
        value, depth = waiting.pop()
        if isinstance(value, dict):
            waiting += [(each, depth + 1) for each in (*value.values(), *(value if depth else ()))]
        elif isinstance(value, list | tuple):
            waiting += [(each, depth + 1) for each in value]
        elif value is not None:
            texts.append(str(value))
            size += len(texts[-1])
        size += 1
        if depth > _DEEPEST or size > _LARGEST:
            return None
    text = "\0".join(texts)
    # In an address, "the%20payroll" and "acme+corp" are still those words.
    return _folded(f"{text}\0{unquote(text.replace('+', ' '))}" if "://" in text else text)


def holds(text: str, phrase: str) -> bool:
    """Whether `searchable` text holds the phrase as whole words."""
    words = _folded(phrase)
    if words not in text:
        return False
    before = f"(?<!{_LETTER})" if re.match(_LETTER, words[0]) else ""
    after = f"(?!{_LETTER})" if re.match(_LETTER, words[-1]) else ""
    return bool(re.search(before + re.escape(words) + after, text))


def _folded(text: str) -> str:
    if not text.isascii():
        hidden = {ord(char): None for char in set(text) if unicodedata.category(char) == "Cf"}
        text = unicodedata.normalize("NFKC", text.translate(hidden)).replace("\u2019", "'")
    return " ".join(text.casefold().split())
