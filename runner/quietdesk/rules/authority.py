"""AUTHORITY.md: a role's mode, and which of its actions need no approval."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from quietdesk.base.errors import DeskError, Problem
from quietdesk.base.markdown.bullets import Bullet, Outline, outline
from quietdesk.model.action import MODES, Mode
from quietdesk.rules.boundaries import RuleEntry
from quietdesk.rules.matching import tool_names
from quietdesk.rules.parsing import grants
from quietdesk.rules.parsing.stray_lines import strays

GRANTED_BY_NAME = ("web.fetch",)
"""Tools that no wildcard and no grant of their whole system covers."""


@dataclass(frozen=True)
class Authority:
    mode: Mode = "dry-run"
    alone: tuple[tuple[str, RuleEntry], ...] = ()
    escalated: tuple[tuple[str, RuleEntry], ...] = ()
    entries: tuple[RuleEntry, ...] = ()
    warnings: tuple[Problem, ...] = ()
    qualified: tuple[str, ...] = ()
    """Tools that the file speaks of in words that the runner cannot hold. No grant covers them."""

    def decides_alone(self, tool: str) -> bool:
        """Return whether an action of this tool needs no approval in live mode."""
        if self.holds_back(tool) or any(tool_names.matches(pattern, tool) for pattern in self.qualified):
            return False
        return any(covers(granted, tool) for granted, _ in self.alone)

    def holds_back(self, tool: str) -> bool:
        """Return whether the tool is listed under Escalate, by its name or by a pattern."""
        return any(tool_names.matches(pattern, tool) for pattern, _ in self.escalated)


def covers(granted: str, tool: str) -> bool:
    """Return whether a name or pattern under Decide alone grants the tool."""
    if tool_names.key(tool) in GRANTED_BY_NAME:
        return tool_names.key(granted) == tool_names.key(tool)
    return tool_names.matches(granted, tool)


def mode_of(word: str) -> Mode:
    spelled = re.sub(r"^dry[ _]?run", "dry-run", re.sub(r"[(#].*", "", word).strip().strip(" .*_`\"'").lower())
    if spelled not in MODES:
        raise DeskError(f'"{word}" is not a mode.', f"Use one of: {', '.join(MODES)}.")
    return spelled


def parse(file: str, text: str) -> Authority:
    read = outline(file, text)
    mode, entries = _mode(file, [*read.titles, *read.prose, *(each for top in read.bullets for each in top.walk())])
    lists = _Lists(file, grants.Qualifiers(text, read))
    for statement in grants.statements(read.bullets):
        lists.add_bullet(statement)
    for line in (*read.titles, *read.prose):
        lists.add_prose(line)
    alone = lists.grants()
    entries += sorted(lists.entries, key=lambda entry: entry.line)
    warnings = sorted([*lists.warnings, *_missing_dashes(file, read)], key=lambda warning: warning.line)
    return Authority(
        mode, tuple(alone), tuple(lists.escalated), tuple(entries), tuple(warnings), tuple(lists.qualified)
    )


class _Lists:
    """Sorts the tools that one file names into the granted, the escalated and the qualified."""

    def __init__(self, file: str, qualifiers: grants.Qualifiers) -> None:
        self.escalated: list[tuple[str, RuleEntry]] = []
        self.qualified: dict[str, int] = {}
        """Each name or pattern, with the first line that qualifies it."""
        self.entries: list[RuleEntry] = []
        self.warnings: list[Problem] = []
        self._file = file
        self._qualifiers = qualifiers
        self._plain_grants: list[Bullet] = []

    def add_bullet(self, statement: grants.GrantStatement) -> None:
        bullet, section = statement.bullet, statement.section
        tools = grants.tools_in(bullet.text, loosely=section == "escalate")
        if not tools:
            self.add_prose(bullet)
            if not bullet.children:
                self._enter(bullet, "it names no tool that the runner can hold", enforced=False)
        elif section == "escalate":
            entry = self._enter(bullet, _escalation_reading(tools), enforced=True)
            self.escalated += [(tool, entry) for tool in tools]
        elif section == "other":
            self.add_prose(bullet)
            self._refuse(bullet, 'it is under neither "Decide alone" nor "Escalate"')
        elif why := self._qualifiers.of(statement):
            self.add_prose(bullet)
            self._refuse(bullet, why)
        else:
            self._plain_grants.append(bullet)

    def add_prose(self, line: Bullet) -> None:
        """Keep the tools that a line names out of every grant."""
        for tool in grants.tools_in(line.text, loosely=True):
            self.qualified.setdefault(tool, line.line)

    def grants(self) -> list[tuple[str, RuleEntry]]:
        """Return the granted tools. Call this once, after every line has been added."""
        withheld = {tool: entry.line for tool, entry in self.escalated} | self.qualified
        granted = []
        for bullet in self._plain_grants:
            tools = grants.tools_in(bullet.text)
            lines = [_line_that_covers(withheld, tool) for tool in tools]
            if all(lines):
                self._refuse(bullet, f"line {lines[0]} also speaks of it")
            else:
                entry = self._enter(bullet, _grant_reading(tools, withheld), enforced=True)
                granted += [(tool, entry) for tool in tools]
        return granted

    def _enter(self, bullet: Bullet, reading: str, *, enforced: bool) -> RuleEntry:
        entry = RuleEntry(self._file, bullet.line, bullet.text, enforced, reading)
        self.entries.append(entry)
        return entry

    def _refuse(self, bullet: Bullet, why: str) -> None:
        self._enter(bullet, f"it grants nothing, because {why}", enforced=False)
        line = ", ".join(f"`{tool}`" for tool in grants.tools_to_grant(bullet.text))
        message = (
            f"This grants nothing, because {why}. "
            f'To allow every use, write just "- {line}" under "## Decide alone", with no words that qualify it. '
            'To be asked each time, put it under "## Escalate".'
        )
        self.warnings.append(Problem(self._file, bullet.line, "warning", message))


def _line_that_covers(patterns: dict[str, int], tool: str) -> int | None:
    return next((line for pattern, line in patterns.items() if tool_names.matches(pattern, tool)), None)


def _grant_reading(tools: list[str], withheld: dict[str, int]) -> str:
    reading = f"every use of {', '.join(tools)} is performed without asking, in live mode"
    exceptions = []
    for pattern, line in withheld.items():
        if any(tool_names.matches(tool, pattern) or tool_names.matches(pattern, tool) for tool in tools):
            exceptions.append(f"{pattern} (line {line})")
    for name in GRANTED_BY_NAME:
        if any(tool_names.matches(tool, name) for tool in tools) and not any(covers(tool, name) for tool in tools):
            exceptions.append(f"{name} (which must be granted by name)")
    if exceptions:
        return f"{reading}, except {', '.join(exceptions)}"
    return reading


def _escalation_reading(tools: list[str]) -> str:
    uses = []
    for tool in tools:
        if tool_names.key(tool) == "web.search":
            continue
        if tool_names.matches(tool, "web.fetch") and tool_names.is_whole_system(tool):
            uses.append("every use of web.fetch")
        elif tool_names.is_whole_system(tool):
            uses.append(f"every write of {tool}")
        else:
            uses.append(f"every use of {tool}")
    effects = []
    if uses:
        effects.append(f"{' and '.join(uses)} waits for your merge, even in live mode")
    if any(tool_names.matches(tool, "web.search") for tool in tools):
        effects.append("web.search is off, since it cannot wait")
    return "; ".join(effects)


def _missing_dashes(file: str, read: Outline) -> Iterator[Problem]:
    for line in strays(read):
        if grants.section_of(line.headings) == "escalate" and grants.tools_in(line.text.partition(" ")[0]):
            message = 'This holds nothing back, because it is not a bullet. Start the line with "- ".'
            yield Problem(file, line.line, "warning", message)


def _mode(file: str, lines: list[Bullet]) -> tuple[Mode, list[RuleEntry]]:
    found = [(line, said) for line in lines if (said := grants.MODE_LINE.match(line.text))]
    found.sort(key=lambda pair: pair[0].line)
    if len(found) > 1:
        raise DeskError("The mode is set twice.", "Keep one line.", file=file, line=found[1][0].line)
    if not found:
        return Authority.mode, []
    line, said = found[0]
    try:
        mode = mode_of(said["word"])
    except DeskError as error:
        raise DeskError(error.message, file=file, line=line.line) from None
    return mode, [RuleEntry(file, line.line, line.text, True, f"the mode is {mode}")]
