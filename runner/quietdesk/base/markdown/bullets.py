"""The bullets of a Markdown file, each with the headings above it. Rules, tools and authority are read from these."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from markdown_it import MarkdownIt
from markdown_it.token import Token

from quietdesk.base.errors import DeskError
from quietdesk.base.text import plain

_DEEPEST = 12


@dataclass
class Bullet:
    line: int
    text: str
    """As it was typed, on one line. Rendering would turn "__init__.py" into a bold word."""
    headings: tuple[str, ...]
    """Outermost first. A paragraph that ends in a colon, or is all bold, counts as the innermost."""
    children: list["Bullet"] = field(default_factory=list)

    def walk(self) -> Iterator["Bullet"]:
        yield self
        for child in self.children:
            yield from child.walk()


@dataclass
class Outline:
    bullets: list[Bullet] = field(default_factory=list)
    """Those at the top level."""
    prose: list[Bullet] = field(default_factory=list)
    """Each line of each paragraph outside a list."""
    titles: list[Bullet] = field(default_factory=list)
    """The headings themselves."""


def outline(file: str, text: str) -> Outline:
    """Fenced code and HTML comments are left out, so that examples can stand in a file without taking effect."""
    tokens = _tokens(file, text)
    found, open_items = Outline(), list[Bullet]()
    headings: dict[int, str] = {}
    for before, token in zip([None, *tokens], tokens, strict=False):
        line = token.map[0] + 1 if token.map else 0
        if token.type == "list_item_open":
            if len(open_items) == _DEEPEST:
                raise DeskError(f"Bullets are nested more than {_DEEPEST} deep.", "Flatten them.", file=file, line=line)
            bullet = Bullet(line, "", tuple(headings.values()))
            (open_items[-1].children if open_items else found.bullets).append(bullet)
            open_items.append(bullet)
        elif token.type == "list_item_close":
            open_items.pop()
        elif token.type in ("inline", "html_block"):
            content = re.sub(r"(?s)<!--(?:(?!<!--).)*?-->", "", token.content)
            words = " ".join(content.split())
            if open_items:
                open_items[-1].text = f"{open_items[-1].text} {words}".strip()
            elif before and before.type == "heading_open":
                level = int(before.tag[1])
                found.titles.append(Bullet(line, words, ()))
                headings = {each: title for each, title in headings.items() if each < level} | {level: words}
            elif words:
                headings.pop(7, None)
                lines = enumerate(content.rstrip().split("\n"), line)
                found.prose += [Bullet(number, each.strip(), tuple(headings.values())) for number, each in lines]
                if re.search(r":[*_]*$|^\*\*[^*]+\*\*$", words):
                    headings[7] = found.prose[-1].text
    return found


def _tokens(file: str, text: str) -> list[Token]:
    """The blocks of `text`, forgiving the slips that would make Markdown hide a bullet or a heading."""
    text = re.sub(r"\r\n?", "\n", plain(text).removeprefix("\ufeff"))
    text = re.sub(r"(?m)^([ \t]*)[\u2022\u2013\u2014][ \t]+", r"\1- ", text)
    text = re.sub(r"(?m)^(#{2,6})(?=[^\s#])", r"\1 ", text)
    parser = MarkdownIt("commonmark", {"maxNesting": 100}).disable(["inline", "code", "reference"])
    tokens = parser.parse("".join(_aligned(text.rstrip().split("\n"))))
    for token in tokens:
        first, end = token.map or (0, 0)
        if token.level > 5 * _DEEPEST:
            raise DeskError("Quotations are nested too deeply.", "Flatten them.", file=file, line=first + 1)
        open_fence = token.type == "fence" and token.content.count("\n") == end - first - 1
        open_comment = token.type == "html_block" and token.content.rfind("<!--") > token.content.rfind("-->")
        if open_fence or open_comment:
            what = "code block" if open_fence else "comment"
            raise DeskError(
                f"This {what} never ends, so it hides what follows.", "Close it.", file=file, line=first + 1
            )
    return tokens


def _aligned(lines: list[str]) -> Iterator[str]:
    """Markdown joins bullets that are indented four columns too far into one, so those are pulled back."""
    parents: list[tuple[int, int]] = []  # Where each open bullet was typed, and where its text now starts.
    for before, line in zip(["", *lines], lines, strict=False):
        if bullet := re.match(r"([ \t]*)((?:[-*+]|\d{1,9}[.)])[ \t]+)", line):
            typed = len(bullet[1].expandtabs(4))
            while parents and parents[-1][0] + 1 >= typed:
                parents.pop()
            margin = parents[-1][1] if parents else 0
            indent = typed if typed < margin + 4 else margin
            parents.append((typed, len((" " * indent + bullet[2]).expandtabs(4))))
            line = " " * indent + line.lstrip(" \t")
        elif re.match(r"#{1,6}(?:[ \t]|$)", line) or (line[:1].strip() and not before.strip()):
            parents.clear()
        yield line + "\n"
