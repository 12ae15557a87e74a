"""Undoing each link in a GitHub comment whose label names a site other than the one that it leads to.

An invisible joiner breaks the link's syntax, so that GitHub shows the label and the address side by side.
"""

import re

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from quietdesk.base.markdown import link_labels

_JOINER = "\u2060"
_PARSER = MarkdownIt("js-default")
_LABEL_END = re.compile(r"\](?=\()")
_DEFINITION = re.compile(r"\](?=:)")
_POSITION = re.compile(r"\{(\d+)\}\Z")
_FILE_ON_GITHUB = re.compile(r"https://github\.com/[^/]+/[^/]+/(?:blob|tree)/[^?#]+")


def without_false_links(comment: str) -> str:
    """Return the comment with each false link broken, and its honest links left as they are wherever that can be."""
    # The parser is slow on a long run of brackets, so it is spared every text that cannot hold a link.
    if not (_LABEL_END.search(comment) or _DEFINITION.search(comment)):
        return comment
    comment = _without_false_inline_links(comment)
    # What is left takes its address from a definition, or was inside a link that is now text.
    for syntax in (_DEFINITION, _LABEL_END):
        if not any(_is_false(label, url) for label, url in _links(comment)):
            break
        comment = syntax.sub(f"]{_JOINER}", comment)
    return comment


def _without_false_inline_links(comment: str) -> str:
    # The parser gives no positions, so in a copy each label is made to end with its own.
    numbered = _LABEL_END.sub(lambda end: f"{{{end.start()}}}]", comment)
    false_ends = set()
    for label, url in _links(numbered):
        position = _POSITION.search(label)
        if position and _is_false(label[: position.start()], url):
            false_ends.add(int(position[1]))
    return _LABEL_END.sub(lambda end: f"]{_JOINER}" if end.start() in false_ends else "]", comment)


def _links(markdown: str) -> list[tuple[str, str]]:
    """Return the label and the address of each link that has a label of its own."""
    found = []
    for node in SyntaxTreeNode(_PARSER.parse(markdown)).walk():
        if node.type == "link" and node.markup != "autolink":
            label = "".join(part.content for part in node.walk() if part.type in ("text", "code_inline"))
            found.append((label, str(node.attrs["href"])))
    return found


def _is_false(label: str, url: str) -> bool:
    # The name of a file, such as notes.md, has the form of a site's.
    is_own_file_name = _FILE_ON_GITHUB.fullmatch(url) and url.endswith(f"/{label}")
    if label == url or is_own_file_name:
        return False
    return link_labels.names_another_site(label, link_labels.host(url))
