"""The first line of a Markdown text that says something, for a highlight or a description."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.token import Token

from quietdesk.base.text import code

_PARSER = MarkdownIt("js-default").disable("reference")
_MOST_READ = 4000
_WORD = re.compile(r"\S*[^\s.,;:!?]")
_MARKUP = re.compile(r"\S\*|\*\S|`|\]\(|__|~~")
_EMPHASIS = ("em_open", "em_close", "strong_open", "strong_close")


def first_line(markdown: str) -> str:
    """Return the first line of prose as plain text or, if there is none, the first heading or line of code."""
    prose: list[str] = []
    others: list[str] = []
    tokens = _PARSER.parse(markdown.lstrip()[:_MOST_READ])
    for index, token in enumerate(tokens):
        if token.type in ("fence", "code_block"):
            others += token.content.split("\n")
        elif token.type == "inline":
            lines = "".join(_plain(token.children or [])).split("\n")
            if tokens[index - 1].type == "heading_open":
                others += lines
            else:
                prose += lines
    for line in prose + others:
        if re.search(r"\w", line):
            return line.strip()
    return markdown.strip()


def with_markup_as_code(line: str) -> str:
    """Return plain text as Markdown, with each word that could be taken for markup in a code span."""
    return _WORD.sub(lambda word: code(word[0]) if _MARKUP.search(word[0]) else word[0], line)


def _plain(tokens: list[Token]) -> Iterator[str]:
    """Yield the text of inline tokens, without their markup."""
    literal_marks = _literal_marks(tokens)
    for index, token in enumerate(tokens):
        if token.type in ("softbreak", "hardbreak"):
            yield "\n"
        elif index in literal_marks:
            yield token.markup
        else:
            yield token.content


def _literal_marks(tokens: list[Token]) -> set[int]:
    """Return the places of the emphasis marks that are part of a word, as in 2*3*4 and __init__.py."""
    places: set[int] = set()
    open_marks: list[int] = []
    for index, token in enumerate(tokens):
        if token.type not in _EMPHASIS:
            continue
        if token.nesting == 1:
            open_marks.append(index)
            continue
        start = open_marks.pop()
        if _is_within_word(token.markup, before=tokens[:start], after=tokens[index + 1 :]):
            places |= {start, index}
    return places


def _is_within_word(mark: str, before: list[Token], after: list[Token]) -> bool:
    """Return whether a pair of emphasis marks is that of a product, a power or a file's name."""
    if mark == "*":
        return _last_character(before).isalnum()
    if mark == "**":
        return _last_character(before).isdigit()
    return mark == "__" and bool(after and re.match(r"\.\w", after[0].content))


def _last_character(tokens: list[Token]) -> str:
    for token in reversed(tokens):
        if token.content:
            return token.content[-1]
        if token.type.endswith("break"):
            return " "
    return ""
