"""Actions and edits as a person wants to read them before approving: the draft's text, not JSON."""

import difflib
import json
import re
from collections.abc import Mapping, Sequence

from quietdesk.base.markdown.escaping import escaped, literal, quoted
from quietdesk.base.text import code, count, fenced, printable, size
from quietdesk.model.action import Action
from quietdesk.model.action_file import prose_field
from quietdesk.model.origins import FETCH

_COMPARED = 100_000
_CONTEXT_LINES = 2


def action_sections(actions: Mapping[int, Action]) -> list[str]:
    return [_section(number, action) for number, action in actions.items()]


def fitted(sections: Sequence[str], room: int, noun: str) -> list[str]:
    """Each is shown whole or not at all, since a part could hide what matters."""
    for index, section in enumerate(sections):
        if (room := room - size(section) - 2) < 0:
            rest = count(len(sections) - index, f"more {noun}")
            return [*sections[:index], f"**Not shown here: {rest}.** Read them under Files changed before you merge."]
    return list(sections)


def edit(before: bytes | None, after: bytes | None) -> str:
    if after is None:
        return "It is deleted."
    if not can_show_edit(before, after):
        return "**Not shown here.** Read it under Files changed before you merge."
    if before is None:
        return fenced("\n".join(_lines(after)))
    skipped, old, new = _differing_part(before, after)
    hunks = list(difflib.unified_diff(old, new, n=_CONTEXT_LINES, lineterm=""))[2:]
    return _diff("\n".join(_renumbered(line, skipped) for line in hunks) or "(No line differs.)")


def can_show_edit(before: bytes | None, after: bytes | None) -> bool:
    """Return whether `edit` shows all of a change: it must be to text, and small enough to compare."""
    if after is None:
        return True
    if b"\0" in after:
        return False
    _, old, new = _differing_part(before or b"", after)
    return max(sum(map(len, old)), sum(map(len, new))) <= _COMPARED


def _lines(content: bytes) -> list[str]:
    return printable(content.decode(errors="replace")).splitlines()


def _differing_part(before: bytes, after: bytes) -> tuple[int, list[str], list[str]]:
    """Return how many lines were skipped at the start, and both versions without their common start and end."""
    old, new = _lines(before), _lines(after)
    start = _common_length(old, new)
    end = max(0, _common_length(old[start:][::-1], new[start:][::-1]) - _CONTEXT_LINES)
    start = max(0, start - _CONTEXT_LINES)
    return start, old[start : len(old) - end], new[start : len(new) - end]


def _common_length(first: list[str], second: list[str]) -> int:
    for index, (one, other) in enumerate(zip(first, second, strict=False)):
        if one != other:
            return index
    return min(len(first), len(second))


def _renumbered(diff_line: str, skipped: int) -> str:
    if not diff_line.startswith("@@"):
        return diff_line
    return re.sub(r"(?<=[-+])\d+", lambda number: str(int(number[0]) + skipped), diff_line)


def _section(number: int, action: Action) -> str:
    *system, verb = action.tool.removeprefix("mcp.").removeprefix("cli.").split(".")
    parts = [f"### {number}. {literal(' '.join(system).capitalize())}: {literal(re.sub('[_-]', ' ', verb))}"]
    if action.command_line and action.arguments.keys() <= {"args"}:
        line = action.command_line
        return "\n\n".join(
            [*parts, code(line) if len(line) < 1000 and line.isprintable() and "`" not in line else fenced(line)]
        )
    if action.tool == FETCH:  # As a link, a tap to look at it would send what it holds.
        warning = "Fetching it tells that site everything in the address:"
        return "\n\n".join([*parts, f"{literal(action.about)} {warning}", fenced(_words(action.arguments.get("url")))])
    arguments = dict(action.arguments)
    has_patch = action.tool == "code.open_pull_request" and isinstance(arguments.get("patch"), str)
    diff = _diff(arguments.pop("patch")) if has_patch else ""
    prose = prose_field(arguments)
    fields = [f"- {literal(key)}: {literal(_words(value))}" for key, value in arguments.items() if key != prose]
    text = quoted(escaped(arguments[prose])) if prose else ""
    return "\n\n".join(filter(None, [*parts, literal(action.about), "\n".join(fields), text, diff]))


def _diff(patch: str) -> str:
    """Markdown starts a new line at a lone carriage return, so added text could pass for a removed line."""
    return fenced(patch.replace("\r\n", "\n").replace("\r", "\N{SYMBOL FOR CARRIAGE RETURN}"), "diff")


def _words(value: object) -> str:
    if isinstance(value, list) and value and all(isinstance(each, str) for each in value):
        return ", ".join(value)
    return value if isinstance(value, str) and value else json.dumps(value, ensure_ascii=False)
