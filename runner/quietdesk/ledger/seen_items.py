"""What each job has seen of each of its sensors. An item counts as seen only after a run that ended well."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta

from pydantic import AwareDatetime

from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.model.record import Record
from quietdesk.model.sensors import MAX_ITEMS, Item
from quietdesk.model.task import ROUTED, SharedCopy, Task


class SeenItems(Record):
    digests: dict[str, str] = {}
    """By id, the most recently seen last."""
    rehearsed: set[str] = set()
    """Seen only in dry-run."""
    later: dict[str, AwareDatetime] = {}
    gone: dict[str, AwareDatetime] = {}
    """Since when an item has been missing."""
    stumbles: dict[str, int] = {}
    """How many bad runs an item has been part of."""
    carried_over: bool = False
    """Whether `carry_over` has been done. It is needed only where an item has a former id or digest."""

    def carry_over(self, items: Iterable[Item]) -> list[Item] | None:
        """Count as seen each item that was seen under its former ids and digests, and return those items.

        This is done once, since a summary that stood for one record may later stand for another. Returns None if the
        record is left as it was.
        """
        changed = [item for item in items if item.former]
        if self.carried_over or not changed:
            return None
        self.carried_over = True
        present = {name: digest for name, digest in self.digests.items() if name not in self.gone}
        known = [item for item in changed if item.former.items() <= present.items()]
        for item in known:
            self.digests[item.id] = item.digest
            if self.rehearsed & item.former.keys():
                self.rehearsed.add(item.id)
            if put_off := [self.later[name] for name in item.former if name in self.later]:
                self.later[item.id] = min(put_off)
        return known

    def track(self, items: Iterable[Item], now: datetime, grace: timedelta) -> bool:
        """An item that comes back after more than `grace` is news again. Returns whether anything came or went."""
        present, before = {item.id for item in items}, self.gone
        for name in [name for name, since in before.items() if name in present and now - since > grace]:
            self.digests.pop(name, None)
        self.gone = {name: before.get(name, now) for name in self.digests if name not in present}
        return self.gone != before

    def news(self, items: Iterable[Item], now: datetime, *, rehearsing: bool) -> list[Item]:
        return [
            item
            for item in items
            if self.digests.get(item.id) != item.digest
            or (item.id in self.rehearsed and not rehearsing)
            or self.later.get(item.id, now + timedelta(1)) <= now
        ]


def path(job: str, sensor: str) -> str:
    return f"seen/{job}/{sensor}.json"


def shared_path(source: str) -> str:
    """Of what was dealt with on behalf of all who watch a source. It is also the assistant's record of that source."""
    return path(ROUTED, source)


def load(transaction: LedgerTransaction, paths: Sequence[str]) -> dict[str, SeenItems]:
    found = transaction.read(paths)
    return {each: SeenItems.model_validate_json(found[each]) if each in found else SeenItems() for each in paths}


def store(transaction: LedgerTransaction, where: str, role: str, seen: SeenItems) -> None:
    seen.digests = dict(list(seen.digests.items())[-2 * MAX_ITEMS :])
    seen.rehearsed &= seen.digests.keys()
    transaction.writes[where] = seen.model_dump_json(indent=0).encode()
    # Readings that another tick took before this moment can no longer be compared with what is seen.
    transaction.state.revisions[role] = transaction.state.revisions.get(role, 0) + 1


def mark(
    transaction: LedgerTransaction, task: Task, put_off: Mapping[str, float], now: datetime, *, rehearsing: bool
) -> None:
    for seen, item in _handed(transaction, task):
        for table in (seen.digests, seen.later, seen.stumbles):
            table.pop(item.id, None)
        seen.digests[item.id] = item.digest
        (seen.rehearsed.add if rehearsing else seen.rehearsed.discard)(item.id)
        if item.id in put_off:
            seen.later[item.id] = now + timedelta(hours=max(1, put_off[item.id]))
    cover(transaction, task.covers, load(transaction, list({each.path for each in task.covers})))


def cover(transaction: LedgerTransaction, covers: Sequence[SharedCopy], held: Mapping[str, SeenItems]) -> None:
    """Mark as seen, for good, the copies of items that another role has dealt with."""
    for each in covers:
        seen = held[each.path]
        for table in (seen.digests, seen.later, seen.stumbles, seen.gone):
            table.pop(each.id, None)
        seen.digests[each.id] = each.digest
        seen.rehearsed.discard(each.id)
    for where, role in {each.path: each.role for each in covers}.items():
        store(transaction, where, role, held[where])


def stumble(transaction: LedgerTransaction, task: Task) -> None:
    for seen, item in _handed(transaction, task):
        seen.stumbles[item.id] = seen.stumbles.get(item.id, 0) + 1


def offer_again(transaction: LedgerTransaction, task: Task, ids: Collection[str], now: datetime) -> None:
    """For items whose actions were never tried. Not at once, or a lasting fault would cost a run a tick."""
    for seen, item in _handed(transaction, task) if ids else ():
        if item.id in ids:
            seen.later[item.id] = now + timedelta(hours=6)


def _handed(transaction: LedgerTransaction, task: Task) -> Iterator[tuple[SeenItems, Item]]:
    """Each of a task's items, with the record to change for it. The records are stored afterwards."""
    paths = {sensor: path(task.key, sensor) for sensor in task.items}
    held = load(transaction, list(paths.values()))
    for sensor, items in task.items.items():
        yield from ((held[paths[sensor]], item) for item in items)
        store(transaction, paths[sensor], task.role, held[paths[sensor]])
