"""Keeping skills few: none is proposed unasked, and a near-copy names its original."""

import re
from collections.abc import Sequence
from itertools import pairwise

from quietdesk.base import words
from quietdesk.base.files import Files
from quietdesk.model.bundle import Change

_FILE = re.compile(r"(assistant|coworkers/[^/]+)/skills/.+", re.IGNORECASE)
_ORDER = re.compile(
    r"\b(?:add|create|draft|edit|fix|improve|make|propose|save|turn|update|write)\b"
    r"(?:(?!\b(?:use|using|with|follow\w*)\b)[^.]){0,60}\bskill",
    re.IGNORECASE,
)
_ALIKE = 0.6


def is_part(path: str) -> bool:
    return bool(_FILE.fullmatch(path))


def asked_for(texts: Sequence[str]) -> bool:
    return any(re.search(r"(?i)(?<![a-z])skill", text) for text in texts)


def ordered_by(prompt: str) -> bool:
    """A job that only says to use a skill asks for none."""
    return bool(_ORDER.search(prompt))


def near_copies(changes: Sequence[Change], files: Files) -> dict[str, str]:
    """By new skill: the one that it is most like, judged by the pairs of words that they share."""
    new = {each.path: each.content for each in changes if _is_skill(each.path) and each.path not in files.modes}
    removed = {each.path for each in changes if each.content is None}
    kept = files.read(path for path in files.modes if _is_skill(path) and path not in removed) if new else {}
    known, found = {path: _pairs(content) for path, content in kept.items()}, dict[str, str]()
    for path, content in new.items():
        own = _pairs(content or b"")
        share, other = max(((words.overlap(own, pairs), other) for other, pairs in known.items()), default=(0, ""))
        found |= {path: other} if share >= _ALIKE else {}
        known[path] = own
    return found


def _is_skill(path: str) -> bool:
    return is_part(path) and path.lower().endswith("/skill.md")


def _pairs(content: bytes) -> list[str]:
    return [" ".join(pair) for pair in pairwise(words.split(content.decode(errors="replace")))]
