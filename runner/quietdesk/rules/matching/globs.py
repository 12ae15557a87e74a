"""Path patterns. One matches at any depth and covers all that lies under it, unless a leading `/` pins it."""

import posixpath
import re
from fnmatch import fnmatchcase

from quietdesk.rules.protected_paths import fold_path

_MOST_SLASHES = 32
_NEVER_MATCHES = r"^[!$]|^\w:/|[{}<>|]|(?:^|/)\.\.(?:/|$)"
"""A negation, a variable, a drive letter, braces, a placeholder or `..`."""


def pattern(term: str) -> str | None:
    """Return the pattern that a term stands for, or None if no path could match it."""
    term = re.sub(r"^\$(?:HOME|\{HOME\})(?=/)", "~", term.replace("\\", "/"))
    if term.startswith("./"):
        term = term[1:]
    if re.search(_NEVER_MATCHES, term) or not _parts(term) or term.count("/") > _MOST_SLASHES:
        return None
    return term


def covers(pattern: str, path: str) -> bool:
    """Return whether a pattern covers a path, compared as the most forgiving file system would.

    So `finance/` covers `Finance/q3.md` and the bare folder.
    """
    pattern_parts = _parts(pattern)
    while len(pattern_parts) > 1 and pattern_parts[-1] in ("*", "**"):
        pattern_parts.pop()
    path_parts = _parts(posixpath.normpath(path.replace("\\", "/")))
    # Every position in the path that the pattern can have reached. Advancing them together rules out backtracking.
    positions = {0} if pattern.startswith("/") else set(range(len(path_parts)))
    for pattern_part in pattern_parts:
        positions = _advance(positions, pattern_part, path_parts)
    return bool(positions)


def _advance(positions: set[int], pattern_part: str, path_parts: list[str]) -> set[int]:
    """Return the positions in the path that can be reached from `positions` by matching one part of a pattern."""
    if pattern_part == "**" and positions:
        return set(range(min(positions), len(path_parts) + 1))
    reached = set()
    for position in positions:
        if position == len(path_parts):
            continue
        name = path_parts[position]
        if name == pattern_part or fnmatchcase(name, pattern_part):
            reached.add(position + 1)
    return reached


def _parts(path: str) -> list[str]:
    return [part for part in fold_path(path).split("/") if part]
