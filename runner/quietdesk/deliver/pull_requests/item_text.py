"""Actions and edits as a person wants to read them before approving: the draft's text, not JSON."""

import difflib
import json
import re
from collections.abc import Mapping, Sequence

from quietdesk.base.markdown.escaping import escaped, literal, quoted
from quietdesk.base.text import code, count, fenced, printable, utf16_length
from quietdesk.model.action import Action
from quietdesk.model.action_file import prose_field
from quietdesk.model.origins import FETCH

_LONGEST_COMPARED = 100_000
_CONTEXT_LINES = 2


def action_sections(actions: Mapping[int, Action]) -> list[str]:
    return [_section(number, action) for number, action in actions.items()]


def sections_that_fit(sections: Sequence[str], room: int, noun: str) -> list[str]:
    """Return as many sections as fit in `room`, and then a line that counts the rest.

    Each is shown whole or not at all, since a part could hide what matters.
    """
    for index, section in enumerate(sections):
        room -= utf16_length(section) + 2
        if room < 0:
            rest = count(len(sections) - index, f"more {noun}")
            return [*sections[:index], f"**Not shown here: {rest}.** Read them under Files changed before you merge."]
    return list(sections)


def show_edit(before: bytes | None, after: bytes | None) -> str:
    """Show a change to a file: a new file whole, and any other as a diff."""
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
    return max(sum(map(len, old)), sum(map(len, new))) <= _LONGEST_COMPARED


def _lines(content: bytes) -> list[str]:
    return printable(content.decode(errors="replace")).splitlines()


def _differing_part(before: bytes, after: bytes) -> tuple[int, list[str], list[str]]:
    """Return how many lines were skipped at the start, and both versions without their common start and end."""
    old = _lines(before)
    new = _lines(after)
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
    heading = f"### {number}. {literal(' '.join(system).capitalize())}: {literal(re.sub('[_-]', ' ', verb))}"
    if action.command_line and action.arguments.keys() <= {"args"}:
        paragraphs = [_command_line(action.command_line)]
    elif action.tool == FETCH:
        paragraphs = _fetch_paragraphs(action)
    else:
        paragraphs = _argument_paragraphs(action)
    return "\n\n".join(filter(None, [heading, *paragraphs]))


def _command_line(line: str) -> str:
    fits_inline = len(line) < 1000 and line.isprintable() and "`" not in line
    return code(line) if fits_inline else fenced(line)


def _fetch_paragraphs(action: Action) -> list[str]:
    warning = f"{literal(action.about)} Fetching it tells that site everything in the address:"
    # The address is fenced: as a link, a tap to look at it would send what it holds.
    return [warning, fenced(_value_in_words(action.arguments.get("url")))]


def _argument_paragraphs(action: Action) -> list[str]:
    """Return what the action is about, its short arguments as a list, and then any prose and any patch."""
    arguments = dict(action.arguments)
    patch = ""
    if action.tool == "code.open_pull_request" and isinstance(arguments.get("patch"), str):
        patch = _diff(arguments.pop("patch"))
    prose_key = prose_field(arguments)
    prose = quoted(escaped(arguments[prose_key])) if prose_key else ""
    fields = [
        f"- {literal(key)}: {literal(_value_in_words(value))}" for key, value in arguments.items() if key != prose_key
    ]
    return [literal(action.about), "\n".join(fields), prose, patch]


def _diff(patch: str) -> str:
    # Markdown starts a new line at a lone carriage return, so added text could pass for a removed line.
    return fenced(patch.replace("\r\n", "\n").replace("\r", "\N{SYMBOL FOR CARRIAGE RETURN}"), "diff")


def _value_in_words(value: object) -> str:
    if value and isinstance(value, str):
        return value
    if value and isinstance(value, list) and all(isinstance(element, str) for element in value):
        return ", ".join(value)
    return json.dumps(value, ensure_ascii=False)
