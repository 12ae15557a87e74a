"""A file of free-form memory, split into entries that can each stand as a fact."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from quietdesk.admin.importing.import_scan import ImportScan, MemoryEntry
from quietdesk.base.text import one_line, printable
from quietdesk.model.memory import MAX_FACT

_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table")
_COMMENT = re.compile(r"(?s)<!--.*?-->")
_SUPERSEDED = "\ue000"
"""Stands for a comment that marks the next entry as superseded."""
_LONGEST_CONTEXT = 100
_FILE_TITLE = re.compile(r"(?i).*\b(?:memory|memories|user|directives|notes|facts)\b.*")


class _Block(NamedTuple):
    """A paragraph, a bullet, a table's row or a block of code."""

    line: int
    """Counted from 0."""
    context: str
    """The headings or labels that it stands under."""
    text: str | None
    """None for code."""


def add_entries(scan: ImportScan, path: str, folder: str = "assistant", about: str = "") -> None:
    """Add the entries of a memory file, for the role in `folder`. `about` is the context of any with no heading."""
    if not scan.source.exists(path):
        return
    with scan.skip_on_error("memory", path):
        text = scan.source.secrets.redact(_without_metadata(scan.source.text(path)))
        first_line = 1
        # Between Hermes's section signs, a heading reaches only to the end of its entry.
        for section in re.split(r"(?m)^[ \t]*\u00a7[ \t]*$", text):
            is_superseded = False
            for block in _BlockReader(about).blocks(SyntaxTreeNode(_MARKDOWN.parse(section)), ()):
                _add_block(scan, block, f"{path}:{first_line + block.line}", folder, is_superseded=is_superseded)
                is_superseded = block.text is not None and block.text.endswith(_SUPERSEDED)
            first_line += section.count("\n")


def _add_block(scan: ImportScan, block: _Block, origin: str, folder: str, *, is_superseded: bool) -> None:
    if block.text is None:
        scan.skip("memory", origin, "It is a block of code, not a fact.")
        return
    text = block.text.replace(_SUPERSEDED, "").strip()
    if not text:
        return
    if is_superseded:
        scan.skip("memory", origin, f"{scan.title} has it marked as superseded.")
        return
    for piece in _fact_sized(text, block.context):
        scan.entries.append(MemoryEntry(origin, folder, block.context, piece))


def _without_metadata(text: str) -> str:
    """Return a text with blank lines in place of its frontmatter and comments, so that line numbers stay."""
    text = re.sub(r"\A---\n(?:[\w -]+:.*\n|  .*\n)+---$", _blanked, text, flags=re.MULTILINE)
    return _COMMENT.sub(_blanked, text.replace("\u00a0", " "))


def _blanked(match: re.Match[str]) -> str:
    mark = _SUPERSEDED if re.search(r"(?i)status: *superseded", match[0]) else ""
    return mark + "\n" * match[0].count("\n")


class _BlockReader:
    """Walks a Markdown tree, and keeps track of the headings above each block."""

    def __init__(self, about: str) -> None:
        self._about = about
        self._headings: dict[str, str] = {}
        """By tag, such as "h2"."""

    def blocks(self, parent: SyntaxTreeNode, labels: tuple[str, ...]) -> Iterator[_Block]:
        """Yield the blocks in a node. `labels` are the lines that introduce the lists which it is in."""
        list_labels = labels
        for node in parent.children:
            line = node.map[0] if node.map else 0
            if node.type == "heading":
                self._enter_heading(node)
                list_labels = labels
            elif node.type == "paragraph":
                text = _text_of(node)
                is_label = _introduces_list(node, parent, text)
                list_labels = (*labels, text.rstrip(":")) if is_label else labels
                if not (is_label and _is_only_label(text)):
                    yield _Block(line, self._context(labels), text)
            elif node.type == "table":
                yield from self._table_rows(node, line, labels)
            elif node.type in ("fence", "code_block"):
                yield _Block(line, "", None)
            else:
                yield from self.blocks(node, list_labels)

    def _enter_heading(self, node: SyntaxTreeNode) -> None:
        """Put a heading in place of those at its level and below. One that only titles the file is no context."""
        self._headings = {tag: text for tag, text in self._headings.items() if tag < node.tag}
        title = _text_of(node)
        titles_file = ".md" in title or (_FILE_TITLE.fullmatch(title) and len(title.split()) <= 4)
        if not titles_file:
            self._headings[node.tag] = title

    def _table_rows(self, table: SyntaxTreeNode, line: int, labels: tuple[str, ...]) -> Iterator[_Block]:
        header, *rows = (node for node in table.walk() if node.type == "tr")
        for row_line, row in enumerate(rows, line + 2):
            cells = zip(map(_text_of, header.children), map(_text_of, row.children), strict=True)
            text = "; ".join(f"{column}: {cell}" for column, cell in cells if cell)
            yield _Block(row_line, self._context(labels), text)

    def _context(self, labels: tuple[str, ...]) -> str:
        innermost = [*self._headings.values(), *labels][-2:] or [self._about]
        return one_line(", ".join(innermost), _LONGEST_CONTEXT).rstrip(":. ")


def _introduces_list(paragraph: SyntaxTreeNode, parent: SyntaxTreeNode, text: str) -> bool:
    following = paragraph.next_sibling
    if following is None or not following.type.endswith("_list"):
        return False
    return text.endswith(":") or parent.type == "list_item"


def _is_only_label(text: str) -> bool:
    """Return whether a line that introduces a list says too little to be an entry too."""
    return text.endswith(":") or len(text.split()) < 5


def _text_of(node: SyntaxTreeNode) -> str:
    written = " ".join(child.content for child in node.children)
    return " ".join(printable(re.sub(r"\*\*(.+?)\*\*", r"\1", written)).split())


def _fact_sized(text: str, context: str) -> list[str]:
    """Return an entry in pieces of whole sentences that each fit in a fact, with its context.

    It stays whole if it fits, since its later sentences lean on the first.
    """
    pieces = [""]
    for sentence in re.split(r"(?<=[.!?])(?= )|(?<=\u3002)", text):
        if pieces[-1] and len(context) + 2 + len(pieces[-1] + sentence) > MAX_FACT:
            pieces.append("")
        pieces[-1] += sentence
    return [piece.strip() for piece in pieces if piece.strip()]
