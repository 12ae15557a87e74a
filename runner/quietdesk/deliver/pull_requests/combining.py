"""Making one Decision of a new one and those of its role that already change the same files.

Two pull requests that change one file would conflict. So the new one takes in everything that the older ones hold, as
they stand on their branches, and those are closed.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from quietdesk.base import merging
from quietdesk.base.errors import DeskError
from quietdesk.base.files import EXECUTABLE, Files
from quietdesk.base.text import code
from quietdesk.context import Context
from quietdesk.deliver.lease import DeliveryLease
from quietdesk.deliver.pull_requests import branch_contents, decision_text
from quietdesk.ledger import action_batches, history
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.ledger.state import ActionBatch, ActionStatus, PendingCommit, Review
from quietdesk.model.action import MAX_ACTIONS, Action
from quietdesk.model.bundle import Change


@dataclass(frozen=True)
class _Part:
    """What one Decision brings to the combined one."""

    edits: Sequence[Change]
    started_from: Mapping[str, bytes | None]
    """By path: the content that the edit was made to."""
    actions: Sequence[Action]
    batch: ActionBatch | None


@dataclass
class _Overlaps:
    replaced: list[tuple[Review, _Part]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """On those that stay open beside the new Decision."""


def combine(ctx: Context, lease: DeliveryLease, pending: PendingCommit) -> bool:
    """Rewrite a Decision that is about to be pushed, if it meets another. Return whether the ledger was changed."""
    transaction = ctx.ledger.read()
    items = branch_contents.DecisionItems.of_effect(transaction, pending)
    if items.proposal.is_combined or not (items.proposal.started_from or _overlapping(transaction, pending)):
        return False
    (run,) = history.runs(transaction, [pending.run])
    if run.task.is_import:
        return False

    base = items.proposal.base
    started_from = dict.fromkeys(pending.paths) | ctx.committed(base)[1].files.read(pending.paths)
    started_from |= {change.path: change.content for change in items.proposal.started_from}
    own = _Part(items.edits, started_from, items.actions, action_batches.waiting(transaction.state, pending.run))
    overlaps = _sort_overlaps(ctx, transaction, pending, own)
    parts = [*(part for _, part in overlaps.replaced), own]

    if overlaps.replaced or items.proposal.started_from:
        base = ctx.committed()[0]
    desk = ctx.committed(base)[1]
    if pending.role not in desk.roles:
        return False
    edits, clashes = _merged_edits(parts, desk.files)
    actions = _distinct_actions(parts)
    if len(overlaps.replaced) == 1 and not own.actions and edits == _merged_edits(parts[:1], desk.files)[0]:
        lease.save(f"Drop {pending.run}, which is already proposed", partial(_drop, pending))
        return True
    notes = [*_replacement_note([review for review, _ in overlaps.replaced]), *overlaps.notes]
    if clashes:
        notes.append(f"**Read {decision_text.listed(clashes)} with care:** two edits met in one place there.")
    proposal = decision_text.compose(run, base, edits, actions, desk, ctx.checkout.root, notes=notes)
    proposal.is_combined = True

    def store(transaction: LedgerTransaction) -> None:
        for review, _ in overlaps.replaced:
            if known := transaction.state.review(review.branch):
                known.is_replaced, known.described = True, False
        _join_errands(transaction, pending.run, [part.batch for part in parts if part.batch], actions)
        if edits or actions:
            transaction.state.pending_commits[transaction.state.pending_commits.index(pending)].paths = [
                edit.path for edit in edits
            ]
            transaction.put(pending.path, proposal)
        else:
            _drop(pending, transaction)

    lease.save(f"Combine {pending.run} with what is already proposed", store)
    return True


def _drop(pending: PendingCommit, transaction: LedgerTransaction) -> None:
    transaction.state.pending_commits.remove(pending)
    transaction.writes[pending.path] = None


def _overlapping(transaction: LedgerTransaction, pending: PendingCommit) -> list[Review]:
    """Return the other open Decisions that change any file that `effect` changes, oldest first."""
    return [
        review
        for review in transaction.state.open_decisions()
        if review.branch != pending.revises and set(review.pushed[-1].commit.paths) & set(pending.paths)
    ]


def _sort_overlaps(ctx: Context, transaction: LedgerTransaction, pending: PendingCommit, own: _Part) -> _Overlaps:
    overlaps = _Overlaps()
    for review in _overlapping(transaction, pending):
        pull = ctx.forge.find(review.branch)
        tip = ctx.branches.tip(review.branch)
        if tip is None or (pull and pull.state != "open"):
            continue
        part = _as_part(ctx, transaction, review, tip) if review.role == pending.role and not pending.revises else None
        if part and _actions_fit_together([own, part, *(other for _, other in overlaps.replaced)]):
            overlaps.replaced.append((review, part))
            continue
        shared = sorted(set(review.pushed[-1].commit.paths) & set(pending.paths))
        name = f"Pull request {pull.number}" if pull else f"The branch {code(review.branch)}"
        overlaps.notes.append(
            f"{name} also changes {decision_text.listed(shared)}. Once one is merged, the other may have a conflict."
        )
    return overlaps


def _as_part(ctx: Context, transaction: LedgerTransaction, review: Review, tip: str) -> _Part | None:
    """Return what an open Decision holds, or None if closing it would lose something."""
    items = branch_contents.DecisionItems.of(transaction, review)
    (run,) = history.runs(transaction, [items.proposal.run])
    is_being_revised = any(pending.revises == review.branch for pending in transaction.state.pending_commits)
    touched = set(branch_contents.touched(ctx, tip))
    has_other_files = bool(touched - {change.path for change in items.proposal.changes})
    if run.task.is_import or is_being_revised or has_other_files:
        return None
    try:
        actions = items.actions_at(ctx, tip)
    except DeskError:  # The owner's edit of an action cannot be read.
        return None
    paths = [edit.path for edit in items.edits if edit.path in touched]
    branch = ctx.branches.files(tip)
    contents = branch.read(paths)
    edits = [
        Change(path=path, content=contents.get(path), executable=branch.modes.get(path) == EXECUTABLE) for path in paths
    ]
    started_from = dict.fromkeys(paths) | ctx.branches.files(branch_contents.fork(ctx, tip)).read(paths)
    return _Part(edits, started_from, actions, action_batches.waiting(transaction.state, run.id))


def _actions_fit_together(parts: Sequence[_Part]) -> bool:
    """A Decision's actions are checked against the mode and the tools of one job, so they must all be that job's."""
    jobs = {part.batch.task.key for part in parts if part.batch and part.actions}
    return len(jobs) <= 1 and sum(len(part.actions) for part in parts) <= MAX_ACTIONS


def _merged_edits(parts: Sequence[_Part], desk: Files) -> tuple[list[Change], list[str]]:
    """Return the changes to `desk` that make every part's edits, and the paths in which two edits clashed."""
    paths = sorted({edit.path for part in parts for edit in part.edits})
    stored = desk.read(paths)
    unchanged = {
        path: Change(path=path, content=stored.get(path), executable=desk.modes.get(path) == EXECUTABLE)
        for path in paths
    }
    changes, clashes = dict(unchanged), set()
    for part in parts:
        for edit in part.edits:
            merged = merging.merge(part.started_from[edit.path], changes[edit.path].content, edit.content)
            changes[edit.path] = edit.model_copy(update={"content": merged.content})
            if merged.clashed:
                clashes.add(edit.path)
    return [change for path, change in changes.items() if change != unchanged[path]], sorted(clashes)


def _distinct_actions(parts: Sequence[_Part]) -> list[Action]:
    """An action that a later run asked for again is kept once, with what that run saw of its target."""
    actions: list[Action] = []
    for part in parts:
        asked_again = [(action.tool, action.arguments) for action in part.actions]
        actions = [action for action in actions if (action.tool, action.arguments) not in asked_again]
        actions += part.actions
    return actions


def _replacement_note(replaced: Sequence[Review]) -> list[str]:
    numbers = [str(review.number) for review in replaced if review.number]
    if not numbers:
        return []
    noun = "pull request" if len(numbers) == 1 else "pull requests"
    return [f"It builds on {noun} {', '.join(numbers)}, which it replaces."]


def _join_errands(
    transaction: LedgerTransaction, run: str, joined: Sequence[ActionBatch], actions: Sequence[Action]
) -> None:
    for batch in joined:
        action_batches.remove(transaction, batch)
    if actions:
        wake = any(batch.wake for batch in joined)
        batch = joined[-1].model_copy(update={"run": run, "wake": wake, "steps": [ActionStatus() for _ in actions]})
        transaction.state.action_batches.append(batch)
        action_batches.store(transaction, batch, actions)
