"""The actions that were started, noted once more on a branch of their own, so that a ledger which was rewound or
deleted cannot bring one back. It holds only digests and the ids of runs."""

import hashlib
import secrets
from datetime import UTC, datetime
from typing import Literal

from quietdesk.base.git import GitError
from quietdesk.base.git.mirror import Mirror
from quietdesk.ledger.history import day_file
from quietdesk.ledger.state import ActionBatch

BRANCH = "quietdesk-started"
_ATTEMPTS = 3
Precedent = Literal["action", "occasion"]
"""This very action was started before; or another run has acted on the same slot or message."""


def enter(mirror: Mirror, batch: ActionBatch, index: int, now: datetime) -> Precedent | None:
    """Note the action, unless it has a precedent. The caller may send it only if this returns None."""
    action, nonce = _mark(batch.run, batch.path, index), secrets.token_hex(6)
    marks = [action, *_occasions(batch)]
    for attempt in range(_ATTEMPTS + 1):
        tip = mirror.tip(BRANCH)
        days = mirror.files(tip).read(path for path, _ in marks) if tip else {}
        lines = (line.split() for day in days.values() for line in day.decode(errors="replace").splitlines())
        found = {digest: rest for digest, *rest in filter(None, lines)}
        if action[1] in found:  # Ours, if the push went through and its reply was lost.
            return None if nonce in found[action[1]] else "action"
        if any(digest in found and batch.run not in found[digest] for _, digest in marks):
            return "occasion"
        for path, digest in (each for each in marks if each[1] not in found):
            days[path] = days.get(path, b"") + f"{digest} {batch.run} {nonce}\n".encode()
        try:
            mirror.push(mirror.commit(tip, days, f"Note action {index + 1} of {batch.run}\n", now), BRANCH, tip)
        except GitError:
            if attempt == _ATTEMPTS:
                raise
        else:
            break
    return None


def _occasions(batch: ActionBatch) -> list[tuple[str, str]]:
    """What a sound ledger gives to only one run that ends well. A second run may word its actions differently."""
    task = batch.task
    reasons = [(task.due, [task.key])] if task.traits.is_scheduled else []
    reasons += [(each.at, [str(task.address), each.id, each.text]) for each in task.said]
    return [_mark(f"{at.astimezone(UTC):%Y%m%d}", at.timestamp(), *rest) for at, rest in reasons]


def _mark(day: str, *parts: object) -> tuple[str, str]:
    """Its file, and its digest."""
    return day_file("started", day).removesuffix(".jsonl"), hashlib.sha256(repr(parts).encode()).hexdigest()[:24]
