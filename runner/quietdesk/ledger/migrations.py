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
    partial = set()
    for review in state.get("reviews", []):
        effects = [landed["effect"] for landed in review.get("landed", [])]
        paths = [f"effects/{effect['run']}-{effect['kind']}.json" for effect in effects]
        stored = files.read(path for path in paths if path in files.modes)
        contents = [json.loads(stored[path]) for path in paths if path in stored]
        was_cut = any("**Not shown here" in content.get("body", "") for content in contents[-1:])
        has_earlier_memos = any(content.get("memos") for content in contents[:-1])
        if was_cut or has_earlier_memos:
            partial.add(review.get("number"))
    if not partial:
        return
    chat = state.setdefault("chat", {})
    chat["shown"] = [showing for showing in chat.get("shown", []) if showing["pull"] not in partial]
    for about in (outgoing.get("about", {}) for outgoing in chat.get("letters", [])):
        if about.get("pull") in partial:
            about.pop("head", None)


MIGRATIONS: Sequence[Migration] = (Migration(2, _forget_partial_showings),)
"""Oldest first. A step that has been released is never changed or removed."""


def migrate(state: RawState, files: Files, to_format: int, migrations: Sequence[Migration] = MIGRATIONS) -> None:
    """Apply, in order, the steps that `state` has not had, and mark it as being of `to_format`."""
    stored_format = state["format"]
    for migration in migrations:
        if stored_format < migration.to_format:
            migration.apply(state, files)
    state["format"] = to_format
