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
_ORDERS = re.compile(
    r"(?:^|[,;.:\u2013\u2014] ?|\b(?:but|and) )(?:(?:please|you|we|it|the \w+|must|should|may|are|is|strictly) ){0,4}"
    rf"(?:{BANNING.pattern}|no (?!need))(?! (?:forget|hesitate|fail|skip|ignore)\b)|{BANNING.pattern}[\w ]{{0,30}}: ?$",
    re.IGNORECASE,
)
_IS_BANNED = re.compile(rf"{TERM} (?:is|are) (?:{BANNING.pattern})\W*$", re.IGNORECASE)


class Label(NamedTuple):
    stance: Literal["ban", "allow"] | None = None
    subjects: frozenset[str] = frozenset()

    def under(self, heading: str) -> "Label":
        """The nearer label wins wherever it speaks, so "Commands" under "Never" bans commands."""
        near = _label(heading)
        return Label(near.stance or self.stance, near.subjects or self.subjects)

    def within(self, bullet: Sentence) -> "Label":
        """With what a bullet says of itself, as in "Never run ..." or "Allowed domains: ..."."""
        own = _label(bullet.lead)
        opens_with_it = any(_ALLOWING.match(each) for each in (bullet.lead, bullet.lead.partition(" ")[2]))
        if own.stance == "allow" and opens_with_it and (self.stance != "ban" or _grants(bullet.lead)):
            return Label("allow", own.subjects or self.subjects)
        if _ORDERS.search(bullet.lead) or _IS_BANNED.search(bullet.words):
            return Label("ban", self.subjects | own.subjects)
        return self if self.stance == "allow" else Label(self.stance, self.subjects | own.subjects)


def _grants(lead: str) -> bool:
    """Among bans, "Approved invoices in ..." is one more ban, and "Allowed reads: ..." is not."""
    return ":" in lead or bool(re.match(r"(?i)(?:but )?(?:allow|except|you (?:may|can)|(?:ok|okay|fine) to)", lead))


def _label(words: str) -> Label:
    # Taking the ban out first makes the longest match win: "off limits" names no limits, "not allowed" allows nothing.
    rest, bans = BANNING.subn("", words)
    subjects = frozenset(str(found.lastgroup) for found in _SUBJECT.finditer(rest))
    return Label("ban" if bans else "allow" if _ALLOWING.search(words) else None, subjects)
