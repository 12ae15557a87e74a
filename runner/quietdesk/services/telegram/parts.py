"""Cutting a styled text into messages that Telegram accepts."""

import unicodedata
from bisect import bisect_right

from quietdesk.base.markdown.rendering import StyledSpan, cleaned, render
from quietdesk.base.text import utf16_length
from quietdesk.services.channel import Part

_MOST_UNITS = 4096
"""The longest message, in UTF-16 units."""
_MOST_ENTITIES = 100
_BLANKS = "\u2800\u3164\ufffc"
"""Characters that show nothing, though their category is not that of a space."""


def split(markdown: str) -> list[Part]:
    """Return the messages for a text. If it shows nothing once rendered, its source is sent, or else a placeholder."""
    text, spans = render(markdown)
    spans.sort(key=lambda span: (span.start, -span.end))
    if parts := _parts(text, spans):
        return parts
    if parts := _parts(cleaned(markdown), []):
        return parts
    return [{"text": "(no text)", "entities": []}]


def _parts(text: str, spans: list[StyledSpan]) -> list[Part]:
    parts = []
    start = 0
    while start < len(text):
        spans = [span for span in spans if span.end > start]
        end = _end_of_part(text, start, spans[: _MOST_ENTITIES + 1])
        # Telegram refuses a message that shows nothing.
        if any(map(_is_visible, text[start:end])):
            styled = [span for span in spans[:_MOST_ENTITIES] if span.start < end and span.type != "unstyled"]
            entities = [_entity(text, span, start, end) for span in styled]
            parts.append({"text": text[start:end], "entities": entities})
        start = end
    return parts


def _is_visible(character: str) -> bool:
    return unicodedata.category(character)[0] not in "ZCM" and character not in _BLANKS


def _end_of_part(text: str, start: int, spans: list[StyledSpan]) -> int:
    """Return where the part from `start` ends: as late as fits, and between paragraphs, lines or words if it can.

    Addresses count as text. The part then still fits when it has to go plain, with its addresses written out, and
    its entities stay well under Telegram's limit on their size, which is about 9,500.
    """

    def cost(end: int) -> int:
        links = [span.extra["url"] for span in spans if span.start < end and "url" in span.extra]
        return utf16_length(text[start:end]) + sum(len(f" ({url})") for url in links)

    last = min(len(text), start + _MOST_UNITS, *(span.start for span in spans[_MOST_ENTITIES:]))
    end = start + bisect_right(range(start + 1, last + 1), _MOST_UNITS, key=cost)
    if end == len(text):
        return end
    for gap in ("\n\n", "\n", " "):
        position = text.rfind(gap, (start + end) // 2, end)
        if position >= 0:
            return position + len(gap)
    return end


def _entity(text: str, span: StyledSpan, start: int, end: int) -> dict[str, object]:
    """Return Telegram's form of as much of a span as lies in the part from `start` to `end`."""
    first = max(span.start, start)
    last = min(span.end, end)
    return {
        "type": span.type,
        "offset": utf16_length(text[start:first]),
        "length": utf16_length(text[first:last]),
        **span.extra,
    }
