"""One bullet, taken apart into its terms and the words around them, and the rules that are made of it."""

import re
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
_EMPHASIS = re.compile(r"\*\*|(?<!\S)[*_]{1,2}(?=[^\W_]|\0)|(?<=[^\W_]|[:\0])[*_]{1,2}(?![^\s:])")


class RuleTerm(NamedTuple):
    """What a bullet marks with backticks or quotes."""

    text: str
    quoted: bool
    """Whether it stands in quotes, and not in backticks."""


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
        """Return this bullet's entry as a rule that is enforced."""
        return RuleEntry(self.file, self.line, self.text, True, reading)

    def warning(self, message: str) -> Rules:
        """Return rules that hold only a warning about this bullet."""
        return Rules(warnings=(Problem(self.file, self.line, "warning", message),))

    def advice(self, why: str = "it names nothing that a machine can check", fix: str = "") -> Rules:
        """Return rules that hold this bullet as advice.

        Give a `fix` if the bullet looks like a hard rule. The owner is then warned that it is none.
        """
        rules = Rules(entries=(RuleEntry(self.file, self.line, self.text, False, why),))
        if fix:
            return rules + self.warning(f"This is not enforced: {why}. {fix}")
        return rules


def parse_sentence(file: str, line: int, text: str) -> Sentence:
    """Take a bullet's text apart. A checkbox, asides in parentheses and marks of emphasis are dropped."""
    pieces = _pieces(re.sub(r"^\[[ xX]\] ", "", text))
    terms = tuple(piece for piece in pieces if isinstance(piece, RuleTerm))
    words = "".join(piece if isinstance(piece, str) else TERM for piece in pieces)
    words = " ".join(_EMPHASIS.sub("", words).split())
    return Sentence(file, line, text, words, terms)


def _pieces(text: str) -> list[RuleTerm | str]:
    """Return the terms of `text` and the characters between them, less all that is in parentheses but "(required)"."""
    pieces: list[RuleTerm | str] = []
    open_parentheses: list[int] = []
    for match in _PIECE.finditer(text):
        if marking := match.lastgroup:
            pieces.append(RuleTerm(match[marking].strip(), quoted=marking not in ("long", "code")))
        elif match[0] == ")" and open_parentheses:
            del pieces[open_parentheses.pop() :]
        else:
            if match[0] == "(":
                open_parentheses.append(len(pieces))
            pieces.append(match[0])
    return pieces
