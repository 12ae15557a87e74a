"""/anyway, and /cancel for an action that is for later."""

import re

from quietdesk.base.errors import DeskError
from quietdesk.chat.commands.types import ReceivedCommand, Reply
from quietdesk.context import Context
from quietdesk.deliver.lease import DeliveryLease
from quietdesk.ledger import action_batches, deferred_actions
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.ledger.chat_state import PendingCommand
from quietdesk.model import action_references, wording


def anyway(ctx: Context, lease: DeliveryLease, command: PendingCommand) -> Reply:
    """Release a held action. The reply is empty, since its receipt follows."""
    match = re.fullmatch(r"#?(\d{1,9})", command.words)
    if not match:
        raise DeskError("That needs the number of a held action.", "Tap the /anyway in its receipt.")
    number = int(match[1])

    def release(transaction: LedgerTransaction) -> str | None:
        for batch in deferred_actions.held(transaction.state, ctx.clock()):
            if batch.number == number:
                deferred_actions.release_held(transaction, batch, ctx.clock())
                return None
        days = deferred_actions.HELD_FOR.days
        return f"No action {number} is held. It was already sent or replaced, or is more than {days} days old."

    return Reply("", change=release)


def cancel_action(transaction: LedgerTransaction, command: ReceivedCommand, number: int) -> str | None:
    """Cancel the action for later that has this number and return the reply, or None if there is no such action."""
    for batch in deferred_actions.scheduled(transaction.state):
        if batch.number == number:
            action = action_references.in_words(action_batches.actions(transaction, batch)[0])
            deferred_actions.remove(transaction, batch)
            outcome = f"Cancelled by the owner: {action}"
            action_batches.note_outcomes(transaction.state, batch.task.role, command.message.at, [outcome])
            return f"Cancelled: {wording.in_words(action)}."
    return None
