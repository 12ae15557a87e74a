"""Markdown as a chat shows it: plain text, and the stretches of it that have a style.

Telegram, Slack and iMessage all start from this. Whatever a chat has no style for stays as it was written, so HTML,
`$x$` and `||` are only text.

The ledger stores only how many parts of a message have gone. A change to what is written here can move the cuts
between parts. With more text or spans, a half-sent message may repeat a passage; with fewer, it may lose one.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from markdown_it import MarkdownIt
from markdown_it.common.normalize_url import normalizeLink
from markdown_it.tree import SyntaxTreeNode

from quietdesk.base.markdown import link_labels
from quietdesk.base.text import printable

_DEEPEST = 20
"""The parser drops whatever is nested this deep."""
_STYLES = {"strong": "bold", "em": "italic", "s": "strikethrough"}
_TABLE_GAPS = {"thead": "\n", "tbody": "\n", "tr": " | "}
_LIKE_A_URL = re.compile(r"://|\w\.\w+/|www\.", re.IGNORECASE)


@dataclass(frozen=True)
class StyledSpan:
    """A styled stretch of text. `start` and `end` count characters.

    `type` is the name of a Telegram entity or, in text for markup, "sublist" or "link". A "link" covers a label and
    the address that is written after it. "unstyled" covers marks that were kept as text.
    """

    start: int
    end: int
    type: str
    extra: dict[str, str] = field(default_factory=dict)


class _Parser(MarkdownIt):
    """Leaves addresses as they were written, since most are shown."""

    def normalizeLink(self, url: str) -> str:
        return url

    def normalizeLinkText(self, link: str) -> str:
        return link


# A definition such as "[x]: done" would vanish.
_PARSER = _Parser("js-default", {"maxNesting": _DEEPEST}).disable("reference")


def cleaned(markdown: str) -> str:
    """Return `markdown` with plain line ends and no control characters."""
    return printable(markdown.replace("\r\n", "\n").replace("\r", "\n"))


def leaves_nothing_open(markdown: str) -> bool:
    """Return whether a paragraph that is added after a blank line would stand alone, outside any block of code."""
    last = _PARSER.parse(f"{cleaned(markdown)}\n\nA paragraph.")[-1]
    return last.type == "paragraph_close" and last.level == 0


def render(markdown: str, *, for_markup: bool = False) -> tuple[str, list[StyledSpan]]:
    """Return the text to show, and its spans in the order in which they end.

    `for_markup` is for a chat that takes styles as marks within the text, or has none. Its tables stay in columns,
    each link's address is written out, and indenting is left to whoever writes the marks.
    """
    source = cleaned(markdown)
    tokens = _PARSER.parse(source)
    levels = [token.level for block in tokens for token in [block, *(block.children or [])]]
    if max(levels, default=0) >= _DEEPEST - 1:
        return source, []
    renderer = _Renderer(source.split("\n"), for_markup)
    renderer.blocks(SyntaxTreeNode(tokens).children, "\n\n")
    return "".join(renderer.pieces), renderer.spans


class _Renderer:
    def __init__(self, source: list[str], for_markup: bool) -> None:
        self.pieces: list[str] = []
        self.spans: list[StyledSpan] = []
        self._source = source
        self._for_markup = for_markup
        self._length = 0
        self._open: list[str] = []
        self._indent = ""

    def blocks(self, nodes: Iterable[SyntaxTreeNode], gap: str) -> None:
        for number, node in enumerate(nodes):
            if number:
                self._write(gap)
            self._node(node)

    def _node(self, node: SyntaxTreeNode) -> None:
        """Write a node of any type."""
        match node.type:
            case "text" | "text_special":
                self._write(node.content)
            case "softbreak" | "hardbreak":
                self._write(f"\n{self._indent}")
            case "code_inline":
                self._style("code", node.content)
            case "strong" | "em" | "s":
                self._emphasis(node)
            case "link" | "image":
                self._link(node)
            case _:
                self._block(node)

    def _block(self, node: SyntaxTreeNode) -> None:
        """Write a node that is not a part of a line."""
        match node.type:
            case "fence" | "code_block":
                self._code(node)
            case "heading" | "th":
                self._style("bold", node)
            case "blockquote":
                self._style("blockquote", node, gap="\n\n")
            case "bullet_list" | "ordered_list":
                self._list(node)
            case "list_item":
                self._list_item(node)
            case "table":
                self._table(node)
            case "hr":
                self._write("———")
            case _:
                self.blocks(node.children, _TABLE_GAPS.get(node.type, ""))

    def _write(self, text: str) -> None:
        # A character reference can spell what the source was cleaned of.
        if text := printable(text):
            self.pieces.append(text)
            self._length += len(text)

    def _style(self, kind: str, content: SyntaxTreeNode | str, *, gap: str = "", **extra: str) -> None:
        """Write `content` in a style. A node's children are parted by `gap`."""
        start = self._length
        allowed = self._allows(kind)
        self._open.append(kind)
        if isinstance(content, str):
            self._write(content)
        else:
            self.blocks(content.children, gap)
        self._open.pop()
        if allowed and self._length > start:
            self.spans.append(StyledSpan(start, self._length, kind, extra))

    def _allows(self, kind: str) -> bool:
        """Return whether a style can begin here. Telegram allows none within itself, and no code within a link."""
        if self._for_markup and kind in ("blockquote", "sublist"):
            return True
        if kind == "code" and "text_link" in self._open:
            return False
        return kind not in self._open

    def _list(self, node: SyntaxTreeNode) -> None:
        if self._for_markup and node.parent and node.parent.type == "list_item":
            self._style("sublist", node, gap="\n")
        else:
            self.blocks(node.children, f"\n{self._indent}")

    def _list_item(self, node: SyntaxTreeNode) -> None:
        self._write(f"{node.info}{node.markup} " if node.info else "• ")
        outer_indent = self._indent
        if not self._for_markup:
            self._indent += "    "
        self.blocks(node.children, f"\n{self._indent}")
        self._indent = outer_indent

    def _code(self, node: SyntaxTreeNode) -> None:
        code = node.content.removesuffix("\n")
        info = node.info.strip()
        if code.strip() and re.fullmatch(r"[\w+#.-]{1,20}", info, re.ASCII):
            self._style("pre", code, language=info)
        else:
            self._style("pre", f"{info}\n{code}" if info else code)

    def _emphasis(self, node: SyntaxTreeNode) -> None:
        if self._marks_are_text(node):
            start = self._length
            self._write(node.markup)
            self.blocks(node.children, "")
            self._write(node.markup)
            self.spans.append(StyledSpan(start, self._length, "unstyled"))
        else:
            self._style(_STYLES[node.type], node)

    def _marks_are_text(self, node: SyntaxTreeNode) -> bool:
        """Return whether what parses as emphasis is more likely `__init__.py`, `2*3*4` or `src/*.py,lib/*.js`."""
        before = self.pieces[-1][-1] if self.pieces else ""
        if node.markup == "__" or re.match(r"[A-Za-z0-9)\]]", before):
            return True
        if node.type != "em":
            return False
        following = node.next_sibling
        after = following.content if following and following.type == "text" else ""
        return bool(re.match(r"[/=.]", before) or re.match(r"[A-Za-z0-9]", after))

    def _link(self, node: SyntaxTreeNode) -> None:
        """Write a link. Its label is always followed by the host that it leads to, or by the whole address."""
        url = str(node.attrs.get("href") or node.attrs.get("src") or "")
        label = "".join(part.content for part in node.walk() if part.type in ("text", "code_inline"))
        is_bare = label == url or node.markup == "autolink"
        if self._for_markup:
            self._link_for_markup(node, normalizeLink(url), is_bare)
        elif is_bare:
            self._write(label)
        else:
            self._labelled_link(node, url, label)
        if title := node.attrs.get("title"):
            self._write(f' "{title}"')

    def _labelled_link(self, node: SyntaxTreeNode, url: str, label: str) -> None:
        """Write a label and its host or, where that would not be enough to judge the link by, its whole address."""
        host = link_labels.host(url)
        if host and label.strip() and not _LIKE_A_URL.search(label) and "text_link" not in self._open:
            self._link_with_host(node, url, host)
        else:
            self.blocks(node.children, "")
            self._write(f" ({url})" if url and label.strip() else url)

    def _link_with_host(self, node: SyntaxTreeNode, url: str, host: str) -> None:
        """Write `label (host)`. The label is the link, unless it names another site; then the host is."""
        start = self._length
        label = self._label(node, "text_link")
        if link_labels.names_another_site(label, host):
            self._write(" (")
            self._style("text_link", host, url=url)
            self._write(")")
            return
        if label:
            self.spans.append(StyledSpan(start, self._length, "text_link", {"url": url}))
        self._write(f" ({host})")

    def _link_for_markup(self, node: SyntaxTreeNode, url: str, is_bare: bool) -> None:
        """Write `label (address)` as one span."""
        start = self._length
        spans_before = len(self.spans)
        label = self._label(node, "link")
        del self.spans[spans_before:]  # Markup has no styles within a link.
        if url and not is_bare:
            self._write(f" ({url})" if label else url)
        if self._length > start:
            self.spans.append(StyledSpan(start, self._length, "link", {"url": url, "label": label}))

    def _label(self, node: SyntaxTreeNode, kind: str) -> str:
        """Write a link's label, and return what was written."""
        first = len(self.pieces)
        self._open.append(kind)
        self.blocks(node.children, "")
        self._open.pop()
        return "".join(self.pieces[first:])

    def _table(self, node: SyntaxTreeNode) -> None:
        """Write a line for each row, or else the table's source as code."""
        rows = self._source[slice(*node.map or (0, 0))]
        columns = len(node.children[0].children[0].children)
        # The parser drops the cells that a row has too many.
        loses_cells = any(row.strip().removeprefix("|").removesuffix("|").count("|") >= columns for row in rows)
        if loses_cells or self._for_markup:
            self._style("pre", "\n".join(rows))
        else:
            self.blocks(node.children, "\n")
