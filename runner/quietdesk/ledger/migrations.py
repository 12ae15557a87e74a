"""Bringing the state of an older ledger up to the current format.

The steps run in memory each time that an older ledger is read. Their outcome is stored with the next real change, so
reading a ledger, as `upgrade` and an idle tick do, leaves it open to the runner that wrote it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from quietdesk.model.files import Files

RawState = dict[str, Any]
"""The content of state.json, before it is validated."""


@dataclass(frozen=True)
class Migration:
    to_format: int
    """The step is applied to every ledger whose format is lower than this."""
    apply: Callable[[RawState, Files], None]
    """Changes the state in place. It may read the ledger's other files."""


MIGRATIONS: Sequence[Migration] = ()
"""Oldest first. A step that has been released is never changed or removed."""


def migrate(state: RawState, files: Files, to_format: int, migrations: Sequence[Migration] = MIGRATIONS) -> None:
    """Apply, in order, the steps that `state` has not had, and mark it as being of `to_format`."""
    stored_format = state["format"]
    for migration in migrations:
        if stored_format < migration.to_format:
            migration.apply(state, files)
    state["format"] = to_format
