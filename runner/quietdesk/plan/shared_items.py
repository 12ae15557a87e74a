"""The items that several roles sense, each as one thing with a copy for every role. No note is read for this."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING

from quietdesk.desk.load import Desk
from quietdesk.ledger import seen_items
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.ledger.seen_items import SeenItems
from quietdesk.map.shared_sources import Watcher
from quietdesk.model.sensors import Item, Sensor
from quietdesk.model.task import ASSISTANT

if TYPE_CHECKING:
    from quietdesk.services.sensing.parallel import Readings


@dataclass(frozen=True)
class Copy:
    watcher: Watcher
    item: Item
    is_news: bool
    is_recalled: bool
    """News though it has not changed: it was put off, or seen only in dry-run."""
    is_changed: bool
    """Its role has seen it before, in another form."""


@dataclass
class Shared:
    """An item that is news to somebody."""

    source: str
    copies: list[Copy]
    unread: list[Watcher]
    """Those at its source whose sensors gave no reading."""
    handled: bool = False
    """Whether a role that the map chose has dealt with it as it now is."""
    recalled: Item | None = None
    """Set if the assistant was given it, and is to see it again."""
    lacking: list[Watcher] = field(default_factory=list)
    """Those that ask the very same of the source, and did not see it. It arrived between the readings."""

    @property
    def item(self) -> Item:
        return self.recalled or next(each.item for each in self.copies if each.is_news)

    @property
    def roles(self) -> set[str]:
        """Those that sense it or, being unread, surely would."""
        alike = [each for each in self.unread if any(_alike(each.sensor, x.watcher.sensor) for x in self.copies)]
        return {each.role for each in (*alike, *(copy.watcher for copy in self.copies))}


def records(
    transaction: LedgerTransaction, sources: Mapping[str, list[Watcher]], readings: "Readings"
) -> dict[str, SeenItems]:
    read = {source: watchers for source, watchers in sources.items() if any(x.place in readings for x in watchers)}
    paths = [seen_items.path(each.job, each.sensor.name) for watchers in read.values() for each in watchers]
    return seen_items.load(transaction, [*paths, *map(seen_items.shared_path, read)])


def survey(
    desk: Desk, sources: Mapping[str, list[Watcher]], readings: "Readings", held: Mapping[str, SeenItems], now: datetime
) -> Iterator[Shared]:
    for source, watchers in sources.items():
        # Some sources number the items of each list afresh, so an id alone does not make two items one.
        groups: dict[tuple[str, str], list[Copy]] = defaultdict(list)
        unread = []
        for watcher in watchers:
            if isinstance(items := readings.get(watcher.place), list):
                known = held[seen_items.path(watcher.job, watcher.sensor.name)]
                news = {item.id for item in known.news(items, now, rehearsing=watcher.rehearsing)}
                for item in items:
                    is_news, before = item.id in news, known.digests.get(item.id)
                    recalled, changed = is_news and before == item.digest, before not in (None, item.digest)
                    groups[item.id, item.title].append(Copy(watcher, item, is_news, recalled, changed))
            else:
                unread.append(watcher)
        rehearsing = desk.roles[ASSISTANT].authority.mode == "dry-run"
        for copies in groups.values():
            common = held[seen_items.shared_path(source)]
            handled = [each.item for each in copies if common.digests.get(each.item.id) == each.item.digest]
            recalled_item = next(iter(common.news(handled, now, rehearsing=rehearsing)), None)
            if recalled_item or any(each.is_news for each in copies):
                others = [each for each in watchers if each not in (*unread, *(copy.watcher for copy in copies))]
                lacking = [each for each in others if any(_alike(each.sensor, x.watcher.sensor) for x in copies)]
                # A sensor that watches few fields can miss a change that another shows.
                changes = [each.item for each in copies if each.is_changed]
                is_handled = any(item in changes for item in handled) if changes else bool(handled)
                yield Shared(source, copies, unread, is_handled, recalled_item, lacking)


def _alike(one: Sensor, other: Sensor) -> bool:
    asked = [{key: each.options[key] for key in each.options.keys() - {"ignore", "watch"}} for each in (one, other)]
    return asked[0] == asked[1]
