"""One bullet, taken apart into its terms and the words around them, and the rules that are made of it."""

import re
from dataclasses import replace
from typing import NamedTuple

from quietdesk.base.errors import Problem
from quietdesk.rules.boundaries import RuleEntry, Rules

TERM = "\0"
"""Stands for a term in `Sentence.words`. The Markdown parser lets no NUL through."""

_PIECE = re.compile(
    r"``(?P<long>.+?)``|`(?P<code>[^`]+)`"
    r"|\"(?P<double>[^\"]+)\"|(?<![\w'])'(?P<single>[^'`\s][^'`]*)'(?!\w)|\u00ab(?P<angled>[^\u00ab\u00bb]+)\u00bb"
    r"|\(required\)|.",
    re.IGNORECASE | re.DOTALL,
)


class RuleTerm(NamedTuple):
    text: str
    quoted: bool
    """In quotes, not in backticks."""


class Sentence(NamedTuple):
    file: str
    line: int
    text: str
    words: str
    """The text without its asides, with TERM in the place of each term."""
    terms: tuple[RuleTerm, ...]

    @property
    def lead(self) -> str:
        """The words before the first term."""
        return self.words.partition(TERM)[0]

    def enforced(self, reading: str) -> RuleEntry:
        return RuleEntry(self.file, self.line, self.text, True, reading)

    def warning(self, message: str) -> Rules:
        return Rules(warnings=(Problem(self.file, self.line, "warning", message),))

    def advice(self, why: str = "it names nothing that a machine can check", fix: str = "") -> Rules:
        """With a `fix`, the bullet looks like a hard rule, and so the owner is warned that it is none."""
        found = self.warning(f"This is not enforced: {why}. {fix}") if fix else Rules()
        return replace(found, entries=(RuleEntry(self.file, self.line, self.text, False, why),))


def sentence(file: str, line: int, text: str) -> Sentence:
    pieces: list[RuleTerm | str] = []
    opened: list[int] = []
    for piece in _PIECE.finditer(re.sub(r"^\[[ xX]\] ", "", text)):
        if piece.lastgroup:
            pieces.append(RuleTerm(piece[piece.lastgroup].strip(), piece.lastgroup not in ("long", "code")))
        elif piece[0] == ")" and opened:
            del pieces[opened.pop() :]
        else:
            if piece[0] == "(":
                opened.append(len(pieces))
            pieces.append(piece[0])
    words = "".join(each if isinstance(each, str) else TERM for each in pieces)
    words = re.sub(r"\*\*|(?<!\S)[*_]{1,2}(?=[^\W_]|\0)|(?<=[^\W_]|[:\0])[*_]{1,2}(?![^\s:])", "", words)
    return Sentence(
        file, line, text, " ".join(words.split()), tuple(each for each in pieces if isinstance(each, RuleTerm))
    )
