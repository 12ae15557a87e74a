"""Carrying out the commands that need the desk's files or its forge. Each gets one reply, whatever happens."""

from collections.abc import Callable
from datetime import datetime
from zoneinfo import ZoneInfo

from quietdesk import schedule
from quietdesk.deliver import verdicts
from quietdesk.deliver.courier import Courier, Dismissed
from quietdesk.deliver.verdicts import Reply
from quietdesk.desk.job import Job
from quietdesk.desk.load import Desk
from quietdesk.ledger import one_time, outbox, questions
from quietdesk.ledger.branch import Page
from quietdesk.ledger.chat import Order
from quietdesk.ledger.state import State
from quietdesk.model.chat import About
from quietdesk.model.errors import DeskError
from quietdesk.model.task import Task
from quietdesk.model.text import abridged, one_line
from quietdesk.office import Office


def obey(office: Office, courier: Courier, order: Order) -> None:
    try:
        reply = _ORDERS[order.command](office, courier, order)
    except DeskError as error:
        reply = _saying(office.secrets.redact(str(error)))
    except Dismissed:
        raise
    except Exception as error:  # Left pending, it would fail at every tick, or act long after it was meant.
        reply = _saying(office.secrets.redact(f"/{order.command} failed. Quietdesk met a bug: {error!r}"))

    def note(page: Page) -> None:
        page.state.chat.orders.remove(order)
        text, about = reply(page)
        outbox.reply(page, order.address, text, office.clock(), about)

    courier.save(f"Obey /{order.command}", note)


def _saying(text: str) -> Reply:
    return lambda page: (text, About())


def _status(office: Office, courier: Courier, order: Order) -> Reply:
    desk, state, now = office.committed()[1], office.ledger.page().state, office.clock()
    zone = desk.settings.timezone
    upcoming = sorted((time, key) for key, job in desk.jobs.items() if (time := job.next_slot(now)))
    sections = {
        "Needs you": [one_line(each.message, 500) for each in state.troubles.values()],
        "Questions": [f"{each.number}, from {each.role}: {one_line(each.text)}" for each in questions.open_ones(state)],
        "To review": [f"{pull.number}: {pull.title}" for pull in office.forge.waiting()],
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


def _jobs(office: Office, courier: Courier, order: Order) -> Reply:
    desk, state = office.committed()[1], office.ledger.page().state
    lines = [
        f"**{name}**: {_job(desk, state, name, office.clock())}" for name in sorted(desk.jobs.keys() | desk.broken_jobs)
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
        return "due now" if one_time.is_under_way(state, job, now) else "finished"
    return "watching for news" if job.watches else "off"


def _run(office: Office, courier: Courier, order: Order) -> Reply:
    if not order.words:
        raise DeskError("Write /run and the job's name.", "/jobs lists them.")
    job = office.committed()[1].runnable(order.words.removeprefix("@"))
    task = Task(kind="request", role=job.role, name=job.name, due=office.clock(), address=order.address)

    def reply(page: Page) -> tuple[str, About]:
        same = [each for each in page.state.queue if each.kind == "request" and each.key == task.key]
        if any(not each.failures for each in same):
            return f"{job.key} is already waiting to run.", About()
        page.state.queue = [*(each for each in page.state.queue if each not in same), task]
        return f"Starting {job.key}.", About()

    return reply


def _bullets(lines: list[str], most: int = 20) -> str:
    return "\n".join(f"- {line}" for line in abridged(lines, most))


_ORDERS: dict[str, Callable[[Office, Courier, Order], Reply]] = {
    "status": _status,
    "jobs": _jobs,
    "run": _run,
    "reviews": verdicts.listing,
    "approve": verdicts.approve,
    "reject": verdicts.reject,
    "drop": verdicts.drop,
}
