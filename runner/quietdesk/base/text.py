"""Other people's text, made fit to stand inside ours."""

import re

_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Without terminal escapes, direction overrides and halves of surrogate pairs."""
    return _UNPRINTABLE.sub("", text)


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1].rstrip() + "…"


def one_line(text: str, limit: int = 300) -> str:
    return clip(" ".join(printable(text).split()), limit)


def fenced(text: str, language: str = "") -> str:
    """A Markdown code block that `text` cannot close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def code(text: str) -> str:
    """A Markdown code span that `text` cannot close."""
    return f"`{one_line(text, 1024).replace('`', chr(39))}`"


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def plain(text: str) -> str:
    """Undo what phone keyboards do to quotes and spaces."""
    return text.translate(str.maketrans("\u201c\u201d\u201e\u2018\u2019\u00a0\u202f", '"""\'\'  ', "\u200b"))


def abridged(lines: list[str], most: int) -> list[str]:
    return lines if len(lines) <= most else [*lines[:most], f"and {len(lines) - most} more"]


def size(text: str) -> int:
    """In UTF-16 units, which is never less than the number of characters, however those are counted."""
    return len(text.encode("utf-16-le")) // 2
