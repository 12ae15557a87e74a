"""Where the web addresses that runs have written or fetched were first seen. Only their digests are kept."""

from collections.abc import Iterable

from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.model.origins import AddressReport
from quietdesk.model.record import Record

_PATH = "addresses.json"
_ALLOWED_KEPT = 5_000


class AddressHistory(Record):
    allowed: list[str] = []
    """The latest last. One that has dropped out needs the owner's approval again."""
    made_up: list[str] = []
    """Never dropped, or an agent could push one out by writing many more."""
    put_in_files: list[str] = []


def load(transaction: LedgerTransaction) -> AddressHistory:
    content = transaction.read([_PATH]).get(_PATH)
    return AddressHistory.model_validate_json(content) if content else AddressHistory()


def record(transaction: LedgerTransaction, report: AddressReport) -> None:
    if report == AddressReport():
        return
    before = load(transaction)
    after = AddressHistory(
        allowed=_extended(before.allowed, report.allowed)[-_ALLOWED_KEPT:],
        made_up=_extended(before.made_up, report.made_up),
        put_in_files=_extended(before.put_in_files, report.put_in_files),
    )
    if after != before:
        transaction.put(_PATH, after)


def _extended(old: list[str], new: Iterable[str]) -> list[str]:
    """Return `old` with each of `new` at its end, once."""
    latest = dict.fromkeys(new)
    return [digest for digest in old if digest not in latest] + list(latest)
