"""What a heading or a parent bullet says of the bullets under it."""

import re
from typing import Literal, NamedTuple

from quietdesk.rules.parsing.sentence import TERM, Sentence

BANNING = re.compile(
    r"\b(?:never|(?:must|do|may|shall|should|can) ?not|(?:must|do|should|ca)n'?t|not (?:allowed|permitted|to)"
    r"|forbid(?:den)?|off[ -]limits|out of bounds|hands[ -]off|no[ -]go|no access|don'ts|prohibited|disallow(?:ed)?"
    r"|banned|bans?|blocked|denied|deny|(?:deny|block|black)[ -]?list|restricted|protected|keep out|stay out)\b",
    re.IGNORECASE,
)
_ALLOWING = re.compile(
    r"\b(?:allow(?:ed)?|(?:allow|white)[ -]?list(?:s|ed)?|permitted|approved|trusted|except(?:ions?)?|ok|okay|fine"
    r"|you (?:may|can)|advice|guidelines|guidance|preferences|tips|instead)\b|^(?:may|can)\b",
    re.IGNORECASE,
)
_SUBJECTS = {
    "commands": r"commands?|shell|run|execute",
    "paths": r"paths?|files?|folders?|director(?:y|ies)|touch",
    "tools": r"tools?",
    "writes": r"writes|write (?:tools|calls|actions)|actions",
    "fields": r"fields?|arguments|parameters",
    "values": r"values?",
    "domains": r"domains?|hosts|(?:web)?sites?|urls",
    "limits": r"limits?|budgets?|quotas?|caps",
}
_SUBJECT = re.compile("|".join(rf"\b(?P<{name}>{words})\b" for name, words in _SUBJECTS.items()), re.IGNORECASE)
# In a sentence the words must open a clause: "If you don't know, read `plan.md`" bans nothing.
_BANNING_CLAUSE = re.compile(
    r"(?:^|[,;.:\u2013\u2014] ?|\b(?:but|and) )(?:(?:please|you|we|it|the \w+|must|should|may|are|is|strictly) ){0,4}"
    rf"(?:{BANNING.pattern}|no (?!need))(?! (?:forget|hesitate|fail|skip|ignore)\b)|{BANNING.pattern}[\w ]{{0,30}}: ?$",
    re.IGNORECASE,
)
_TERM_IS_BANNED = re.compile(rf"{TERM} (?:is|are) (?:{BANNING.pattern})\W*$", re.IGNORECASE)


class Label(NamedTuple):
    """Whether some bullets ban or allow, and what kinds of thing they speak of."""

    stance: Literal["ban", "allow"] | None = None
    subjects: frozenset[str] = frozenset()
    """Keys of `_SUBJECTS`, such as "commands"."""

    def with_heading(self, heading: str) -> "Label":
        """Return the label beneath `heading`, which wins wherever it speaks. "Commands" under "Never" bans commands."""
        nearer = _label_of(heading)
        return Label(nearer.stance or self.stance, nearer.subjects or self.subjects)

    def with_bullet(self, bullet: Sentence) -> "Label":
        """Return the label with what a bullet says of itself, as in "Never run ..." or "Allowed domains: ..."."""
        own = _label_of(bullet.lead)
        if own.stance == "allow" and self._is_turned_to_allow_by(bullet.lead):
            return Label("allow", own.subjects or self.subjects)
        if _BANNING_CLAUSE.search(bullet.lead) or _TERM_IS_BANNED.search(bullet.words):
            return Label("ban", self.subjects | own.subjects)
        if self.stance == "allow":
            return self
        return Label(self.stance, self.subjects | own.subjects)

    def _is_turned_to_allow_by(self, lead: str) -> bool:
        """Return whether a bullet that opens with `lead` allows something. Its first or second word must say so."""
        from_second_word = lead.partition(" ")[2]
        if not (_ALLOWING.match(lead) or _ALLOWING.match(from_second_word)):
            return False
        if self.stance != "ban":
            return True
        # Among bans, "Approved invoices in ..." is one more ban, and "Allowed reads: ..." is not.
        return ":" in lead or bool(re.match(r"(?i)(?:but )?(?:allow|except|you (?:may|can)|(?:ok|okay|fine) to)", lead))


def _label_of(words: str) -> Label:
    """Return what `words` say by themselves."""
    # Taking the ban out first makes the longest match win: "off limits" names no limits, "not allowed" allows nothing.
    without_bans, ban_count = BANNING.subn("", words)
    subjects = frozenset(str(match.lastgroup) for match in _SUBJECT.finditer(without_bans))
    if ban_count:
        return Label("ban", subjects)
    if _ALLOWING.search(words):
        return Label("allow", subjects)
    return Label(None, subjects)
