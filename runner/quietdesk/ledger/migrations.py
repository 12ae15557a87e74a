"""Bringing the state of an older ledger up to the current format.

The steps run in memory each time that an older ledger is read. Their outcome is stored with the next real change, so
reading a ledger, as `upgrade` and an idle tick do, leaves it open to the runner that wrote it.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from quietdesk.base.files import Files

RawState = dict[str, Any]
"""The content of state.json, before it is validated."""


@dataclass(frozen=True)
class Migration:
    to_format: int
    """The step is applied to every ledger whose format is lower than this."""
    apply: Callable[[RawState, Files], None]
    """Changes the state in place. It may read the ledger's other files."""


def _forget_partial_showings(state: RawState, files: Files) -> None:
    """Format 1 counted a pull request as shown, and so as ready for /approve, when only a part of it had been."""
    partial = {review.get("number") for review in state.get("reviews", []) if _was_shown_in_part(review, files)}
    if not partial:
        return
    chat = state.setdefault("chat", {})
    chat["shown"] = [showing for showing in chat.get("shown", []) if showing["pull"] not in partial]
    for outgoing in chat.get("letters", []):
        about = outgoing.get("about", {})
        if about.get("pull") in partial:
            about.pop("head", None)


def _was_shown_in_part(review: RawState, files: Files) -> bool:
    commits = [pushed["effect"] for pushed in review.get("landed", [])]
    paths = [f"effects/{commit['run']}-{commit['kind']}.json" for commit in commits]
    stored = files.read(path for path in paths if path in files.modes)
    contents = [json.loads(stored[path]) for path in paths if path in stored]
    if not contents:
        return False
    *earlier, newest = contents
    return "**Not shown here" in newest.get("body", "") or any(content.get("memos") for content in earlier)


MIGRATIONS: Sequence[Migration] = (Migration(2, _forget_partial_showings),)
"""Oldest first. A step that has been released is never changed or removed."""


def migrate(state: RawState, files: Files, to_format: int, migrations: Sequence[Migration] = MIGRATIONS) -> None:
    """Apply, in order, the steps that `state` has not had, and mark it as being of `to_format`."""
    stored_format = state["format"]
    for migration in migrations:
        if stored_format < migration.to_format:
            migration.apply(state, files)
    state["format"] = to_format
