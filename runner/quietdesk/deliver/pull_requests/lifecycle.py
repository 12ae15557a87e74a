"""A pull request's life: opened, described, perhaps merged by itself, and at last given its verdict."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from quietdesk.base.errors import DeskError
from quietdesk.context import Context
from quietdesk.deliver.lease import DeliveryLease
from quietdesk.deliver.pull_requests import branch_contents, rebuilding, work_text
from quietdesk.desk.load import Desk
from quietdesk.ledger import action_batches, outbox
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.ledger.chat_state import OutgoingMessage
from quietdesk.ledger.state import PushedCommit, Review, State, Verdict
from quietdesk.memory import forgetting
from quietdesk.model.chat import MessageSubject
from quietdesk.model.memory import MemoryItem
from quietdesk.model.report import Report
from quietdesk.services.forge import PullRequest

EXPIRY = timedelta(days=7)
_VERDICTS_KEPT = 20


def needing_update(ctx: Context, state: State) -> list[Review]:
    """Return the pull requests that are to be opened, rewritten or closed."""
    now = ctx.clock()
    return [review for review in state.reviews if review.is_replaced or is_expired(review, now) or not review.described]


def update(ctx: Context, lease: DeliveryLease, review: Review, report: Report) -> None:
    if review.is_replaced:
        close_replaced(ctx, lease, review, report)
    elif is_expired(review, ctx.clock()):
        expire(ctx, lease, review, report)
    else:
        describe(ctx, lease, review, report)


def describe(ctx: Context, lease: DeliveryLease, review: Review, report: Report) -> None:
    """Open or rewrite the pull request. This reads it after the push, since the owner may have just ended it."""
    forge = ctx.forge
    pull = forge.find(review.branch)
    tip = ctx.branches.tip(review.branch)
    if tip and pull is None and _in_main(ctx, tip):
        tip = None  # It was merged by hand before a pull request could be opened.
    if tip and (pull is None or pull.state == "open"):
        rebuilt = rebuilding.rebuild_if_outdated(ctx, lease, review, tip)
        if rebuilt is None and pull:
            forge.close(pull.number, "The default branch was rewritten, and this is left with nothing to change.")
            pull = None
        tip = rebuilt
    tell: Callable[[LedgerTransaction], None] | None = None
    if tip and (pull is None or pull.state == "open"):
        _, desk = ctx.committed()
        title, text = _words(ctx, review, tip, desk)
        if pull and (pull.title, pull.body) != (title, text):
            forge.edit(pull.number, title, text)
        pull = pull or forge.open(review.branch, title, text)
        report.delivered.append(f"{title} ({pull.url})")
        if (
            review.kind == "work"
            and desk.settings.merge_results
            and not branch_contents.beyond_results(ctx, review, tip)
        ):
            forge.merge(pull.number, tip)
            pull = replace(pull, state="merged", head=tip)
            report.delivered.append(f"Merged pull request {pull.number}, which held only results.")
        tell = _announcement(ctx, review, replace(pull, head=tip, title=title), desk)

    def note(transaction: LedgerTransaction) -> None:
        if known := transaction.state.review(review.branch):
            known.number, known.described = pull.number if pull else None, True
            known.seen = len(known.pushed) if pull and pull.head == tip else known.seen
            if known.kind == "decision" and pull and pull.head == tip:
                _forget_superseded(transaction, known.pushed[:-1])
            if tell and tip and known.announced != tip:
                known.announced = tip
                tell(transaction)
        if not (tip and pull and pull.state == "open"):
            settle_if_idle(review, pull, ctx.clock(), transaction)

    lease.save("Describe a pull request", note)


def _announcement(ctx: Context, review: Review, pull: PullRequest, desk: Desk) -> Callable[[LedgerTransaction], None]:
    """A result's message gets the link, and a Decision gets a message of its own."""
    now, pending = ctx.clock(), review.pushed[-1].commit
    home = desk.home(review.role)
    on_github = bool(ctx.github) and desk.settings.chat.github
    plain = bool(home or on_github) and not branch_contents.unexpected(ctx, review, pull.head)
    in_place = pending.address and (pending.address.channel, pending.address.chat) == ("github", str(pull.number))
    tells = review.kind == "decision" and (pending.address or home) and not in_place
    shown = branch_contents.showing(ctx, review, pull, branch_contents.UNASKED_LIMIT) if tells else None

    def tell(transaction: LedgerTransaction) -> None:
        if plain and on_github and branch_contents.description_is_whole(transaction, review):
            outbox.note_shown(transaction.state, "github", pull.number, pull.head, now)
        if shown:
            outbox.tell(transaction, pending.address, home, shown.text, now, shown.about)
        runs = [each.commit.run for each in review.pushed if review.kind == "work"]
        for run, outgoing in ((run, outgoing) for run in runs if (outgoing := outbox.unsent(transaction.state, run))):
            fate = "is merged." if pull.state == "merged" else f"holds this. /approve {pull.number} keeps it."
            head = pull.head if plain and run == runs[-1] else ""
            if head and (unseen := _unseen_memos(transaction, review, outgoing, pull.number)):
                outbox.amend(
                    transaction, outgoing, "\n\n".join(["**Memory from earlier runs**", "\n".join(map(str, unseen))])
                )
            outbox.amend(transaction, outgoing, f"{branch_contents.link(pull)} {fate}")
            outgoing.about = MessageSubject(role=review.role, run=run, pull=pull.number, head=head)

    return tell


def _unseen_memos(
    transaction: LedgerTransaction, review: Review, outgoing: OutgoingMessage, number: int
) -> list[MemoryItem]:
    """Return the memories of a Work pull request that neither `letter` nor an earlier message on its channel shows."""
    chat, channel = transaction.state.chat, outgoing.to.channel if outgoing.to else ""
    heads = {showing.head for showing in chat.shown if (showing.channel, showing.pull) == (channel, number)}
    ahead = [other for other in chat.outgoing if other.to == outgoing.to and not other.refused]
    heads |= {other.about.head for other in ahead if other.about.pull == number}
    runs_ahead = {other.about.run for other in ahead if not (other.reminder or other.about.question)}
    # A result's parent is the version that held all the results before it.
    seen_up_to = max((index for index, landed in enumerate(review.pushed) if landed.parent in heads), default=0)
    unseen = [landed for landed in review.pushed[seen_up_to:] if landed.commit.run not in runs_ahead]
    kept = work_text.contents(transaction, review.pushed)[1]
    return [memory_item for memory_item in work_text.contents(transaction, unseen)[1] if memory_item in kept]


def _forget_superseded(transaction: LedgerTransaction, landed: Sequence[PushedCommit]) -> None:
    runs = [each.commit.run for each in landed]
    for batch in [each for each in transaction.state.action_batches if each.run in runs and each.stage == "waiting"]:
        action_batches.remove(transaction, batch)


def settle(transaction: LedgerTransaction, branch: str, pull: PullRequest | None, now: datetime) -> None:
    """Enter the owner's verdict, and queue again whatever was pushed too late to be part of it."""
    state = transaction.state
    if (review := state.review(branch)) is None:
        return
    parents = [landed.parent for landed in review.pushed]
    included = parents.index(pull.head) if pull and pull.head in parents[max(1, review.seen) :] else len(parents)
    state.pending_commits[:0] = [landed.commit for landed in review.pushed[included:]]
    if pull and pull.state == "closed":
        forgetting.restore(transaction, [landed.commit for landed in review.pushed[:included]], now)
    if pull and pull.state == "merged":
        forgetting.confirm(transaction, [landed.commit for landed in review.pushed[:included]])
    transaction.writes |= {landed.commit.path: None for landed in review.pushed[:included]}
    state.reviews.remove(review)
    runs = [landed.commit.run for landed in review.pushed[included - 1 : included] if review.kind == "decision"]
    _forget_superseded(transaction, review.pushed[: included - 1] if runs else [])
    for batch in [each for each in state.action_batches if each.run in runs and each.stage == "waiting"]:
        if pull and pull.state == "merged":
            batch.stage, batch.pull, batch.vouched = "merged", pull.number, review.vouched == pull.head
        else:
            fate = "Expired" if now - review.opened >= EXPIRY else "Rejected" if pull else "Never approved"
            action_batches.remember(
                state, review.role, now, [f"{fate}: {each}" for each in action_batches.actions(transaction, batch)]
            )
            action_batches.remove(transaction, batch)
    if pull and pull.state != "open":
        verdict = Verdict(kind=review.kind, role=review.role, title=pull.title, verdict=pull.state, at=now)
        state.verdicts = [*state.verdicts, verdict][-_VERDICTS_KEPT:]


def settle_if_idle(review: Review, pull: PullRequest | None, now: datetime, transaction: LedgerTransaction) -> None:
    """A pending result or revision may be on the branch already. Landing it looks there first, and then settles."""
    effects = transaction.state.pending_commits
    results = any(pending.kind == review.kind == "work" and pending.role == review.role for pending in effects)
    if not (results or any(pending.revises == review.branch for pending in effects)):
        settle(transaction, review.branch, pull, now)


def catch_up(ctx: Context, report: Report) -> None:
    """Enter the verdicts given since last time. Only a tick that has work to do asks, so an idle one is free."""
    known = [review for review in ctx.ledger.read().state.reviews if review.number and review.described]
    try:
        waiting = {pull.number for pull in ctx.forge.waiting()} if known else set()
        for review in known:
            pull = ctx.forge.get(review.number) if review.number and review.number not in waiting else None
            if pull and pull.state != "open":
                ctx.ledger.update("Note a verdict", partial(settle_if_idle, review, pull, ctx.clock()))
    except DeskError as error:
        report.warnings.append(f"Could not see which pull requests have ended. {error}")


def close_replaced(ctx: Context, lease: DeliveryLease, review: Review, report: Report) -> None:
    """Close a Decision that a newer one has taken in. That is no verdict of the owner's."""
    pull = ctx.forge.find(review.branch)
    if pull and pull.state == "open":
        ctx.forge.close(pull.number, "A later run edited the same files, and what it left takes the place of this.")
        report.delivered.append(f"Pull request {pull.number} is replaced: {pull.title}")
    merged = pull if pull and pull.state == "merged" else None
    lease.save(
        "Close a Decision that is replaced", lambda transaction: settle(transaction, review.branch, merged, ctx.clock())
    )


def is_expired(review: Review, now: datetime) -> bool:
    return review.kind == "decision" and now - review.opened >= EXPIRY


def expire(ctx: Context, lease: DeliveryLease, review: Review, report: Report) -> None:
    """Close a decision that has waited so long that what it rests on may no longer hold."""
    pull = ctx.forge.find(review.branch)
    key = f"expired:{review.branch}"
    if pull and pull.state == "open":
        what = f"expired after {EXPIRY.days} days, and nothing in it was done. Ask again if you still want it."
        news = f'Pull request {pull.number}, "{pull.title}", {what}'
        # Before it is closed, since afterwards it cannot be told from one that the owner rejected.
        lease.save(
            "Note an expiry", lambda transaction: transaction.state.add_trouble(key, news, ctx.clock(), one_off=True)
        )
        ctx.forge.close(pull.number, f"This {what}")
        report.delivered.append(f"Pull request {pull.number} expired: {pull.title}")
        pull = ctx.forge.get(pull.number)

    def note(transaction: LedgerTransaction) -> None:
        if pull and pull.state == "merged":
            transaction.state.troubles.pop(key, None)
        if transaction.state.review(review.branch) and not (pull and pull.state == "merged"):
            transaction.state.add_highlight(
                review.role, ctx.clock(), f"Ended unmerged: {pull.title if pull else review.branch}"
            )
        settle(transaction, review.branch, pull, ctx.clock())

    lease.save("Expire a decision", note)


def _in_main(ctx: Context, tip: str) -> bool:
    return not ctx.branches.git("rev-list", "-1", tip, "--not", ctx.branches.fetch(ctx.default_ref))


def _words(ctx: Context, review: Review, tip: str, desk: Desk) -> tuple[str, str]:
    transaction = ctx.ledger.read()
    if review.kind == "work":
        return work_text.work(transaction, review.pushed, ctx.branches.files(tip), desk.settings.timezone)
    proposal = branch_contents.DecisionItems.of(transaction, review).proposal
    return proposal.title, proposal.body
