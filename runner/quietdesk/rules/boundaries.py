"""The rules of BOUNDARIES.md as values: bans, allowlists, budgets and rates."""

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
    """One bullet of an owner's file, and what the runner makes of it."""

    file: str
    line: int
    text: str
    enforced: bool
    reading: str
    """How it was understood, or why it is advice."""

    def denial(self) -> str:
        """Return the sentence that denies something in this bullet's name."""
        return f"Denied by {self.file}:{self.line}: {one_line(self.text).rstrip('.')}."


@dataclass(frozen=True)
class Budget:
    """A limit on model runs or on spend."""

    entry: RuleEntry
    measure: Literal["runs", "dollars"]
    amount: float
    per: Period
    """A word is a calendar period; a timedelta is a rolling window."""


@dataclass(frozen=True)
class Rate:
    """A limit on the calls of some tools in a rolling window."""

    entry: RuleEntry
    amount: int
    window: timedelta
    pattern: str = EVERY_TOOL

    def matches(self, tool: str) -> bool:
        """Return whether a call of the tool counts. A rate for every tool leaves out the host's own."""
        if self.pattern == EVERY_TOOL:
            return tool not in tool_names.LOCAL
        return tool_names.matches(self.pattern, tool)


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
    """What was read from one bullet, one file, or several files added together."""

    entries: tuple[RuleEntry, ...] = ()
    warnings: tuple[Problem, ...] = ()
    budgets: tuple[Budget, ...] = ()
    rates: tuple[Rate, ...] = ()
    bans: tuple[Ban, ...] = ()
    allowlists: tuple[Allowlist, ...] = ()
    tools_named: tuple[tuple[str, RuleEntry], ...] = ()
    """Each name or pattern of an outside tool that a rule mentions."""

    def __add__(self, other: "Rules") -> "Rules":
        """Return rules in which everything in both applies, so that bans unite and allowlists intersect."""
        return Rules(*(getattr(self, field.name) + getattr(other, field.name) for field in fields(self)))

    def banned(self, kind: BanKind) -> list[Ban]:
        return [ban for ban in self.bans if ban.kind == kind]

    def allowed(self, kind: ListKind) -> list[Allowlist]:
        return [allowlist for allowlist in self.allowlists if allowlist.kind == kind]

    @property
    def limits_domains(self) -> bool:
        return bool(self.allowed("domains") or self.banned("domain"))

    @property
    def bans_phrases(self) -> bool:
        return bool(self.banned("phrase"))
