"""Rendered text for a chat that takes styles as marks, or has none, in pieces that fit a message."""

import re
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from textwrap import indent

from quietdesk.base.markdown import rendering
from quietdesk.base.markdown.rendering import StyledSpan
from quietdesk.base.text import size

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
    return _stretch(text, 0, len(text), outer_first, dialect).strip("\n")


def _stretch(text: str, start: int, end: int, spans: deque[StyledSpan], dialect: Dialect) -> str:
    """Return the markup for `text[start:end]`, and take the spans that lie within it from `spans`."""
    written = []
    while spans and spans[0].start < end:
        span = spans.popleft()
        written.append(dialect.text(text[start : span.start]))
        written.append(_styled(text, span, spans, dialect))
        start = span.end
    written.append(dialect.text(text[start:end]))
    return "".join(written)


def _styled(text: str, span: StyledSpan, spans: deque[StyledSpan], dialect: Dialect) -> str:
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
    inner = _stretch(text, span.start, span.end, spans, dialect)
    if span.type in _LINE_PREFIXES:
        return indent(inner, _LINE_PREFIXES[span.type])
    # A mark does not reach past the end of a line.
    return "\n".join(f"{mark}{line}{mark}" if line else "" for line in inner.split("\n"))


def pieces(text: str, limit: int, unfinished: re.Pattern[str] | None = None) -> list[str]:
    """At least one, each within `limit` UTF-16 units, cut between paragraphs, lines or words where that can be.

    `unfinished` finds a short form that must not be cut, left open at the end of a piece.
    """
    found = []
    while size(text[: limit + 1]) > limit:
        head = text[:limit].encode("utf-16-le")[: 2 * limit].decode("utf-16-le", "ignore")
        breaks = (head.rfind(gap, len(head) // 2) for gap in ("\n\n", "\n", " "))
        head = head[: next((at + 1 for at in breaks if at > 0), None)]
        head = unfinished.sub("", head) if unfinished else head
        found.append(head)
        text = text[len(head) :]
    return [each.strip("\n") for each in (*found, text) if each.strip()] or ["…"]
