"""HTML as text that keeps its headings, lists and links."""

import contextlib
import re
from html.parser import HTMLParser
from urllib.parse import urljoin, urlsplit

_UNSEEN = {"script", "style", "template", "svg", "title"}
_PARAGRAPHS = {"p", "table", "ul", "ol", "dl", "blockquote", "pre", "hr", "h1", "h2", "h3", "h4", "h5", "h6"}
_LINES = {"div", "li", "tr", "dt", "dd", "section", "article", "header", "footer", "nav", "main", "aside", "option"}
_MARKS = {"li": "- "} | {f"h{level}": "#" * level + " " for level in range(1, 7)}
_LONGEST_LINK = 2000
_PADDING = dict.fromkeys(map(ord, "\u00ad\u034f\u200b\ufeff"))
"""Invisible characters, with which newsletters pad their previews."""


def html_to_text(html: str, base: str = "") -> str:
    """Links are written `[text](address)`, relative to `base`."""
    reader = _Reader(base)
    # The last tag flushes the last text. `close` would too, but takes quadratic time over unfinished tags.
    reader.feed(f"{html}<br>")
    title = " ".join("".join(reader.title).split())
    return f"{title}\n\n{''.join(reader.parts).strip()}".strip()


class _Reader(HTMLParser):
    """White space is owed rather than written, so that empty layout leaves no trace."""

    def __init__(self, base: str) -> None:
        super().__init__()
        self.parts: list[str] = []
        self.title: list[str] = []
        self._base = base
        self._unseen = ""
        self._preformatted = False
        self._breaks = 0
        self._gap = ""
        self._mark = ""
        self._link = ""
        self._link_has_text = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if self._unseen:
            return
        self._edge(tag)
        if tag in _UNSEEN:
            self._unseen = tag
        elif tag in _MARKS:
            self._mark = _MARKS[tag]
        elif tag == "br":
            self._breaks = min(self._breaks + 1, 2)
        elif tag in ("td", "th"):
            self._gap = " | "
        elif tag == "pre":
            self._preformatted = True
        elif tag == "img":
            self.handle_data(f" {dict(attrs).get('alt') or ''} ")
        elif tag == "base":
            self._base = self._address(dict(attrs).get("href")) or self._base
        elif tag == "a":
            self._end_link()
            self._link = self._address(dict(attrs).get("href"))

    def handle_endtag(self, tag: str) -> None:
        if tag == self._unseen:
            self._unseen = ""
        elif not self._unseen:
            self._edge(tag)
            if tag == "a":
                self._end_link()
            elif tag == "pre":
                self._preformatted = False
            elif tag in _MARKS:
                self._mark = ""

    def handle_data(self, data: str) -> None:
        if self._unseen == "title":
            self.title.append(data)
        elif self._unseen:
            return
        elif self._preformatted:
            self._write(data)
        else:
            text = re.sub(r"(?:\s\u200c?)+", " ", data.translate(_PADDING))
            if text.startswith(" "):
                self._gap = self._gap or " "
            if text.strip():
                self._write(text.strip())
                self._gap = " " if text.endswith(" ") else ""

    def parse_marked_section(self, i: int, report: bool = True) -> int:
        """Browsers take `<![...>` for a comment. The standard parser raises on a keyword that it does not know."""
        end = self.rawdata.find(">", i)
        return end + 1 if end >= 0 else -1

    def _edge(self, tag: str) -> None:
        self._breaks = max(self._breaks, 2 if tag in _PARAGRAPHS else 1 if tag in _LINES else 0)

    def _write(self, text: str) -> None:
        opening = "[" if self._link and not self._link_has_text else ""
        self.parts += ["\n" * self._breaks or self._gap, self._mark, opening, text]
        self._breaks, self._gap, self._mark, self._link_has_text = 0, "", "", bool(self._link)

    def _end_link(self) -> None:
        if self._link_has_text:
            self.parts.append(f"]({self._link})")
        self._link, self._link_has_text = "", False

    def _address(self, href: str | None) -> str:
        if href and not href.startswith("#"):
            with contextlib.suppress(ValueError):
                address = urljoin(self._base, href.strip())
                if urlsplit(address).scheme in ("http", "https", "mailto", "tel") and len(address) <= _LONGEST_LINK:
                    return address
        return ""
