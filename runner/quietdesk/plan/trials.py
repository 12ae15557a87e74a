"""Planning for one job alone: a trial from the working tree, or a preview of its prompt."""

from dataclasses import replace

from quietdesk.base.errors import DeskError, ToolError
from quietdesk.context import Context
from quietdesk.deliver.pull_requests import lifecycle
from quietdesk.desk.load import Desk
from quietdesk.ledger import history
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.ledger.lease_files import LeaseFile
from quietdesk.model.report import Report
from quietdesk.model.run import Run
from quietdesk.model.task import Task, Ticket
from quietdesk.plan import claims, news_gate, sensing
from quietdesk.plan.model_keys import what_is_missing


def claim(ctx: Context, report: Report, desk: Desk, task: Task, lease_file: LeaseFile | None = None) -> list[Ticket]:
    """Claim one task of the working tree's `desk`, and nothing else. Return no ticket if a budget refuses it."""
    if missing_key := what_is_missing(ctx.env, desk.settings, desk.roles[task.role], desk.job_for(task)):
        raise DeskError(missing_key)
    base, committed = ctx.committed()
    ctx.refuse_public(committed)
    lifecycle.collect_verdicts(ctx, report)

    one_job = _with_only_its_job(desk, task)
    readings = sensing.read(ctx, one_job, ctx.ledger.read().state, [task], ctx.clock(), whole_desk=desk)
    for (_, sensor), reading in readings.by_place.items():
        if isinstance(reading, ToolError):
            report.warnings.append(f"The sensor {sensor} failed. {reading}")

    def decide(transaction: LedgerTransaction) -> tuple[list[Run], list[Ticket]]:
        now = ctx.clock()
        lost_runs = claims.expire(transaction.state, now)
        tasks = news_gate.tasks_with_news(transaction, one_job, readings, [task], now, {})
        claimed = claims.claim(transaction.state, desk, base, now, tasks, {})
        if lease_file:
            lease_file.hold(ticket.run for ticket in claimed.tickets)
        if not (claimed.refused_runs or claimed.tickets):
            raise DeskError("Runs that are under way have reserved the rest of the budget.", "Try again when they end.")
        return [history.record(transaction, run, now) for run in lost_runs + claimed.refused_runs], claimed.tickets

    ended_runs, tickets = ctx.ledger.update("Plan", decide)
    report.runs += ended_runs
    ctx.trials |= {ticket.run: desk for ticket in tickets}
    return tickets


def with_news(ctx: Context, desk: Desk, task: Task) -> Task:
    """Return `task` with the news that it would be handed. Nothing is saved."""
    if task.is_message:
        return task
    one_job = _with_only_its_job(desk, task)
    transaction = ctx.ledger.read()
    readings = sensing.read(ctx, one_job, transaction.state, [task], ctx.clock())
    woken = news_gate.tasks_with_news(transaction, one_job, readings, [task], ctx.clock(), {})
    return woken[0] if woken else task


def _with_only_its_job(desk: Desk, task: Task) -> Desk:
    return replace(desk, jobs={task.key: desk.job_for(task)})
