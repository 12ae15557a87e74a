"""The first stage: work out what is due, and claim it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

from quietdesk.base.errors import DeskError
from quietdesk.chat import receiving
from quietdesk.context import Context
from quietdesk.deliver.deliveries import deliver, pending
from quietdesk.deliver.pull_requests import lifecycle, rebuilding
from quietdesk.desk.load import Desk
from quietdesk.ledger import history, questions
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.ledger.lease_files import LeaseFile
from quietdesk.ledger.state import State
from quietdesk.memory import forgetting
from quietdesk.model.report import Report
from quietdesk.model.run import Run
from quietdesk.model.task import Task, Ticket
from quietdesk.plan import answers, claims, escalation, explain, fact_checks, file_errors, news, slots
from quietdesk.plan.model_keys import lacking
from quietdesk.plan.news_routing import NewsRouter

Lane = Literal["all", "chat", "jobs"]
"""Under `serve`, chat and jobs each have a loop of their own, and neither reads the channels."""


def plan(
    ctx: Context,
    report: Report,
    asked: Sequence[Task] = (),
    lane: Lane = "all",
    *,
    sharded: bool = False,
    lease_file: LeaseFile | None = None,
) -> list[Ticket]:
    """Bring the ledger up to now, add the tasks that the owner `asked` for, and claim what can run.

    A process that does the work itself gives a `lease_file`, so that its claims end when it does.
    """
    base, desk = ctx.committed()
    rebuilding.mark_outdated(ctx, base)
    if lane != "chat":
        answers.take_in(ctx, report)
    if lane == "all":
        receiving.collect(ctx, desk, report)
    if ctx.ledger.read().state.chat.pending_commands:  # One may merge a job, or ask for one.
        deliver(ctx, report)
        base, desk = ctx.committed()
    now = ctx.clock()
    paths = None if lane == "chat" else escalation.paths(desk, ctx.ledger.read().state)

    def due(state: State) -> list[Task]:
        return [
            each
            for each in claims.due(state, desk, now)
            if lane in ("all", "chat" if each.traits.is_conversation else "jobs")
        ]

    def advance(transaction: LedgerTransaction) -> list[Run]:
        transaction.state.queue += [task.model_copy() for task in asked]
        file_errors.record(transaction.state, desk.errors, ctx.versions(base), now)
        transaction.state.told_public = False  # A plan is saved only once the repository has been found private.
        escalation.climb(transaction.state, desk, paths, now)
        ended = [history.record(transaction, run, run.at) for run in claims.expire(transaction.state, now)]
        return ended + [history.record(transaction, run, now) for run in slots.advance(transaction.state, desk, now)]

    def decide(transaction: LedgerTransaction) -> tuple[list[Run], list[Ticket], dict[str, str]]:
        state, ended, why = transaction.state, advance(transaction), dict[str, str]()
        news.note_failures(state, desk, look, now)
        tasks = due(state) if lane == "chat" else news.gate(transaction, desk, look, due(state), now, why)
        tasks, keyless = claims.able(desk, tasks, partial(lacking, ctx.env, desk.settings))
        if lane != "chat":
            state.set_troubles("key:", keyless, now)
        workers = desk.settings.workers if sharded else 1
        refused, tickets = claims.take(state, desk, base, now, tasks, why, brief=lane == "chat", workers=workers)
        if lease_file:
            lease_file.hold(ticket.run for ticket in tickets)
        explain.make(transaction, desk, ctx.env, now)
        for task in state.queue:
            task.items, task.backlog, task.covers = {}, 0, []
        scan = state.fact_scan if lane == "chat" else fact_checks.ask(transaction, desk, ctx.versions(base), now)
        if transaction.changed:  # Never by itself, or an idle tick would make a commit.
            state.fact_scan = scan
            state.troubles = {key: each for key, each in state.troubles.items() if (each.until or now) >= now}
            receiving.mark_time(ctx, state)
        lines = explain.explain(state, desk, [state.claims[ticket.run].task for ticket in tickets], why)
        return ended + [history.record(transaction, run, now) for run in refused], tickets, lines

    # A merge may have approved actions, whose role must not be woken by their effects.
    # Closing a pull request may have undone a forgetting.
    known = ctx.ledger.read()
    if any(batch.stage == "waiting" for batch in known.state.action_batches) or forgetting.awaits_verdict(known):
        lifecycle.catch_up(ctx, report)
    advance(transaction := ctx.ledger.read())
    look = (
        news.SensorReadings(NewsRouter(desk, ctx.github))
        if lane == "chat"
        else news.look(ctx, desk, transaction.state, due(transaction.state), now)
    )
    ended, tickets, lines = decide(rehearsal := ctx.ledger.read())
    if rehearsal.changed or pending(ctx, rehearsal.state):
        ctx.refuse_public(desk)
        if tickets:
            lifecycle.catch_up(ctx, report)
        ended, tickets, lines = ctx.ledger.update("Plan", decide)
    ctx.woken |= {ctx.ledger.read().state.claims[ticket.run].task.key for ticket in tickets}
    report.runs += ended
    report.why |= {role: line for role, line in lines.items() if role not in report.why or line.startswith("woke")}
    return tickets


def trial(ctx: Context, report: Report, desk: Desk, task: Task, lease_file: LeaseFile | None = None) -> list[Ticket]:
    """Claim one task of the working tree's `desk`, and nothing else. A budget may refuse it."""
    if why := lacking(ctx.env, desk.settings, desk.roles[task.role], desk.job_for(task)):
        raise DeskError(why)
    base, committed = ctx.committed()
    ctx.refuse_public(committed)
    lifecycle.catch_up(ctx, report)
    only = replace(desk, jobs={task.key: desk.job_for(task)})
    look = news.look(ctx, only, ctx.ledger.read().state, [task], ctx.clock(), desk)
    report.warnings += [
        f"The sensor {name} failed. {each}" for (_, name), each in look.readings.items() if not isinstance(each, list)
    ]

    def decide(transaction: LedgerTransaction) -> tuple[list[Run], list[Ticket]]:
        ended = claims.expire(transaction.state, ctx.clock())
        tasks = news.gate(transaction, only, look, [task], ctx.clock(), {})
        refused, tickets = claims.take(transaction.state, desk, base, ctx.clock(), tasks, {})
        if lease_file:
            lease_file.hold(ticket.run for ticket in tickets)
        if not (refused or tickets):
            raise DeskError("Runs that are under way have reserved the rest of the budget.", "Try again when they end.")
        return [history.record(transaction, run, ctx.clock()) for run in ended + refused], tickets

    ended, tickets = ctx.ledger.update("Plan", decide)
    report.runs += ended
    ctx.trials |= {ticket.run: desk for ticket in tickets}
    return tickets


def rehearse(ctx: Context, desk: Desk, task: Task) -> Task:
    """`task` with the news that it would be handed. Nothing is saved."""
    if task.is_message:
        return task
    only, transaction = replace(desk, jobs={task.key: desk.job_for(task)}), ctx.ledger.read()
    look = news.look(ctx, only, transaction.state, [task], ctx.clock())
    return next(iter(news.gate(transaction, only, look, [task], ctx.clock(), {})), task)


def leave(ctx: Context, task: Task) -> None:
    """Queue a task for the next tick."""
    ctx.refuse_public(ctx.committed()[1])
    ctx.ledger.update("Take a note", lambda transaction: transaction.state.queue.append(task))


def answer(ctx: Context, number: int, text: str) -> str:
    """Enter the owner's answer to a question, and return the reply."""
    return ctx.ledger.update(
        "Take an answer", lambda transaction: questions.take_answer(transaction, number, text, ctx.clock())
    )
