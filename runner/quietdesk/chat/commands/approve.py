"""/approve and /reject. A pull request is merged only in the very version that the owner was shown in full."""

from dataclasses import replace
from functools import partial

from quietdesk.chat.commands import reviews
from quietdesk.chat.commands.types import Reply
from quietdesk.context import Context
from quietdesk.deliver.lease import DeliveryLease
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.ledger.chat_state import PendingCommand
from quietdesk.ledger.state import Review
from quietdesk.model.chat import Address
from quietdesk.services.forge import HeadMoved


def approve(ctx: Context, lease: DeliveryLease, command: PendingCommand) -> Reply:
    review, pull = reviews.find(ctx, reviews.pull_number(command))
    if pull.state == "merged" and review.vouched == pull.head:  # A tick merged it, and was then stopped.
        return reviews.confirm_ending(ctx, review, pull)
    reviews.require_open(pull)
    head_seen = _head_seen(ctx, command, pull.number)
    if head_seen != pull.head:
        return reviews.show_instead(ctx, review, pull, changed=bool(head_seen))

    note = partial(_note_approval, review, pull.head, command.address)
    lease.save(f"Take the owner's word for pull request {pull.number}", note)
    try:
        ctx.forge.merge(pull.number, pull.head)
    except HeadMoved:
        return reviews.show_instead(ctx, review, ctx.forge.get(pull.number), changed=True)
    return reviews.confirm_ending(ctx, review, replace(pull, state="merged"))


def reject(ctx: Context, lease: DeliveryLease, command: PendingCommand) -> Reply:
    review, pull = reviews.find(ctx, reviews.pull_number(command))
    if pull.state != "closed":
        reviews.require_open(pull)
        ctx.forge.close(pull.number)
    return reviews.confirm_ending(ctx, review, ctx.forge.get(pull.number))


def _head_seen(ctx: Context, command: PendingCommand, number: int) -> str:
    """Return the version that the command replies to, or else the last one shown. It is empty if that was not seen."""
    heads = reviews.heads_shown(ctx, command, number)
    if command.about.pull == number and command.about.head:
        return command.about.head if command.about.head in heads else ""
    return heads[-1] if heads else ""


def _note_approval(review: Review, head: str, address: Address, transaction: LedgerTransaction) -> None:
    """Record that the owner approved `head`, and have the receipt of its actions go to where they said so."""
    if stored := transaction.state.review(review.branch):
        stored.vouched = head
    for batch in transaction.state.action_batches:
        if batch.reviewed and batch.run == review.pushed[-1].commit.run:
            batch.task.address = address
