"""The paths that no run may change, whatever the owner's files say."""

import unicodedata
from collections.abc import Callable, Collection, Sequence

from quietdesk.base.text import code
from quietdesk.model.bundle import MAX_CHANGES, Change

_MACHINERY = {"runner", "tests", "quietdesk", "pyproject.toml", "hatch_build.py", "setup.py", "setup.cfg"}
_MACHINERY |= {"uv.toml", "uv.lock", "requirements.txt", "requirements-dev.txt", "requirements-voice.txt"}
_RULES = {"settings.toml", "mcp.json", "boundaries.md", "authority.md", "tools.md", "sensors.json"}


def folded(path: str) -> str:
    """A path as the most forgiving file system would compare it."""
    visible = "".join(char for char in path if unicodedata.category(char) != "Cf")
    return "/".join(part.rstrip(". ") for part in unicodedata.normalize("NFKC", visible).casefold().split("/"))


def is_machinery(path: str) -> bool:
    """Whether a path runs the desk, or configures a program, and so is none of an agent's business."""
    top = folded(path).split("/")[0]
    return top in _MACHINERY or top.startswith(".")


def protection(path: str, role_folder: str) -> str | None:
    """Why the role in `role_folder` may not change `path`, as the end of a sentence; None if it may."""
    parts = folded(path).split("/")
    if not all(parts) or "\\" in path or not path.isprintable() or len(path.encode()) > 1024:
        return "is not a plain path inside the desk"
    if any(part.startswith((".git", "git~")) for part in parts):
        return "belongs to git or GitHub"
    if is_machinery(path):
        return "is part of what runs the desk"
    if parts[-1] in _RULES:
        return "holds rules or settings, which only the owner changes"
    depth = {"assistant": 1, "coworkers": 2}.get(parts[0])
    if depth and "/".join(parts[:depth]) != folded(role_folder):
        return "is in another role's folder"
    if depth and parts[depth : depth + 1] in ([], ["actions"], ["highlights"]):
        return "is written only by the runner"
    return None


def objection(
    changes: Sequence[Change], existing: Collection[str], role_folder: str, secret_in: Callable[[bytes], str | None]
) -> str | None:
    """Why none of `changes`, made to a desk with the `existing` paths, may be kept."""
    if sum(len(change.content or b"") for change in changes) > MAX_CHANGES:
        return f"The run's changes come to more than {MAX_CHANGES // 10**6} MB."
    for change in changes:
        if why := protection(change.path, role_folder):
            return f"The run changed {code(change.path)}, which {why}."
        if name := secret_in(change.path.encode() + b"\0" + (change.content or b"")):
            return f"The run wrote the secret {name} into {code(change.path)}."
    return _clash(changes, existing) if changes else None


def _clash(changes: Sequence[Change], existing: Collection[str]) -> str | None:
    """A new file that takes the place of another, or of a folder, would remove it without being seen to."""
    touched = {change.path for change in changes}
    taken = {folded(path): path for path in existing if path not in touched}
    for change in (change for change in changes if change.content is not None):
        new = folded(change.path)
        for old, path in taken.items():
            if f"{old}/".startswith(f"{new}/") or new.startswith(f"{old}/"):
                return f"The run wrote {code(change.path)}, which would take the place of {code(path)}."
        taken[new] = change.path
    return None
