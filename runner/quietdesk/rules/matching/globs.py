"""Path patterns. One matches at any depth and covers all that lies under it, unless a leading `/` pins it."""

import posixpath
import re
from fnmatch import fnmatchcase

from quietdesk.rules.protected_paths import folded


def pattern(term: str) -> str | None:
    """The pattern that a term stands for, or None if no path could match it."""
    term = re.sub(r"^\$(?:HOME|\{HOME\})(?=/)", "~", term.replace("\\", "/"))
    term = term[1:] if term.startswith("./") else term
    if re.search(r"^[!$]|^\w:/|[{}<>|]|(?:^|/)\.\.(?:/|$)", term) or not _parts(term) or term.count("/") > 32:
        return None
    return term


def covers(pattern: str, path: str) -> bool:
    """Compared as the most forgiving file system would, so `finance/` covers `Finance/q3.md` and the bare folder."""
    wanted, parts = _parts(pattern), _parts(posixpath.normpath(path.replace("\\", "/")))
    while len(wanted) > 1 and wanted[-1] in ("*", "**"):
        wanted.pop()
    # Every place in the path that the pattern can have reached. Walking them together rules out backtracking.
    places = {0} if pattern.startswith("/") else set(range(len(parts)))
    for part in wanted:
        if part == "**" and places:
            places = set(range(min(places), len(parts) + 1))
        else:
            places = {
                at + 1 for at in places if at < len(parts) and (parts[at] == part or fnmatchcase(parts[at], part))
            }
    return bool(places)


def _parts(path: str) -> list[str]:
    return [part for part in folded(path).split("/") if part]
