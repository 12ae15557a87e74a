"""Joining two edits of one file, line by line.

`git merge-file` stops at edits to neighbouring lines, and its `--union` brings back lines that one side removed.
Here a line that either side removed stays out, and the lines that either side added are all kept.
"""

from dataclasses import dataclass
from difflib import SequenceMatcher


@dataclass(frozen=True)
class Merged:
    content: bytes | None
    """None if the file is to be absent."""
    clashed: bool = False
    """Whether both sides wrote something different in one place, so that a person should read the outcome."""


def merge(base: bytes | None, earlier: bytes | None, later: bytes | None) -> Merged:
    """Return `base` with the edits of both `earlier` and `later`. None stands for a file that is absent."""
    if later in (base, earlier):
        return Merged(earlier)
    if earlier == base:
        return Merged(later)
    if later is None or b"\0" in later + (earlier or b""):
        return Merged(later, clashed=True)
    lines, clashed = _merge_lines(_lines(base), _lines(earlier), _lines(later))
    if earlier is None and not lines:
        return Merged(None)
    return Merged(b"".join(lines), clashed)


def _merge_lines(base_lines: list[bytes], earlier: list[bytes], later: list[bytes]) -> tuple[list[bytes], bool]:
    """Return the lines with both sides' edits, and whether the sides added different lines in one place."""
    kept_earlier, added_earlier = _edits(base_lines, earlier)
    kept_later, added_later = _edits(base_lines, later)
    lines: list[bytes] = []
    clashed = False
    for index in range(len(base_lines) + 1):
        first = added_earlier.get(index, [])
        second = added_later.get(index, [])
        added = _union(first, second)
        if added not in (first, second):
            clashed = True
        lines += added
        if index in kept_earlier and index in kept_later:
            lines.append(base_lines[index])
    return lines, clashed


def _lines(content: bytes | None) -> list[bytes]:
    """Return the lines with their ends. A last line that has none gets one like the first line's."""
    lines = (content or b"").splitlines(keepends=True)
    if lines and not lines[-1].endswith((b"\n", b"\r")):
        lines[-1] += b"\r\n" if lines[0].endswith(b"\r\n") else b"\n"
    return lines


def _edits(base: list[bytes], edited: list[bytes]) -> tuple[set[int], dict[int, list[bytes]]]:
    """Return the indexes of the lines that an edit keeps, and the lines that it adds before each index."""
    kept: set[int] = set()
    added: dict[int, list[bytes]] = {}
    for operation, start, end, new_start, new_end in SequenceMatcher(None, base, edited).get_opcodes():
        if operation == "equal":
            kept.update(range(start, end))
        else:
            added[end] = edited[new_start:new_end]
    return kept, added


def _union(first: list[bytes], second: list[bytes]) -> list[bytes]:
    """Return the lines of both in order, with those that they share given once."""
    if not (first and second):
        return first or second
    lines: list[bytes] = []
    for operation, start, end, other_start, other_end in SequenceMatcher(None, first, second).get_opcodes():
        lines += first[start:end]
        if operation != "equal":
            lines += second[other_start:other_end]
    return lines
