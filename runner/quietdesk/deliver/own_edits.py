"""A role's own edits are not news. Its sensors are read before and after its actions, to see what those changed."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from quietdesk.context import Context
from quietdesk.desk.load import Desk
from quietdesk.ledger import seen_items
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.map import shared_sources
from quietdesk.model.action import Action, texts
from quietdesk.model.sensors import Item
from quietdesk.model.task import Task

if TYPE_CHECKING:
    from quietdesk.services.mcp.vault import Vault

_TELLING = 12
"""Characters that a text needs before finding it in a new item shows that the role made that item."""


class OwnEdits:
    def __init__(self, ctx: Context, desk: Desk, task: Task, vault: "Vault") -> None:
        self._ctx, self._desk, self._role, self._vault = ctx, desk, task.role, vault
        self._places = {
            (seen_items.path(job.key, name), (job.role, name))
            for job in desk.jobs.values()
            if job.role == task.role
            for name in job.sensors
        }
        """Each record to keep up, with a sensor that shows its items."""
        if task.is_routed:
            shared = shared_sources.shared(desk, ctx.github)
            self._places |= {
                (seen_items.shared_path(name), x.place) for name in task.items for x in shared.get(name, ())
            }
        self._before = self._read()
        self._own: dict[tuple[str, str], list[tuple[str | None, Item]]] = {}

    def listen(self, done: Sequence[Action]) -> None:
        """Only items that the actions name are put down to them. What others did meanwhile is still news."""
        words = {text for action in done for text in texts(list(action.arguments.values()))}
        telling = [text[:100] for text in words if len(text) >= _TELLING]
        for name, items in (self._read() if done else {}).items():
            if name in self._before:
                old = {item.id: item.digest for item in self._before[name]}
                self._own[name] = [
                    (old.get(item.id), item)
                    for item in items
                    if old.get(item.id) != item.digest
                    and (
                        item.id in words
                        if item.id in old
                        else any(text in f"{item.title}\n{item.text}" for text in telling) or item.title in words
                    )
                ]

    def absorb(self, transaction: LedgerTransaction) -> None:
        changed = [(path, place) for path, place in sorted(self._places) if self._own.get(place)]
        records = seen_items.load(transaction, [path for path, _ in changed])
        for path, place in changed:
            held = records[path]
            held.carry_over(self._before[place])
            # An item that was already news before the action stays news.
            held.digests |= {item.id: item.digest for old, item in self._own[place] if held.digests.get(item.id) == old}
            seen_items.store(transaction, path, self._role, held)

    def _read(self) -> dict[tuple[str, str], list[Item]]:

        places = {place for _, place in self._places if not self._desk.roles[place[0]].broken}
        readings = self._ctx.read_sensors(self._desk, places, self._vault) if places else {}
        return {place: items for place, items in readings.items() if isinstance(items, list)}
