"""The words to read out for an answer that was written in Markdown."""

import re
import unicodedata
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.token import Token

from quietdesk.base.text import printable

_REST = "The rest is in the text."
_MOST_PARSED = 20_000
_PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
_URL = re.compile(r"\b(?:[a-z]{2,12}://|www\.|mailto:)\S*[^\s.,;:!?)]", re.IGNORECASE)
_CHECKBOX = re.compile(r"^\[[ xX]\] ")
_SENTENCE_END = re.compile(r"[.!?…।؟][\"')\u201d]*(?= )|[。\uff01\uff1f]")


def script(markdown: str, limit: int) -> str:
    """Return what to read out, in at most `limit` characters. If code or the end is left out, it says so."""
    tokens = _PARSER.parse(printable(markdown[:_MOST_PARSED]))
    text = " ".join(_sentences(tokens))
    if not text:
        return "The answer is in the text."
    has_blocks = any(token.type in ("fence", "code_block", "html_block") for token in tokens)
    if len(text) <= limit and len(markdown) <= _MOST_PARSED and not has_blocks:
        return text
    room = limit - len(_REST) - 2
    if len(text) > room:
        text = _shortened(text, room)
    return f"{text} {_REST}"


def _shortened(text: str, room: int) -> str:
    """Return the sentences that fit in `room` or, where that would lose nearly all of it, the words that fit."""
    ends = [match.end() for match in _SENTENCE_END.finditer(text, 0, room + 1)]
    if ends and ends[-1] > room // 4:
        return text[: ends[-1]]
    return text[:room].rsplit(" ", 1)[0] + "."


def _sentences(tokens: list[Token]) -> Iterator[str]:
    """Yield each heading, paragraph, item and table row, ending in a stop so that the speaker pauses."""
    parts: list[str] = []
    for token in tokens:
        if token.type == "inline" and (words := _words(token)):
            parts.append(words)
        elif token.type in ("heading_close", "paragraph_close", "tr_close") and parts:
            sentence = ", ".join(parts)
            ends_in_pause = sentence[-1] in ":;," or _SENTENCE_END.search(f"{sentence[-2:]} ")
            yield sentence if ends_in_pause else f"{sentence}."
            parts.clear()


def _words(inline: Token) -> str:
    """Return the part of a line that can be spoken, with "a link" for each address."""
    text = ""
    for child in inline.children or []:
        if child.type in ("text", "code_inline"):
            text += child.content
        elif child.type in ("softbreak", "hardbreak", "html_inline"):
            text += " "
    text = _URL.sub("a link", _CHECKBOX.sub("", text))
    text = "".join(" " if _is_decoration(char) else char for char in text)
    if not any(map(str.isalnum, text)):
        return ""
    return " ".join(text.split())


def _is_decoration(char: str) -> bool:
    """Return whether `char` is an emoji or stray markup, which a speaker would read out by name."""
    return char in "*_`|\ufe0f\u200d" or (unicodedata.category(char) in ("So", "Sk") and char != "°")
