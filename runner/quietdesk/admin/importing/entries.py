"""A file of free-form memory, split into entries that can each stand as a fact."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from quietdesk.admin.importing.import_scan import ImportScan, MemoryEntry
from quietdesk.base.text import one_line, printable
from quietdesk.model.memory import MAX_FACT

_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table")
_COMMENT = re.compile(r"(?s)<!--.*?-->")
_SUPERSEDED = "\ue000"
_ABOUT = 100
_TITLE = re.compile(r"(?i).*\b(?:memory|memories|user|directives|notes|facts)\b.*")


def split(scan: ImportScan, path: str, folder: str = "assistant", about: str = "") -> None:
    """`about` is for entries that have no heading of their own."""
    if not scan.source.exists(path):
        return
    with scan.trying("memory", path):
        text = re.sub(r"\A---\n(?:[\w -]+:.*\n|  .*\n)+---$", _blanked, scan.source.text(path), flags=re.MULTILINE)
        text = scan.source.keys.without(_COMMENT.sub(_blanked, text.replace("\u00a0", " ")))
        # Between Hermes's section signs, a heading reaches only to the end of its entry.
        line = 1
        for piece in re.split(r"(?m)^[ \t]*\u00a7[ \t]*$", text):
            superseded = False
            for offset, context, said in _Walk(about).blocks(SyntaxTreeNode(_MARKDOWN.parse(piece)), ()):
                origin, marked = f"{path}:{line + offset}", said is not None and said.endswith(_SUPERSEDED)
                if said is None:
                    scan.leave("memory", origin, "It is a block of code, not a fact.")
                elif not (said := said.replace(_SUPERSEDED, "").strip()):
                    pass
                elif superseded:
                    scan.leave("memory", origin, f"{scan.title} has it marked as superseded.")
                else:
                    scan.entries += [MemoryEntry(origin, folder, context, each) for each in _within(said, context)]
                superseded = marked
            line += piece.count("\n")


def _blanked(found: re.Match[str]) -> str:
    """Line numbers stay as they were, and so does the mark on an entry that was superseded."""
    return (_SUPERSEDED if re.search(r"(?i)status: *superseded", found[0]) else "") + "\n" * found[0].count("\n")


class _Walk:
    def __init__(self, about: str) -> None:
        self._about = about
        self._headings: dict[str, str] = {}

    def blocks(self, parent: SyntaxTreeNode, labels: tuple[str, ...]) -> Iterator[tuple[int, str, str | None]]:
        """The line, context and text of each paragraph, bullet and row. Code has no text."""
        own = labels
        for node in parent.children:
            line, after = node.map[0] if node.map else 0, node.next_sibling
            if node.type == "heading":
                self._headings = {tag: text for tag, text in self._headings.items() if tag < node.tag}
                title = _words(node)
                self._headings |= {} if _TITLE.fullmatch(title) and len(title.split()) <= 4 else {node.tag: title}
                self._headings = {tag: text for tag, text in self._headings.items() if ".md" not in text}
                own = labels
            elif node.type == "paragraph":
                text, own = _words(node), labels
                leads = after is not None and after.type.endswith("_list")
                if leads and (text.endswith(":") or parent.type == "list_item"):
                    own = (*labels, text.rstrip(":"))
                if own == labels or not (text.endswith(":") or len(text.split()) < 5):
                    yield line, self._context(labels), text
            elif node.type == "table":
                heads, *rows = (each for each in node.walk() if each.type == "tr")
                for number, row in enumerate(rows, line + 2):
                    cells = zip(map(_words, heads.children), map(_words, row.children), strict=True)
                    yield number, self._context(labels), "; ".join(f"{head}: {cell}" for head, cell in cells if cell)
            elif node.type in ("fence", "code_block"):
                yield line, "", None
            else:
                yield from self.blocks(node, own)

    def _context(self, labels: tuple[str, ...]) -> str:
        named = [*self._headings.values(), *labels][-2:] or [self._about]
        return one_line(", ".join(named), _ABOUT).rstrip(":. ")


def _words(node: SyntaxTreeNode) -> str:
    written = " ".join(each.content for each in node.children)
    return " ".join(printable(re.sub(r"\*\*(.+?)\*\*", r"\1", written)).split())


def _within(text: str, context: str) -> list[str]:
    """An entry stays whole if it fits, since its later sentences lean on the first."""
    pieces = [""]
    for sentence in re.split(r"(?<=[.!?])(?= )|(?<=\u3002)", text):
        if pieces[-1] and len(context) + 2 + len(pieces[-1] + sentence) > MAX_FACT:
            pieces.append("")
        pieces[-1] += sentence
    return [each.strip() for each in pieces if each.strip()]
