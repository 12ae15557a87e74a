"""An item that several roles sense wakes only its owner.

The others' copies stay unseen until a run has dealt with the item. So whatever holds its owner back, and however the
map changes meanwhile, it is still news, and the next tick decides afresh.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING

from quietdesk.base.text import clip, count
from quietdesk.desk.load import Desk
from quietdesk.ledger import seen_items
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.ledger.seen_items import SeenItems
from quietdesk.ledger.state import State
from quietdesk.map import build_map, shared_sources
from quietdesk.map.item_owners import Owners, Ownership
from quietdesk.model.sensors import MAX_TEXT, Item
from quietdesk.model.task import ASSISTANT, SharedCopy, Task
from quietdesk.plan import shared_items
from quietdesk.plan.shared_items import Copy, Shared

if TYPE_CHECKING:
    from quietdesk.services.sensing.parallel import Place, Readings

_PATIENCE = 3
"""How often an owner's sensor may fail before its items go to the assistant."""


class NewsRouter:
    """For one look at the sensors. The map is built only when a shared source has news."""

    def __init__(self, desk: Desk, repository: str) -> None:
        self.desk = desk
        self.sources = shared_sources.shared(desk, repository)
        self._verdicts: dict[tuple[str, str, str], Ownership] = {}

    def unheard(self, transaction: LedgerTransaction, readings: "Readings", now: datetime) -> set["Place"]:
        """The sensors that must be read as well, or again, to know who senses the news."""
        held = shared_items.records(transaction, self.sources, readings)
        return {
            watcher.place
            for shared in shared_items.survey(self.desk, self.sources, readings, held, now)
            for watcher in (*(each for each in shared.unread if each.place not in readings), *shared.lacking)
            if not self.desk.roles[watcher.role].broken and self.applies(shared)
        }

    def applies(self, shared: Shared) -> bool:
        """Where the map gives nothing to anybody at a source, each role there wakes for all that it senses."""
        watching = self.sources[shared.source]
        return any(self._owners.has_any(each.role) for each in watching) or bool(self.verdict(shared).role)

    def verdict(self, shared: Shared) -> Ownership:
        item = shared.item
        if (key := (shared.source, item.id, item.digest)) not in self._verdicts:
            watchers = [*(each.watcher for each in shared.copies), *shared.unread]
            self._verdicts[key] = self._owners.of(item, {shared_sources.source(each.sensor) for each in watchers})
        return self._verdicts[key]

    @cached_property
    def _owners(self) -> Owners:
        return Owners(build_map(self.desk).graph)


class Routes:
    """Where each shared item goes at this tick. A copy is known by the path of its record, and its id."""

    def __init__(self, router: NewsRouter, transaction: LedgerTransaction, held: Mapping[str, SeenItems]) -> None:
        self._router, self._transaction, self._held = router, transaction, held
        self._changes: dict[str, dict[str, Item | None]] = defaultdict(dict)
        self._covers: dict[tuple[str, str], list[SharedCopy]] = defaultdict(list)
        self._left: dict[str, Counter[str]] = defaultdict(Counter)
        self.strays: dict[str, list[Item]] = defaultdict(list)
        """By source: what goes to the assistant, which has no sensor for it."""

    def decide(self, readings: "Readings", overtaken: Collection[str], now: datetime) -> None:
        router, settled = self._router, list[SharedCopy]()
        running = _running(self._transaction.state)
        for shared in shared_items.survey(router.desk, router.sources, readings, self._held, now):
            if not (shared.recalled or shared.unread or len(shared.roles) > 1):
                self._forget(shared)
            elif router.applies(shared) or shared.recalled:
                if any((_path(each), each.item.id) in running for each in shared.copies):
                    self._leave(shared.copies, "with a run that is under way")
                elif any(each.role in overtaken for each in router.sources[shared.source]):
                    self._leave(shared.copies, "to the next tick")
                else:
                    settled += self._route(shared)
        seen_items.cover(self._transaction, settled, self._held)

    def news(self, path: str, own: Iterable[Item]) -> list[Item]:
        """A role's `own` news, less what goes elsewhere, and with what has become its."""
        return list(filter(None, ({item.id: item for item in own} | self._changes[path]).values()))

    def covers(self, task: Task) -> list[SharedCopy]:
        handed = [(seen_items.path(task.key, name), item.id) for name, items in task.items.items() for item in items]
        return [cover for each in handed for cover in self._covers[each]]

    def left(self, job: str) -> str:
        return ", ".join(f"{count(number, 'item')} {where}" for where, number in self._left[job].items())

    def _route(self, shared: Shared) -> list[SharedCopy]:
        """Returns the copies to mark as seen at once, since the item has been dealt with."""
        router, copies = self._router, shared.copies
        verdict = router.verdict(shared)
        owner, why = verdict.role, _unowned(verdict)
        if not (shared.recalled or len(shared.roles | {x.role for x in shared.unread if x.role == owner}) > 1):
            self._forget(shared)
            return []
        recalled = bool(shared.recalled) or any(each.is_recalled for each in copies)
        if shared.handled and not recalled and not all(each.is_news for each in copies):
            return self._all(shared)
        if owner and not _of(owner, copies):
            if self._may_yet_sense(owner, shared):
                self._leave(copies, f"to {owner}, whose sensor failed")
                return []
            why = f"It is {owner}'s, {self._hindrance(owner, shared)}."
        if not (own := _of(owner, copies) or _of(ASSISTANT, copies)):
            assistant = router.desk.roles[ASSISTANT]
            if shared.handled and not recalled:  # Its own action changed the item.
                return self._all(shared)
            if not assistant.is_off and not assistant.broken:
                item = shared.item
                text = clip(f"({why})\n{item.text}", MAX_TEXT)
                self.strays[shared.source].append(item.model_copy(update={"text": text}))
                self._covers[seen_items.shared_path(shared.source), item.id] += self._all(shared)[1:]
                self._leave(copies, "to the assistant")
                return []
            own = _of(min(each.watcher.role for each in copies), copies)
        if not (due := [each for each in own if each.is_news] or own[:1] * recalled):
            return self._all(shared)
        others = [each for each in copies if each not in own]
        for each in due:
            self._changes[_path(each)][each.item.id] = each.item
            self._covers[_path(each), each.item.id] = [_common(shared, each.item), *map(_cover, others)]
        self._leave(others, f"to {own[0].watcher.role}")
        return []

    def _may_yet_sense(self, owner: str, shared: Shared) -> bool:
        backoffs, unread = self._transaction.state.backoffs, [x for x in shared.unread if x.role == owner]
        failures = [backoffs[key].failures if (key := "/".join(x.place)) in backoffs else 0 for x in unread]
        return min(failures, default=_PATIENCE) < _PATIENCE and not self._router.desk.roles[owner].broken

    def _hindrance(self, owner: str, shared: Shared) -> str:
        role = self._router.desk.roles[owner]
        if role.is_off or role.broken:
            return "who has a broken file" if role.broken else "who is switched off"
        return f"whose sensors {'keep failing' if any(x.role == owner for x in shared.unread) else 'do not show it'}"

    def _all(self, shared: Shared) -> list[SharedCopy]:
        return [_common(shared, shared.item), *map(_cover, shared.copies)]

    def _leave(self, copies: Sequence[Copy], where: str) -> None:
        for each in (copy for copy in copies if copy.is_news):
            self._changes[_path(each)][each.item.id] = None
            self._left[each.watcher.job][where] += 1

    def _forget(self, shared: Shared) -> None:
        """The item has moved on unshared, so a return to the form in which it was shared will be news."""
        common = self._held[path := seen_items.shared_path(shared.source)]
        if not shared.handled and shared.item.id in common.digests:
            del common.digests[shared.item.id]
            seen_items.store(self._transaction, path, ASSISTANT, common)


def _running(state: State) -> set[tuple[str, str]]:
    tasks = [claim.task for claim in state.claims.values()]
    handed = {
        (seen_items.path(x.key, name), item.id) for x in tasks for name, items in x.items.items() for item in items
    }
    return handed | {(cover.path, cover.id) for task in tasks for cover in task.covers}


def _unowned(verdict: Ownership) -> str:
    if not verdict.owners:
        return "Nobody on the map owns it."
    things, owners = (" and ".join(node.name for node in nodes[:4]) for nodes in (verdict.things, verdict.owners))
    return f"It is about {things}, owned by {owners}."


def _of(role: str, copies: Sequence[Copy]) -> list[Copy]:
    return [each for each in copies if each.watcher.role == role]


def _path(copy: Copy) -> str:
    return seen_items.path(copy.watcher.job, copy.watcher.sensor.name)


def _cover(copy: Copy) -> SharedCopy:
    return SharedCopy(path=_path(copy), role=copy.watcher.role, id=copy.item.id, digest=copy.item.digest)


def _common(shared: Shared, item: Item) -> SharedCopy:
    return SharedCopy(path=seen_items.shared_path(shared.source), role=ASSISTANT, id=item.id, digest=item.digest)
