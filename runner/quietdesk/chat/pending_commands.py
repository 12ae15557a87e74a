"""Carrying out the commands that need the desk's files or its forge. Each gets one reply, whatever happens."""

from collections.abc import Callable
from datetime import datetime
from zoneinfo import ZoneInfo

from quietdesk.base import schedule
from quietdesk.base.errors import DeskError
from quietdesk.base.text import abridged, one_line
from quietdesk.chat import review_commands
from quietdesk.chat.review_commands import Reply
from quietdesk.context import Context
from quietdesk.deliver.lease import DeliveryLease, LeaseLost
from quietdesk.desk.job import Job
from quietdesk.desk.load import Desk
from quietdesk.ledger import one_time_runs, outbox, questions
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.ledger.chat_state import PendingCommand
from quietdesk.ledger.state import State
from quietdesk.model.chat import MessageSubject
from quietdesk.model.task import Task


def obey(ctx: Context, lease: DeliveryLease, order: PendingCommand) -> None:
    try:
        reply = _ORDERS[order.command](ctx, lease, order)
    except DeskError as error:
        reply = _saying(ctx.secrets.redact(str(error)))
    except LeaseLost:
        raise
    except Exception as error:  # Left pending, it would fail at every tick, or act long after it was meant.
        reply = _saying(ctx.secrets.redact(f"/{order.command} failed. Quietdesk met a bug: {error!r}"))

    def note(transaction: LedgerTransaction) -> None:
        transaction.state.chat.pending_commands.remove(order)
        text, about = reply(transaction)
        outbox.reply(transaction, order.address, text, ctx.clock(), about)

    lease.save(f"Obey /{order.command}", note)


def _saying(text: str) -> Reply:
    return lambda page: (text, MessageSubject())


def _status(ctx: Context, lease: DeliveryLease, order: PendingCommand) -> Reply:
    desk, state, now = ctx.committed()[1], ctx.ledger.read().state, ctx.clock()
    zone = desk.settings.timezone
    upcoming = sorted((time, key) for key, job in desk.jobs.items() if (time := job.next_slot(now)))
    sections = {
        "Needs you": [one_line(each.message, 500) for each in state.troubles.values()],
        "Questions": [f"{each.number}, from {each.role}: {one_line(each.text)}" for each in questions.open_ones(state)],
        "To review": [f"{pull.number}: {pull.title}" for pull in ctx.forge.waiting()],
        "Running": [claim.task.label for claim in state.claims.values()],
        "Queued": [task.label for task in state.queue],
        "Reminders": [
            f"{each.number}, {schedule.local(each.due, zone)}: {each.reminder}" for each in outbox.reminders(state)
        ],
        "Next": [f"{key}, {schedule.dated(time, zone, now)}" for time, key in upcoming[:3] if not state.chat.paused],
    }
    parts = ["The desk is paused. /resume starts it."] if state.chat.paused else []
    if not any(sections[name] for name in ("Needs you", "Questions", "To review")):
        parts.append("Nothing needs you.")
    parts += [f"**{name}**\n{_bullets(lines)}" for name, lines in sections.items() if lines]
    return _saying("\n\n".join(parts))


def _jobs(ctx: Context, lease: DeliveryLease, order: PendingCommand) -> Reply:
    desk, state = ctx.committed()[1], ctx.ledger.read().state
    lines = [
        f"**{name}**: {_job(desk, state, name, ctx.clock())}" for name in sorted(desk.jobs.keys() | desk.broken_jobs)
    ]
    return _saying(_bullets(lines, 100) or "There are no jobs yet. Ask me to make one.")


def _job(desk: Desk, state: State, name: str, now: datetime) -> str:
    job, latest, zone = desk.jobs.get(name), state.latest.get(name), desk.settings.timezone
    if job is None:
        return "broken (see /status)"
    when = _next_run(state, job, zone, now)
    return when + (f"; {latest.outcome} on {schedule.local(latest.at, zone)}" if latest else "")


def _next_run(state: State, job: Job, zone: ZoneInfo, now: datetime) -> str:
    if time := job.next_slot(now):
        is_only_time = len(job.one_times) == len(job.schedules) == 1
        return f"{'once, on' if is_only_time else 'next'} {schedule.dated(time, zone, now)}"
    if job.one_times:
        return "due now" if one_time_runs.is_under_way(state, job, now) else "finished"
    return "watching for news" if job.watches else "off"


def _run(ctx: Context, lease: DeliveryLease, order: PendingCommand) -> Reply:
    if not order.words:
        raise DeskError("Write /run and the job's name.", "/jobs lists them.")
    job = ctx.committed()[1].runnable(order.words.removeprefix("@"))
    task = Task(kind="request", role=job.role, name=job.name, due=ctx.clock(), address=order.address)

    def reply(transaction: LedgerTransaction) -> tuple[str, MessageSubject]:
        same = [each for each in transaction.state.queue if each.kind == "request" and each.key == task.key]
        if any(not each.failures for each in same):
            return f"{job.key} is already waiting to run.", MessageSubject()
        transaction.state.queue = [*(each for each in transaction.state.queue if each not in same), task]
        return f"Starting {job.key}.", MessageSubject()

    return reply


def _bullets(lines: list[str], most: int = 20) -> str:
    return "\n".join(f"- {line}" for line in abridged(lines, most))


_ORDERS: dict[str, Callable[[Context, DeliveryLease, PendingCommand], Reply]] = {
    "status": _status,
    "jobs": _jobs,
    "run": _run,
    "reviews": review_commands.listing,
    "approve": review_commands.approve,
    "reject": review_commands.reject,
    "drop": review_commands.drop,
}
