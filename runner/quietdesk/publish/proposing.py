"""Sorting what a finished run wants into what happens now, what waits for the owner, and what is only shown."""

from collections.abc import Sequence
from dataclasses import replace

from quietdesk.base.text import code, one_line
from quietdesk.context import Context
from quietdesk.deliver.pull_requests import branch_contents, decision_text
from quietdesk.desk.load import Desk
from quietdesk.ledger import action_batches, memories, outbox
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.ledger.state import ActionBatch, ActionStatus, Claim, PendingCommit, State
from quietdesk.model.action import Action, strictest
from quietdesk.model.bundle import Bundle, Change
from quietdesk.model.memory import MemoryItem
from quietdesk.model.origins import FETCH
from quietdesk.model.record import Record
from quietdesk.model.run import Run
from quietdesk.model.sensors import Item
from quietdesk.model.task import MAX_DEPTH
from quietdesk.publish import result, result_message


def queue(
    ctx: Context,
    desk: Desk,
    transaction: LedgerTransaction,
    claim: Claim,
    run: Run,
    bundle: Bundle,
    memory_items: list[MemoryItem],
) -> None:
    role, changes = desk.roles[run.task.role], bundle.changes
    mode = strictest(claim.mode, role.mode(desk.job_of(run.task)))
    acting = bundle.actions if mode in ("review", "live") else []
    alone = [each for each in acting if mode == "live" and role.authority.decides_alone(each.tool)]
    waiting = [each for each in acting if each not in alone]
    receipt = [] if acting else [f"Would do: {each}" for each in bundle.actions]
    action_batches.remember(transaction.state, role.name, run.at, receipt)
    wake = bundle.requests.wake and run.task.depth < MAX_DEPTH
    _send(transaction, run, alone, reviewed=False, wake=wake)
    revised, base, before = transaction.state.review(run.task.revises) if bundle.head else None, claim.base, desk
    if revised:
        base = branch_contents.DecisionItems.of(transaction, revised).proposal.base
        before = replace(ctx.committed(base)[1], roles=desk.roles)
        if not (changes or waiting):
            receipt.append(f"Nothing would be left of pull request {revised.number}. /reject {revised.number} ends it.")
    elif bundle.head:
        receipt.append("The revision was not made, because the pull request had ended.")
        changes, waiting = [], []
    paths = [change.path for change in changes]
    # Edits belong together: a deletion without the edit that made it safe would mislead.
    if why := _uncommitted(ctx, desk, claim.base, changes):
        receipt.append(f"Not proposed: changes to {decision_text.listed(paths)}, because {why}.")
        changes, paths, waiting = [], [], [] if revised else waiting
    _send(transaction, run, waiting, reviewed=True, wake=wake)
    # In chat, the Decision has a message of its own.
    result_message.leave(ctx, desk, transaction, run, receipt, bundle.speech)
    if memory_items and (outgoing := outbox.unsent(transaction.state, run.id)):
        outbox.amend(
            transaction,
            outgoing,
            "\n\n".join(["**Memory**", "\n".join(map(str, memory_items)), "Reply /drop N to turn one down."]),
        )
    if changes:
        receipt.append(f"Waiting for your merge: changes to {decision_text.listed(paths)}.")
    receipt += [f"Waiting for your merge: {each}" for each in waiting]
    if changes or waiting:
        proposal = decision_text.compose(run, base, changes, waiting, before, ctx.checkout.root)
        proposal.started_from = [change for change in bundle.started_from if change.path in paths and not revised]
        pending = PendingCommit(kind="decision", run=run.id, role=role.name, paths=paths, address=run.task.address)
        pending.revises, pending.head = (revised.branch, bundle.head) if revised else ("", "")
        _leave(transaction, pending, proposal)
    run = memories.for_result(run, memories.forgotten(transaction))
    if run.task.traits.is_conversation and not (memory_items or _is_on_work(transaction.state, run)):
        for line in [f"answered: {one_line(run.task.text, 100)}", *run.remarks, *receipt]:
            transaction.state.add_highlight(role.name, run.at, f"**chat** {line}")
        return
    composed = result.compose(
        run, role, receipt, transaction.state.highlights.pop(role.name, []), desk.settings.timezone
    )
    transaction.state.items += 1
    composed.number, composed.memory_items = transaction.state.items, memory_items
    _leave(transaction, PendingCommit(kind="work", run=run.id, role=role.name), composed)


def _send(transaction: LedgerTransaction, run: Run, actions: Sequence[Action], *, reviewed: bool, wake: bool) -> None:
    if actions:
        steps = [ActionStatus() for _ in actions]
        items = {
            name: [Item(id=each.id, digest="", title="") for each in batch] for name, batch in run.task.items.items()
        }
        errand = ActionBatch(
            run=run.id,
            task=run.task.model_copy(update={"items": items, "covers": [], "pages": []}),
            # A page is of no use unless the role reads it, however long the chain: the owner approves each step.
            wake=wake or any(action.tool == FETCH for action in actions),
            since=run.at,
            reviewed=reviewed,
            stage="waiting" if reviewed else "ready",
            steps=steps,
        )
        transaction.state.action_batches.append(errand)
        action_batches.store(transaction, errand, actions)


def _is_on_work(state: State, run: Run) -> bool:
    """A comment on a Work pull request is answered with a result that joins it."""
    own = [str(each.number) for each in state.reviews if (each.kind, each.role) == ("work", run.task.role)]
    return bool(run.task.address and run.task.address.channel == "github" and run.task.address.chat in own)


def _uncommitted(ctx: Context, desk: Desk, base: str, changes: Sequence[Change]) -> str | None:
    """In a trial, the owner's own draft would pass for the agent's edit."""
    if not (changes and any(desk is tried for tried in ctx.trials.values())):
        return None
    paths = [change.path for change in changes]
    seen, committed = desk.files.read(paths), ctx.committed(base)[1].files.read(paths)
    return next(
        (f"you have not committed {code(path)}" for path in paths if seen.get(path) != committed.get(path)), None
    )


def _leave(transaction: LedgerTransaction, pending: PendingCommit, content: Record) -> None:
    transaction.state.pending_commits.append(pending)
    transaction.put(pending.path, content)
