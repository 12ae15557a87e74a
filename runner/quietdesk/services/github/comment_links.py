"""Undoing each link in a GitHub comment whose label names a site other than the one that it leads to.

An invisible joiner breaks the link's syntax, so that GitHub shows the label and the address side by side.
"""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.tree import SyntaxTreeNode

from quietdesk.base.markdown import link_labels

_BROKEN_END = "]\u2060"
_DEEPEST = 40
"""The parser passes over links that lie 100 levels deep, and its time grows with every level."""
_LABEL_END = re.compile(r"\](?=\()")
_DEFINITION = re.compile(r"\](?=:)")
_POSITION = re.compile(r"\{(\d+)\}\Z")
_FILE_ON_GITHUB = re.compile(r"https://github\.com/[^/]+/[^/]+/(?:blob|tree)/[^?#]+")


class _NestedTooDeeply(Exception):
    """A text has more than _DEEPEST brackets, quotations or list levels inside one another."""


def _limit_nesting(state: StateBlock | StateInline, *_: object) -> bool:
    """A rule for the parser that matches nothing, and stops it when the nesting gets too deep."""
    if state.level > _DEEPEST:
        raise _NestedTooDeeply
    return False


_PARSER = MarkdownIt("js-default")
_PARSER.block.ruler.before("table", "limit_nesting", _limit_nesting)
_PARSER.inline.ruler.before("text", "limit_nesting", _limit_nesting)


def without_false_links(comment: str) -> str:
    """Return the comment with each false link broken. If it is nested too deeply to check, every link is broken."""
    if not (_LABEL_END.search(comment) or _DEFINITION.search(comment)):
        return comment
    try:
        comment = _without_false_inline_links(comment)
        # What is left takes its address from a definition, or was inside a link that is now text.
        if _has_false_link(comment):
            comment = _DEFINITION.sub(_BROKEN_END, comment)
            if _has_false_link(comment):
                comment = _LABEL_END.sub(_BROKEN_END, comment)
    except _NestedTooDeeply:
        comment = _DEFINITION.sub(_BROKEN_END, comment)
        comment = _LABEL_END.sub(_BROKEN_END, comment)
    return comment


def _has_false_link(comment: str) -> bool:
    return any(_is_false(label, url) for label, url in _links(comment))


def _without_false_inline_links(comment: str) -> str:
    # The parser gives no positions, so in a copy each label is made to end with its own.
    numbered = _LABEL_END.sub(lambda end: f"{{{end.start()}}}]", comment)
    false_ends = set()
    for label, url in _links(numbered):
        position = _POSITION.search(label)
        if position and _is_false(label[: position.start()], url):
            false_ends.add(int(position[1]))
    return _LABEL_END.sub(lambda end: _BROKEN_END if end.start() in false_ends else "]", comment)


def _links(markdown: str) -> list[tuple[str, str]]:
    """Return the label and the address of each link that has a label of its own."""
    links = []
    for node in SyntaxTreeNode(_PARSER.parse(markdown)).walk():
        if node.type == "link" and node.markup != "autolink":
            label = "".join(part.content for part in node.walk() if part.type in ("text", "code_inline"))
            links.append((label, str(node.attrs["href"])))
    return links


def _is_false(label: str, url: str) -> bool:
    # The name of a file, such as notes.md, has the form of a site's.
    is_own_file_name = _FILE_ON_GITHUB.fullmatch(url) and url.endswith(f"/{label}")
    if label == url or is_own_file_name:
        return False
    return link_labels.names_another_site(label, link_labels.host(url))
