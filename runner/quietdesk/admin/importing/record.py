"""What earlier imports proposed, kept in the ledger so that importing again repeats nothing."""

from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.model.record import Record, RunId

_PATH = "imports.jsonl"


class Proposed(Record):
    """One item that an import proposed."""

    kind: str
    key: str
    """Names the source and the thing in it. A fact has none, since it is known by its words."""
    run: RunId
    home: str
    """Its path in the desk."""
    found: str
    """The digest of its files as they were found."""
    digest: str
    """The digest of its files as they were proposed, less any that failed `check`."""


def read(transaction: LedgerTransaction) -> list[Proposed]:
    return list(map(Proposed.model_validate_json, transaction.lines(_PATH)))


def add(transaction: LedgerTransaction, entry: Proposed) -> None:
    transaction.append(_PATH, entry.model_dump_json())
