"""Leaving messages for the owner. They are stored in the commit that gives rise to them, and sent by any tick."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta

from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.ledger.chat_state import OutgoingMessage, ShownVersion
from quietdesk.ledger.state import State
from quietdesk.model.chat import Address, MessageSubject
from quietdesk.model.task import Task

MOST_REMINDERS = 100
_SHOWINGS_KEPT = 100
_MARK = "\N{RECEIPT}"
_MARKS = re.compile(rf"{_MARK}|:receipt:|&#0*{ord(_MARK)};|&#x0*{ord(_MARK):x};", re.IGNORECASE)


def reply(
    transaction: LedgerTransaction, to: Address | None, text: str, due: datetime, about: MessageSubject | None = None
) -> OutgoingMessage:
    chat = transaction.state.chat
    chat.written += 1
    chat.outgoing.append(
        outgoing := OutgoingMessage(number=chat.written, to=to, due=due, invited=True, about=about or MessageSubject())
    )
    transaction.writes[outgoing.path] = text.encode()
    return outgoing


def notify(
    transaction: LedgerTransaction, home: Address | None, text: str, now: datetime, about: MessageSubject | None = None
) -> OutgoingMessage | None:
    """Something that the owner did not ask for. On a desk with no chat, the forge has told of it."""
    if home is None:
        return None
    outgoing = reply(transaction, home, text, now, about)
    outgoing.invited = False
    return outgoing


def unsent(state: State, run: str) -> OutgoingMessage | None:
    """A run's own message, for as long as it can be added to."""
    own = (each for each in state.chat.outgoing if each.about.run == run and not (each.reminder or each.about.question))
    return next((each for each in own if not each.sent and each.about.pull is None), None)


def vouched(lines: Iterable[str]) -> str:
    """The runner's account of a run, to go beneath the agent's words."""
    return "\n\n".join(f"{_MARK} {unmarked(line)}" for line in lines)


def unmarked(text: str) -> str:
    """An agent's words, without the mark that would let them pass for the runner's."""
    return _MARKS.sub("\N{PAGE FACING UP}", text)


def amend(transaction: LedgerTransaction, outgoing: OutgoingMessage, text: str) -> None:
    transaction.writes[outgoing.path] = f"{read(transaction, outgoing)}\n\n{text}".encode()


def tell(
    transaction: LedgerTransaction,
    asked: Address | None,
    home: Address | None,
    text: str,
    now: datetime,
    about: MessageSubject,
) -> OutgoingMessage | None:
    """Where the owner asked for it or, failing that, at home."""
    return reply(transaction, asked, text, now, about) if asked else notify(transaction, home, text, now, about)


def note_shown(state: State, channel: str, pull: int, head: str, now: datetime) -> None:
    showing = ShownVersion(channel=channel, pull=pull, head=head, at=now.replace(microsecond=0))
    state.chat.shown = [*state.chat.shown, showing][-_SHOWINGS_KEPT:]


def read(transaction: LedgerTransaction, outgoing: OutgoingMessage) -> str:
    return transaction.content(outgoing.path).decode()


def remove(transaction: LedgerTransaction, outgoing: OutgoingMessage) -> None:
    transaction.state.chat.outgoing = [
        each for each in transaction.state.chat.outgoing if each.number != outgoing.number
    ]
    transaction.writes[outgoing.path] = None


def reminders(state: State) -> list[OutgoingMessage]:
    return sorted((each for each in state.chat.outgoing if each.reminder), key=lambda each: each.due)


def objection_to_reminder(state: State, task: Task, at: datetime) -> str | None:
    """A time that passed while the message waited is not in the past: that reminder goes at once, marked late."""
    asked = min((each.at for each in task.said), default=task.due)
    if at < asked - timedelta(minutes=1):
        return (
            f"That time, in {at.year}, had already passed."
            if at.year != asked.year
            else "That time had already passed."
        )
    if at > asked + timedelta(days=5 * 366):
        return "That is more than five years away."
    return f"There are {MOST_REMINDERS} already. /cancel one." if len(reminders(state)) >= MOST_REMINDERS else None


def sent_key(address: Address, message: str) -> str:
    return f"{address.channel}/{address.chat}/{message}"
