"""Which facts the owner has been asked about because of their review dates, and what the answers were."""

from collections.abc import Sequence
from datetime import date, timedelta

from pydantic import AwareDatetime

from quietdesk.base import words
from quietdesk.base.errors import DeskError
from quietdesk.base.markdown.escaping import literal
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.model.record import Record

_PATH = "memory/checks.jsonl"
_CONFIRMATION_LASTS = timedelta(days=180)
_YES = frozenset(["y", "yes", "yep", "yeah", "ok", "true", "correct", "hold", "holds"])
_NO = frozenset(["n", "no", "nope"])
_PADDING = frozenset(["still", "it", "they", "all", "both", "do", "does", "is", "are", "and", "to", "thanks"])


class UnclearAnswer(DeskError):
    """A short answer does not say which facts it is about."""


class CheckedFact(Record):
    path: str
    text: str
    review: date
    """The date that led to the question."""
    confirmed_until: date | None = None
    ended: bool = False


class FactCheck(Record):
    question: int
    at: AwareDatetime
    facts: list[CheckedFact]
    """In the order in which the question numbers them."""
    left_out: int = 0
    """How many more were due, and did not fit into the question."""


def read(transaction: LedgerTransaction) -> list[FactCheck]:
    """Return every check, the oldest first."""
    return [FactCheck.model_validate_json(line) for line in transaction.lines(_PATH)]


def write(transaction: LedgerTransaction, checks: Sequence[FactCheck]) -> None:
    transaction.writes[_PATH] = "".join(f"{check.model_dump_json()}\n" for check in checks).encode()


def latest(transaction: LedgerTransaction) -> dict[tuple[str, str], CheckedFact]:
    """Return the latest check of each fact, by the fact's path and text."""
    return {(fact.path, fact.text): fact for check in read(transaction) for fact in check.facts}


def is_short_answer(text: str) -> bool:
    """Return whether an answer is a yes, or a no with nothing but numbers. Any other needs a model to read it."""
    telling = set(words.split(text)) - _PADDING
    if not telling:
        return "\N{THUMBS UP SIGN}" in text
    return telling <= _YES or all(word in _NO or word.isdecimal() for word in telling)


def enter_answer(transaction: LedgerTransaction, question: int, text: str, today: date) -> str:
    """Confirm or end each fact of a question, given a short answer. Return the reply to the owner."""
    checks = read(transaction)
    facts = next(check.facts for check in reversed(checks) if check.question == question)
    ended_numbers = _ended_numbers(text, len(facts))
    until = today + _CONFIRMATION_LASTS
    for number, fact in enumerate(facts, 1):
        if number in ended_numbers:
            fact.ended = True
        else:
            fact.confirmed_until = until
    write(transaction, checks)

    if not ended_numbers:
        return f"Confirmed until {until}."
    ended_lines = "\n".join(f"- {literal(fact.text)}" for fact in facts if fact.ended)
    reply = f"No longer in memory:\n\n{ended_lines}"
    if len(ended_numbers) < len(facts):
        reply += f"\n\nThe rest is confirmed until {until}."
    return reply


def _ended_numbers(text: str, total: int) -> set[int]:
    """Return the numbers of the facts that a short answer says no longer hold."""
    said = words.split(text)
    named = {word for word in said if word.isdecimal()}
    says_no = not _NO.isdisjoint(said)
    if not (says_no or named):
        return set()
    offered = {str(number) for number in range(1, total + 1)}
    if says_no and named and named <= offered:
        return set(map(int, named))
    if not named and (total == 1 or "all" in said or "both" in said):
        return set(map(int, offered))
    raise UnclearAnswer(
        f"I cannot tell which of the facts 1 to {total} you mean.",
        'Answer "yes", "no all", or "no" and the numbers of those that no longer hold.',
    )
