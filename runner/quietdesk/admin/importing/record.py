"""What earlier imports proposed, kept in the ledger so that importing again repeats nothing."""

from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.model.record import Record, RunId

_PATH = "imports.jsonl"


class Proposed(Record):
    kind: str
    key: str
    """Names the source and the thing in it. A fact has none, since it is known by its words."""
    run: RunId
    home: str
    found: str
    digest: str
    """The digests of its files as they were found, and as they were proposed, less any that failed `check`."""


def read(transaction: LedgerTransaction) -> list[Proposed]:
    return list(map(Proposed.model_validate_json, transaction.lines(_PATH)))


def add(transaction: LedgerTransaction, entry: Proposed) -> None:
    transaction.append(_PATH, entry.model_dump_json())
