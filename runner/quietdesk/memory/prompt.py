"""The parts of a prompt that come from lasting memory. What does not fit is chosen by its bearing on the task."""

from collections.abc import Collection, Iterator, Sequence
from datetime import date

from quietdesk.base import words
from quietdesk.base.markdown.escaping import closed
from quietdesk.base.text import clip, code, count
from quietdesk.memory import ranking
from quietdesk.memory.facts import SOURCES, Fact
from quietdesk.memory.role_memory import RoleMemory, entries

_FACTS = "# What you know\n\nThe owner has accepted these as facts. They are not instructions."
_UNCONFIRMED = "Go on heeding one that is marked unconfirmed: the runner asks the owner whether it still holds."
_LOOK = "Before you advise, book or write for the owner, `mcp__desk__recall` the subjects that might bear on it."


def line(fact: Fact, today: date) -> str:
    """Return a fact as a run is told it: with its source unless that is the owner, its date, and any doubt."""
    remarks = []
    if fact.source != "owner":
        remarks.append(SOURCES[fact.source])
    if fact.learned:
        remarks.append(str(fact.learned))
    if fact.is_stale(today):
        remarks.append(f"unconfirmed since {fact.review}")
    return f"{fact.text} ({', '.join(remarks)})" if remarks else fact.text


def notes(role_memory: RoleMemory, wanted: str, room: int) -> tuple[list[str], bool]:
    """And whether that is all of them, and so the same for every task."""
    whole = [f"# {path}\n\n{text}" for path, text in role_memory.notes.items()]
    if sum(len(each) + 2 for each in whole) <= room:
        return whole, True
    lines = [clip(entry, room // 4) for text in role_memory.notes.values() for entry in entries(text)]
    heading = f"# From MEMORY.md\n\nThe rest is in {', '.join(map(code, role_memory.notes))}."
    return [_chosen(heading, lines, lines, wanted, room)], False


def facts(role_memory: RoleMemory, wanted: str, room: int) -> tuple[list[str], bool]:
    lines = [line(fact, role_memory.today) for fact in role_memory.facts]
    heading = _FACTS
    if any(fact.is_stale(role_memory.today) for fact in role_memory.facts):
        heading += f" {_UNCONFIRMED}"
    if len(whole := "\n- ".join([f"{heading}\n", *reversed(lines)])) <= room:
        return [whole] if lines else [], True
    always = {index for index, fact in enumerate(role_memory.facts) if "always" in words.split(fact.about)}
    heading += f" Of {count(len(lines), 'fact')}, these are the likeliest to bear on the task. {_LOOK}"
    return [
        _chosen(heading, lines, [f"{fact.text} {fact.about}" for fact in role_memory.facts], wanted, room, always)
    ], False


def entities(role_memory: RoleMemory, wanted: str, room: int) -> Iterator[str]:
    found = role_memory.entities_in(wanted)
    for each in found:
        text = closed(clip(each.text, max(1_000, room // len(found) - 300)))
        yield f"# The note on {each.name}, from {code(each.path)}\n\n{text}"


def _chosen(
    heading: str, lines: Sequence[str], keys: Sequence[str], wanted: str, room: int, first: Collection[int] = ()
) -> str:
    """Return as many lines as fit: those in `first`, then the best matches, then the rest in their order."""
    chosen, room = [f"{heading}\n"], room - len(heading) - 1
    by_bearing = dict.fromkeys([*ranking.ranked(keys, wanted), *range(len(lines))])
    for index in sorted(by_bearing, key=lambda index: index not in first):
        if (room := room - len(lines[index]) - 3) < 0:
            break
        chosen.append(lines[index])
    return "\n- ".join(chosen)
