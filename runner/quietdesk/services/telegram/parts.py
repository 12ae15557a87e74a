"""Cutting a styled text into messages that Telegram accepts."""

import unicodedata
from bisect import bisect_right

from quietdesk.base.markdown.rendering import StyledSpan, cleaned, render
from quietdesk.base.text import size
from quietdesk.services.channel import Part

_UNITS = 4096
_ENTITIES = 100
_BLANKS = "\u2800\u3164\ufffc"
"""Not spaces by their category, yet they show nothing."""


def split(markdown: str) -> list[Part]:
    text, spans = render(markdown)
    spans.sort(key=lambda span: (span.start, -span.end))
    return _parts(text, spans) or _parts(cleaned(markdown), []) or [{"text": "(no text)", "entities": []}]


def _parts(text: str, spans: list[StyledSpan]) -> list[Part]:
    parts, start = [], 0
    while start < len(text):
        spans = [span for span in spans if span.end > start]
        end = _end(text, start, spans[: _ENTITIES + 1])
        # Telegram refuses a message that shows nothing.
        if any(unicodedata.category(each)[0] not in "ZCM" and each not in _BLANKS for each in text[start:end]):
            styled = [span for span in spans[:_ENTITIES] if span.start < end and span.type != "unstyled"]
            entities = [_entity(text, span, start, end) for span in styled]
            parts.append({"text": text[start:end], "entities": entities})
        start = end
    return parts


def _end(text: str, start: int, spans: list[StyledSpan]) -> int:
    """Where the part that begins at `start` ends: as late as fits, and between paragraphs, lines or words if it can.

    Addresses count as text. The part then still fits when it has to go plain, with its addresses written out, and
    its entities stay well under Telegram's limit on their size, which is about 9,500.
    """

    def cost(end: int) -> int:
        links = [span.extra["url"] for span in spans if span.start < end and "url" in span.extra]
        return size(text[start:end]) + sum(len(f" ({url})") for url in links)

    last = min(len(text), start + _UNITS, *(span.start for span in spans[_ENTITIES:]))
    end = start + bisect_right(range(start + 1, last + 1), _UNITS, key=cost)
    if end == len(text):
        return end
    gaps = (at + len(gap) for gap in ("\n\n", "\n", " ") if (at := text.rfind(gap, (start + end) // 2, end)) >= 0)
    return next(gaps, end)


def _entity(text: str, span: StyledSpan, start: int, end: int) -> dict[str, object]:
    first, last = max(span.start, start), min(span.end, end)
    return {"type": span.type, "offset": size(text[start:first]), "length": size(text[first:last]), **span.extra}
