"""Rendered text for a chat that takes styles as marks, or has none, in pieces that fit a message."""

import re
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from textwrap import indent

from quietdesk.base.markdown import rendering
from quietdesk.base.markdown.rendering import StyledSpan
from quietdesk.base.text import utf16_length

_LINE_PREFIXES = {"blockquote": "> ", "sublist": "    "}


@dataclass(frozen=True)
class Dialect:
    """How a chat's markup is written. The default is plain text."""

    marks: Mapping[str, str] = field(default_factory=dict)
    """By a span's type: what stands on each side of it."""
    text: Callable[[str], str] = str
    """Escapes ordinary text."""
    code: Callable[[str], str] = str
    """Escapes code."""
    link: Callable[[str, str], str | None] = lambda label, url: None
    """Writes a link, or returns None to leave it as text."""


_PLAIN = Dialect()


def render(markdown: str, dialect: Dialect = _PLAIN) -> str:
    """Return `markdown` as the text of a message, in the marks of `dialect`."""
    text, spans = rendering.render(markdown, for_markup=True)
    spans.reverse()  # Of two spans over the same text, the one that ended later is the outer one.
    outer_first = deque(sorted(spans, key=lambda span: (span.start, -span.end)))
    return _range_markup(text, 0, len(text), outer_first, dialect).strip("\n")


def _range_markup(text: str, start: int, end: int, spans: deque[StyledSpan], dialect: Dialect) -> str:
    """Return the markup for `text[start:end]`, and take the spans that lie within it from `spans`."""
    written = []
    while spans and spans[0].start < end:
        span = spans.popleft()
        written.append(dialect.text(text[start : span.start]))
        written.append(_span_markup(text, span, spans, dialect))
        start = span.end
    written.append(dialect.text(text[start:end]))
    return "".join(written)


def _span_markup(text: str, span: StyledSpan, spans: deque[StyledSpan], dialect: Dialect) -> str:
    """Return the markup for one span."""
    content = text[span.start : span.end]
    mark = dialect.marks.get(span.type, "")
    if span.type == "link":
        return dialect.link(span.extra["label"], span.extra["url"]) or dialect.code(content)
    if span.type == "pre":
        code = dialect.code(content.rstrip("\n"))
        return f"{mark}\n{code}\n{mark}" if mark else code
    if span.type == "code":
        return f"{mark}{dialect.code(content)}{mark}"
    inner = _range_markup(text, span.start, span.end, spans, dialect)
    if span.type in _LINE_PREFIXES:
        return indent(inner, _LINE_PREFIXES[span.type])
    # A mark does not reach past the end of a line.
    return "\n".join(f"{mark}{line}{mark}" if line else "" for line in inner.split("\n"))


def split_to_fit(text: str, limit: int, unfinished: re.Pattern[str] | None = None) -> list[str]:
    """Cut `text` into at least one piece, each within `limit` UTF-16 units.

    `unfinished` finds a short form that must not be cut, left open at the end of a piece.
    """
    parts = []
    while utf16_length(text[: limit + 1]) > limit:
        head = _first_piece(text, limit)
        if unfinished:
            head = unfinished.sub("", head)
        parts.append(head)
        text = text[len(head) :]
    parts.append(text)
    return [part.strip("\n") for part in parts if part.strip()] or ["…"]


def _first_piece(text: str, limit: int) -> str:
    """Return the start of `text` that fits, ending after a paragraph, line or word if one ends in its second half."""
    head = text[:limit].encode("utf-16-le")[: 2 * limit].decode("utf-16-le", "ignore")
    for gap in ("\n\n", "\n", " "):
        position = head.rfind(gap, len(head) // 2)
        if position > 0:
            return head[: position + 1]
    return head
