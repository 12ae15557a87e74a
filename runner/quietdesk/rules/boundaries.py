"""BOUNDARIES.md, understood."""

from dataclasses import dataclass, fields
from datetime import timedelta
from typing import Literal, NamedTuple

from quietdesk.base.errors import Problem
from quietdesk.base.text import one_line
from quietdesk.rules.matching import tool_names

Period = Literal["run", "day", "week", "month"] | timedelta
BanKind = Literal["path", "phrase", "tool", "write", "command", "domain"]
ListKind = Literal["writes", "fields", "values", "domains"]
EVERY_TOOL = "*"


@dataclass(frozen=True)
class RuleEntry:
    """One bullet."""

    file: str
    line: int
    text: str
    enforced: bool
    reading: str
    """How it was understood, or why it is advice."""

    def denial(self) -> str:
        return f"Denied by {self.file}:{self.line}: {one_line(self.text).rstrip('.')}."


@dataclass(frozen=True)
class Budget:
    entry: RuleEntry
    measure: Literal["runs", "dollars"]
    amount: float
    per: Period
    """A word is a calendar period; a timedelta is a rolling window."""


@dataclass(frozen=True)
class Rate:
    entry: RuleEntry
    amount: int
    window: timedelta
    pattern: str = EVERY_TOOL

    def matches(self, tool: str) -> bool:
        return tool not in tool_names.LOCAL if self.pattern == EVERY_TOOL else tool_names.matches(self.pattern, tool)


class Ban(NamedTuple):
    entry: RuleEntry
    kind: BanKind
    term: str


class Allowlist(NamedTuple):
    """All that one file allows of one thing. A call must pass every list that applies to it."""

    entry: RuleEntry
    """The first of its bullets."""
    kind: ListKind
    items: tuple[str, ...]
    tools: str = ""
    """The pattern of the tools that it applies to."""
    field: str = ""
    required: tuple[str, ...] = ()


@dataclass(frozen=True)
class Rules:
    entries: tuple[RuleEntry, ...] = ()
    warnings: tuple[Problem, ...] = ()
    budgets: tuple[Budget, ...] = ()
    rates: tuple[Rate, ...] = ()
    bans: tuple[Ban, ...] = ()
    allowlists: tuple[Allowlist, ...] = ()
    tools_named: tuple[tuple[str, RuleEntry], ...] = ()
    """Each name or pattern of an outside tool that a rule mentions."""

    def __add__(self, other: "Rules") -> "Rules":
        """Everything in both applies, so denials unite and allowlists intersect."""
        return Rules(*(getattr(self, each.name) + getattr(other, each.name) for each in fields(self)))

    def banned(self, kind: BanKind) -> list[Ban]:
        return [ban for ban in self.bans if ban.kind == kind]

    def allowed(self, kind: ListKind) -> list[Allowlist]:
        return [each for each in self.allowlists if each.kind == kind]

    @property
    def limits_domains(self) -> bool:
        return bool(self.allowed("domains") or self.banned("domain"))

    @property
    def bans_phrases(self) -> bool:
        return bool(self.banned("phrase"))
