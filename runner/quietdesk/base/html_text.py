"""HTML as text that keeps its headings, lists and links."""

import contextlib
import re
from html.parser import HTMLParser
from urllib.parse import urljoin, urlsplit

_HIDDEN = {"script", "style", "template", "svg", "title"}
_PARAGRAPHS = {"p", "table", "ul", "ol", "dl", "blockquote", "pre", "hr", "h1", "h2", "h3", "h4", "h5", "h6"}
_LINES = {"div", "li", "tr", "dt", "dd", "section", "article", "header", "footer", "nav", "main", "aside", "option"}
_MARKS = {"li": "- "} | {f"h{level}": "#" * level + " " for level in range(1, 7)}
_LONGEST_LINK = 2000
_PADDING = dict.fromkeys(map(ord, "\u00ad\u034f\u200b\ufeff"))
"""Invisible characters, with which newsletters pad their previews."""


def html_to_text(html: str, base: str = "") -> str:
    """Return the title and the text of `html`. Links are resolved against `base`, and written `[text](address)`."""
    reader = _Reader(base)
    # The last tag flushes the last text. `close` would too, but takes quadratic time over unfinished tags.
    reader.feed(f"{html}<br>")
    title = " ".join("".join(reader.title).split())
    body = "".join(reader.parts).strip()
    return f"{title}\n\n{body}".strip()


class _Reader(HTMLParser):
    """Collects the text. White space and marks wait until text follows them, so that empty layout leaves no trace."""

    def __init__(self, base: str) -> None:
        super().__init__()
        self.parts: list[str] = []
        self.title: list[str] = []
        self._base = base
        self._hidden_tag = ""
        self._preformatted = False
        # What is to be written ahead of the next text: line breaks or else a gap, and then a mark such as "- ".
        self._breaks = 0
        self._gap = ""
        self._mark = ""
        # The address of the link that is open.
        self._link = ""
        self._link_has_text = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if self._hidden_tag:
            return
        self._break_at(tag)
        if tag in _HIDDEN:
            self._hidden_tag = tag
        elif tag in _MARKS:
            self._mark = _MARKS[tag]
        elif tag == "br":
            self._breaks = min(self._breaks + 1, 2)
        elif tag in ("td", "th"):
            self._gap = " | "
        elif tag == "pre":
            self._preformatted = True
        else:
            self._read_attributes(tag, dict(attrs))

    def _read_attributes(self, tag: str, attributes: dict[str, str | None]) -> None:
        if tag == "img":
            self.handle_data(f" {attributes.get('alt') or ''} ")
        elif tag == "base":
            self._base = self._link_target(attributes.get("href")) or self._base
        elif tag == "a":
            self._end_link()
            self._link = self._link_target(attributes.get("href"))

    def handle_endtag(self, tag: str) -> None:
        if tag == self._hidden_tag:
            self._hidden_tag = ""
        elif not self._hidden_tag:
            self._break_at(tag)
            if tag == "a":
                self._end_link()
            elif tag == "pre":
                self._preformatted = False
            elif tag in _MARKS:
                self._mark = ""

    def handle_data(self, data: str) -> None:
        if self._hidden_tag == "title":
            self.title.append(data)
        elif self._hidden_tag:
            return
        elif self._preformatted:
            self._write(data)
        else:
            self._write_collapsed(data)

    def parse_marked_section(self, i: int, report: bool = True) -> int:
        """Browsers take `<![...>` for a comment. The standard parser raises on a keyword that it does not know."""
        end = self.rawdata.find(">", i)
        return end + 1 if end >= 0 else -1

    def _break_at(self, tag: str) -> None:
        """Ask for the line breaks that go before and after an element."""
        if tag in _PARAGRAPHS:
            self._breaks = 2
        elif tag in _LINES:
            self._breaks = max(self._breaks, 1)

    def _write_collapsed(self, data: str) -> None:
        """Write text with each run of white space as one space."""
        text = re.sub(r"(?:\s\u200c?)+", " ", data.translate(_PADDING))
        if text.startswith(" ") and not self._gap:
            self._gap = " "
        if text.strip():
            self._write(text.strip())
            if text.endswith(" "):
                self._gap = " "

    def _write(self, text: str) -> None:
        self.parts.append("\n" * self._breaks or self._gap)
        self.parts.append(self._mark)
        if self._link and not self._link_has_text:
            self.parts.append("[")
            self._link_has_text = True
        self.parts.append(text)
        self._breaks = 0
        self._gap = ""
        self._mark = ""

    def _end_link(self) -> None:
        if self._link_has_text:
            self.parts.append(f"]({self._link})")
        self._link = ""
        self._link_has_text = False

    def _link_target(self, href: str | None) -> str:
        """Return the whole address that `href` leads to, or nothing if it is not worth showing."""
        if not href or href.startswith("#"):
            return ""
        with contextlib.suppress(ValueError):
            address = urljoin(self._base, href.strip())
            if urlsplit(address).scheme in ("http", "https", "mailto", "tel") and len(address) <= _LONGEST_LINK:
                return address
        return ""
