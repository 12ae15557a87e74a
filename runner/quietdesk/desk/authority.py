"""AUTHORITY.md: a role's mode, and which of its actions need no approval."""

import re
from dataclasses import dataclass
from functools import cache

from quietdesk.boundaries import names
from quietdesk.boundaries.rules import Entry
from quietdesk.boundaries.strays import strays
from quietdesk.model.action import MODES, Mode
from quietdesk.model.bullets import Bullet, outline
from quietdesk.model.errors import DeskError, Problem

GRANTED_BY_NAME = ("web.fetch",)
"""Tools that no wildcard and no grant of their whole system covers."""

_MODE = re.compile(r"[\s*_`#>]*mode[\s*_`]*[:=][\s*_`\"']*(?P<word>.*)", re.IGNORECASE)
_ALONE = re.compile(r"[\W_]*(?:(?:you )?(?:may|can) )?(?:decide|act|do) (?:alone|on your own)\b", re.IGNORECASE)
_ESCALATE = re.compile(r"[\W_]*(?:always )?(?:escalate|ask first|not yet|needs? approval)", re.IGNORECASE)
_HEDGE = re.compile(
    r"\b(?:never|not?|except|excluding|but|unless|without(?! asking| approval)"
    r"|other than|apart from|ask|before|until|(?<!without )approval)\b|n't\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Authority:
    mode: Mode = "dry-run"
    alone: tuple[tuple[str, Entry], ...] = ()
    escalated: tuple[tuple[str, Entry], ...] = ()
    entries: tuple[Entry, ...] = ()
    warnings: tuple[Problem, ...] = ()

    def decides_alone(self, tool: str) -> bool:
        """Return whether an action of this tool needs no approval in live mode."""
        return not self.holds_back(tool) and any(covers(granted, tool) for granted, _ in self.alone)

    def holds_back(self, tool: str) -> bool:
        """Return whether the tool is listed under Escalate, by its name or by a pattern."""
        return any(names.matches(pattern, tool) for pattern, _ in self.escalated)


def covers(granted: str, tool: str) -> bool:
    """Return whether a name or pattern under Decide alone grants the tool."""
    if names.key(tool) in GRANTED_BY_NAME:
        return names.key(granted) == names.key(tool)
    return names.matches(granted, tool)


def mode_of(word: str) -> Mode:
    spelled = re.sub(r"^dry[ _]?run", "dry-run", re.sub(r"[(#].*", "", word).strip().strip(" .*_`\"'").lower())
    if spelled not in MODES:
        raise DeskError(f'"{word}" is not a mode.', f"Use one of: {', '.join(MODES)}.")
    return spelled


def parse(file: str, text: str) -> Authority:
    read = outline(file, text)
    mode, entries = _mode(file, [*read.titles, *read.prose, *(each for top in read.bullets for each in top.walk())])
    granted: dict[bool, list[tuple[str, Entry]]] = {True: [], False: []}
    warnings = []
    # A heading is looked at for each bullet beneath it.
    grants, holds_back, hedges = cache(_ALONE.match), cache(_ESCALATE.match), cache(_HEDGE.search)

    def visit(bullet: Bullet, outer: tuple[str, ...]) -> None:
        labels = (*outer, re.sub(r"\([^()]*\)", "", bullet.text))
        kinds = [index for index, each in enumerate(labels) if grants(each) or holds_back(each)]
        alone = bool(kinds and grants(labels[kinds[-1]]))
        # An aside grants nothing, but holding back too much does no harm.
        tools = _tools(labels[-1] if alone else bullet.text, loosely=bool(kinds) and not alone)
        # Nor does anything beneath "all except:" grant.
        if tools and (not kinds or (alone and any(map(hedges, labels[kinds[-1] :])))):
            fix = 'List each tool by itself, under "Decide alone" or under "Escalate".'
            warnings.append(Problem(file, bullet.line, "warning", f"This names a tool, but is only advice. {fix}"))
            tools = []
        effect = "is performed without asking, in live mode" if alone else "waits for your merge, even in live mode"
        reading = f"every use of {', '.join(tools)} {effect}" if tools else "it names no tool that the runner can hold"
        if not _MODE.match(bullet.text) and (tools or not bullet.children):
            entries.append(entry := Entry(file, bullet.line, bullet.text, bool(tools), reading))
            granted[alone] += [(tool, entry) for tool in tools]
        for child in bullet.children:
            visit(child, labels)

    for top in read.bullets:
        visit(top, top.headings)
    for line in strays(read):
        if any(map(holds_back, line.headings)) and _tools(line.text.partition(" ")[0], loosely=False):
            message = 'This holds nothing back, because it is not a bullet. Start the line with "- ".'
            warnings.append(Problem(file, line.line, "warning", message))
    return Authority(mode, tuple(granted[True]), tuple(granted[False]), tuple(entries), tuple(warnings))


def _mode(file: str, lines: list[Bullet]) -> tuple[Mode, list[Entry]]:
    found = sorted(((each, said) for each in lines if (said := _MODE.match(each.text))), key=lambda pair: pair[0].line)
    if len(found) > 1:
        raise DeskError("The mode is set twice.", "Keep one line.", file=file, line=found[1][0].line)
    if not found:
        return Authority.mode, []
    line, said = found[0]
    try:
        mode = mode_of(said["word"])
    except DeskError as error:
        raise DeskError(error.message, file=file, line=line.line) from None
    return mode, [Entry(file, line.line, line.text, True, f"the mode is {mode}")]


def _tools(text: str, *, loosely: bool) -> list[str]:
    """`loosely` also takes a backticked word for a program, a server, or a tool of any system."""
    found = []
    for quoted, bare in re.findall(r"`([^`]+)`|(?<![\w./])((?:mcp__|[a-z]+\.)[\w.*-]*[\w*])", text, re.IGNORECASE):
        program, *words = (term := quoted.strip() or bare).split() or [""]
        if names.is_tool(term):
            found.append(names.canonical(term))
        elif words and re.fullmatch(r"[\w -]+", term):  # As receipts write it: `td task add`.
            found.append(f"cli.{program}.{'_'.join(words)}{'*' if loosely else ''}")
        elif quoted and loosely and re.fullmatch(r"[\w*-]+(\.[\w*-]+)?", term):
            found.append(f"*.{term}")
    return found
