"""How the desk is doing, as plain data."""

from datetime import datetime
from itertools import pairwise
from typing import Any

from quietdesk.base import schedule
from quietdesk.context import Context
from quietdesk.desk.job import Job
from quietdesk.desk.load import Desk
from quietdesk.ledger import budget, one_time_runs, outbox, questions
from quietdesk.ledger.state import State
from quietdesk.model.task import ASSISTANT


def status(ctx: Context) -> dict[str, Any]:
    desk, state = ctx.committed()[1], ctx.ledger.refresh()
    wakeups = ctx.forge.wakeups()
    return known(desk, state, ctx.clock()) | {
        "reviews": [{"id": pull.number, "title": pull.title, "url": pull.url} for pull in ctx.forge.waiting()],
        "last_tick": schedule.iso(wakeups[-1]) if wakeups else None,
        "gap_seconds": [round((later - earlier).total_seconds()) for earlier, later in pairwise(wakeups)],
    }


def known(desk: Desk, state: State, now: datetime) -> dict[str, Any]:
    """The part that needs no forge."""
    jobs = [_job(desk, state, name, now) for name in sorted(desk.jobs.keys() | desk.broken_jobs)]
    limits = dict.fromkeys(each for each in desk.rules.budgets if each.per != "run")
    return {
        "timezone": desk.settings.timezone.key,
        "paused": state.chat.paused,
        "jobs": jobs,
        "queued": [task.label for task in state.queue],
        "running": [claim.task.label for claim in state.claims.values()],
        "roles": {name: role.authority.mode for name, role in desk.roles.items()},
        "team": [_role(desk, state, name, jobs) for name in desk.roles],
        "questions": [each.model_dump(include={"number", "role", "text"}) for each in questions.open_ones(state)],
        "reminders": [
            {"number": each.number, "due": schedule.iso(each.due), "text": each.reminder}
            for each in outbox.reminders(state)
        ],
        "troubles": [trouble.message for trouble in state.troubles.values()],
        "budgets": [
            {"file": each.entry.file, "text": each.entry.text, "measure": each.measure, "limit": each.amount}
            | {"used": round(each.amount - budget.left(state, each, now, desk.settings.timezone)[0], 6)}
            for each in limits
        ],
    }


def _job(desk: Desk, state: State, name: str, now: datetime) -> dict[str, Any]:
    job, latest = desk.jobs.get(name), state.latest.get(name)
    upcoming = job.next_slot(now) if job and not state.chat.paused else None
    return {
        "name": name,
        "state": _job_state(state, job, now),
        "next": upcoming and schedule.iso(upcoming),
        "last": latest and schedule.iso(latest.at),
        "outcome": latest and latest.outcome,
    }


def _job_state(state: State, job: Job | None, now: datetime) -> str:
    if job is None:
        return "broken"
    if job.watches:
        return "watching"
    if not job.schedules:
        return "off"
    if job.next_slot(now):
        return "on"
    return "due" if one_time_runs.is_under_way(state, job, now) else "finished"


def _role(desk: Desk, state: State, name: str, jobs: list[dict[str, Any]]) -> dict[str, Any]:
    def is_its(key: str) -> bool:
        return (key.partition("/")[0] if "/" in key else ASSISTANT) == name

    latest = max((each for key, each in state.latest.items() if is_its(key)), key=lambda each: each.at, default=None)
    own = [job for job in jobs if is_its(job["name"])]
    return {
        "name": name,
        "mode": "broken" if desk.roles[name].broken else desk.roles[name].authority.mode,
        "last": latest and schedule.iso(latest.at),
        "outcome": latest and latest.outcome,
        "next": min((job["next"] for job in own if job["next"]), default=None),
        "watching": any(job["state"] == "watching" for job in own),
    }
