"""What the Work pull requests would do to facts, were they merged now."""

from collections.abc import Iterable, Mapping, Sequence

from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.ledger.state import PendingCommit
from quietdesk.memory.facts import Fact, parse
from quietdesk.model.memory import MemoryItem
from quietdesk.model.pull_request_content import Result


def results(transaction: LedgerTransaction) -> list[Result]:
    """Return the results that are in a Work pull request, or on their way to one."""
    return results_of(transaction, _effects(transaction))


def results_of(transaction: LedgerTransaction, effects: Iterable[PendingCommit]) -> list[Result]:
    contents = transaction.read(pending.path for pending in effects if pending.kind == "work")
    return [Result.model_validate_json(content) for content in contents.values()]


def _effects(transaction: LedgerTransaction) -> list[PendingCommit]:
    landed = [each.commit for review in transaction.state.reviews for each in review.pushed]
    return [each for each in (*landed, *transaction.state.pending_commits) if each.kind == "work"]


def files(transaction: LedgerTransaction, more: Sequence[MemoryItem] = ()) -> dict[str, str | None]:
    """By path: the new text, or None for a deletion."""
    dropped = {number for each in _effects(transaction) for number in each.dropped}
    memory_items = sorted(
        (memory_item for result in results(transaction) for memory_item in result.memory_items),
        key=lambda memory_item: memory_item.number,
    )
    return {
        path: text
        for memory_item in (*memory_items, *more)
        if memory_item.number not in dropped
        for path, text in memory_item.files.items()
    }


def facts(changes: Mapping[str, str | None]) -> list[Fact]:
    return [parse(path, text) for path, text in changes.items() if text]
