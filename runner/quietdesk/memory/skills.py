"""Keeping skills few: none is proposed unasked, and a near-copy names its original."""

import re
from collections.abc import Sequence
from itertools import pairwise

from quietdesk.base import words
from quietdesk.base.files import Files
from quietdesk.model.bundle import Change

_FILE = re.compile(r"(assistant|coworkers/[^/]+)/skills/.+", re.IGNORECASE)
_INSTRUCTION_TO_WRITE = re.compile(
    r"\b(?:add|create|draft|edit|fix|improve|make|propose|save|turn|update|write)\b"
    r"(?:(?!\b(?:use|using|with|follow\w*)\b)[^.]){0,60}\bskill",
    re.IGNORECASE,
)
_NEAR_COPY_OVERLAP = 0.6


def is_skill_file(path: str) -> bool:
    """Return whether a file is in a role's skills folder."""
    return bool(_FILE.fullmatch(path))


def asked_for(texts: Sequence[str]) -> bool:
    """Return whether any of these texts of a conversation speaks of a skill."""
    return any(re.search(r"(?i)(?<![a-z])skill", text) for text in texts)


def ordered_by(prompt: str) -> bool:
    """Return whether a job's prompt says to write or change a skill, and not merely to use one."""
    return bool(_INSTRUCTION_TO_WRITE.search(prompt))


def near_copies(changes: Sequence[Change], files: Files) -> dict[str, str]:
    """Return the path of each new skill that is nearly the same as another, with the path of that other.

    Skills are compared by the pairs of words that they share.
    """
    added = {change.path: change.content for change in changes if _is_new_skill(change.path, files)}
    if not added:
        return {}
    existing = _remaining_skills(changes, files)
    originals = {}
    for path, content in added.items():
        pairs = _word_pairs(content or b"")
        overlaps = [(words.overlap(pairs, other_pairs), other) for other, other_pairs in existing.items()]
        overlap, closest = max(overlaps, default=(0, ""))
        if overlap >= _NEAR_COPY_OVERLAP:
            originals[path] = closest
        existing[path] = pairs
    return originals


def _remaining_skills(changes: Sequence[Change], files: Files) -> dict[str, list[str]]:
    """Return the word pairs of each of the desk's skills that the changes do not delete, by path."""
    deleted = {change.path for change in changes if change.content is None}
    contents = files.read(path for path in files.modes if _is_skill(path) and path not in deleted)
    return {path: _word_pairs(content) for path, content in contents.items()}


def _is_new_skill(path: str, files: Files) -> bool:
    return _is_skill(path) and path not in files.modes


def _is_skill(path: str) -> bool:
    return is_skill_file(path) and path.lower().endswith("/skill.md")


def _word_pairs(content: bytes) -> list[str]:
    return [" ".join(pair) for pair in pairwise(words.split(content.decode(errors="replace")))]
