"""The only code that performs an effect. Any tick delivers what any other left pending."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from quietdesk.base.errors import DeskError
from quietdesk.chat import pending_commands, sending
from quietdesk.context import Context
from quietdesk.deliver import actions, open_questions, troubles
from quietdesk.deliver.lease import DeliveryLease, LeaseLost
from quietdesk.deliver.pull_requests import lifecycle, pushing
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.ledger.state import State
from quietdesk.model.report import Report
from quietdesk.services.forge import PullRequestsForbidden


def deliver(ctx: Context, report: Report) -> None:
    lease = DeliveryLease(ctx)
    if not (pending(ctx, ctx.ledger.read().state) and lease.acquire()):
        return
    failures: dict[str, DeskError] = {}

    @contextmanager
    def attempt(key: str) -> Iterator[None]:
        try:
            yield
        except DeskError as error:
            failures[key] = error
            report.warnings.append(str(error))
        except LeaseLost:
            raise
        except Exception as error:  # One bad effect must not stop the rest, at this tick and every later one.
            failures[key] = DeskError(f"Quietdesk met a bug: {error!r}")
            report.warnings.append(str(failures[key]))

    def step() -> bool:
        """Do the next thing that has not already failed. One that fails holds up only those behind it."""
        for key, do in _to_do(ctx, lease, report):
            if key not in failures:
                with attempt(key):
                    do()
                return True
        return False

    try:
        stalled = ctx.ledger.read().state.stalled
        while True:
            while step():
                pass
            lease.save("Note what is undelivered", lambda transaction: _take_stock(transaction, failures, stalled, ctx))
            seen = ctx.ledger.read().state
            if step():  # Saving may have brought in another tick's effects.
                continue
            if troubles.unreported(seen) and "report" not in failures:
                with attempt("report"):
                    troubles.report(ctx, lease, report)
                continue
            if lease.release(unless=partial(_arrived, seen)):
                break
    except LeaseLost:
        return
    except KeyboardInterrupt:
        with suppress(DeskError, LeaseLost):
            lease.release(unless=lambda state: False)
        raise
    report.unheard = "report" in failures


def _to_do(ctx: Context, lease: DeliveryLease, report: Report) -> Iterator[tuple[str, Callable[[], None]]]:
    """All that is pending, the most urgent first. Things that share a key wait for each other."""
    state = ctx.ledger.read().state
    letters = [] if lease.out_of_time else sending.due(ctx, state)
    for outgoing in letters:
        if sending.is_urgent(state, outgoing):
            yield outgoing.path, partial(sending.send, ctx, lease, outgoing, report)
    for batch in state.action_batches:
        if batch.stage != "waiting":
            yield batch.path, partial(actions.advance, ctx, lease, batch, report)
    for pending in state.pending_commits:
        yield pending.role if pending.kind == "work" else pending.run, partial(pushing.land, ctx, lease, pending)
    for question in open_questions.unsettled(state):
        yield f"question {question.number}", partial(open_questions.settle, ctx, lease, question, report)
    for review in state.reviews:
        if review.is_replaced:
            yield review.branch, partial(lifecycle.close_replaced, ctx, lease, review, report)
        elif lifecycle.is_expired(review, ctx.clock()):
            yield review.branch, partial(lifecycle.expire, ctx, lease, review, report)
        elif not review.described:
            yield review.branch, partial(lifecycle.describe, ctx, lease, review, report)
    for order in state.chat.pending_commands:
        yield order.model_dump_json(), partial(pending_commands.obey, ctx, lease, order)
    for outgoing in letters:
        yield outgoing.path, partial(sending.send, ctx, lease, outgoing, report)
    if sending.is_untidy(ctx, state):
        yield "tidy", partial(sending.tidy, ctx, lease)


def pending(ctx: Context, state: State) -> bool:
    now = ctx.clock()
    return (
        bool(
            state.pending_commits
            or open_questions.unsettled(state)
            or state.chat.pending_commands
            or sending.due(ctx, state)
        )
        or sending.is_untidy(ctx, state)
        or any(not review.described or lifecycle.is_expired(review, now) for review in state.reviews)
        or any(batch.stage != "waiting" for batch in state.action_batches)
        or state.stalled
        or troubles.unreported(state)
    )


def _arrived(seen: State, state: State) -> bool:
    """Whether another tick left something since, counting on this one to deliver it."""
    parts = ("pending_commits", "action_batches", "questions", "troubles", "chat")
    return any(getattr(state, part) != getattr(seen, part) for part in parts)


def _take_stock(transaction: LedgerTransaction, failures: dict[str, DeskError], stalled: bool, ctx: Context) -> None:
    """A passing fault is not worth a notification, so the owner hears only if it is still there next time."""
    errors = [error for key, error in failures.items() if key != "report"]
    lasting = [error for error in errors if stalled or isinstance(error, PullRequestsForbidden)]
    message = "Finished work is waiting to be delivered; nothing is lost. "
    messages = {"": message + ctx.secrets.redact(str(lasting[0]))} if lasting else {}
    transaction.state.set_troubles("delivery", messages, ctx.clock())
    transaction.state.stalled = bool(errors)
