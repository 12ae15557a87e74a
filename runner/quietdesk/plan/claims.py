"""Taking tasks off the queue under a lease, and taking them back when the lease runs out."""

import secrets
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta

from quietdesk.desk.job import Job
from quietdesk.desk.load import Desk
from quietdesk.desk.role import Role
from quietdesk.ledger import budget, history
from quietdesk.ledger.state import Claim, State
from quietdesk.model.action import strictest
from quietdesk.model.run import Run, new_id
from quietdesk.model.task import Task, Ticket
from quietdesk.model.timeouts import GRADING, LANES, LEASE, SHIFT
from quietdesk.plan.allowance import Allowance

_MOST = 100
_SPARE = timedelta(minutes=10)
_TURN_WAITS = timedelta(minutes=20)


def expire(state: State, now: datetime) -> list[Run]:
    overdue = [run for run, claim in state.claims.items() if claim.expires <= now]
    return [history.lost(state, run, state.claims.pop(run)) for run in overdue]


def due(state: State, desk: Desk, now: datetime) -> list[Task]:
    return [task for task in state.queue if _due(task, state, desk, now)]


def able(
    desk: Desk, tasks: Sequence[Task], lacking: Callable[[Role, Job], str | None]
) -> tuple[list[Task], dict[str, str]]:
    """The tasks that this host has the keys for, the owner's own wishes first; and what the others lack."""
    found, keyless = [], dict[str, str]()
    for task in sorted(tasks, key=_precedence):
        if why := lacking(desk.roles[task.role], desk.job_for(task)):
            if not task.traits.is_conversation:  # Chat is told in place.
                keyless[why.partition(".")[0]] = why
        else:
            found.append(task)
    return found, keyless


def _precedence(task: Task) -> tuple[int, datetime]:
    """A turn keeps the place of its first message, or writing again would send the owner to the back."""
    return task.traits.priority, task.said[0].at if task.said else task.due


def take(
    state: State,
    desk: Desk,
    base: str,
    now: datetime,
    tasks: Sequence[Task],
    why: dict[str, str],
    *,
    brief: bool = False,
    workers: int = 1,
) -> tuple[list[Run], list[Ticket]]:
    """Claim those of `tasks` that fit the budgets and the lease. Also returns the runs that a budget refused.

    A `brief` lease is for runs that start at once, so that a crash does not leave a message waiting for long.
    """
    refused: list[Run] = []
    tickets: list[Ticket] = []
    lanes: list[timedelta] = []
    if tasks:
        budget.announce(state, desk.rules, now, desk.settings.timezone)
    for name in dict.fromkeys(task.role for task in tasks):
        own = [task for task in tasks if task.role == name]
        allowance = Allowance(state, desk.roles[name].rules, now, desk.settings.timezone)
        why |= {task.key: "it waits for room in the budget or the tick" for task in own}
        if reason := allowance.exhausted():
            # Messages, news and one-time runs wait, since they have no next slot.
            dropped = [task for task in own if not task.traits.waits_for_budget]
            dropped = [task for task in dropped if not desk.job_for(task).is_one_time_run(task)]
            state.queue = [task for task in state.queue if task not in dropped]
            refused += [
                Run(id=new_id(now), task=task, at=now, outcome="over-budget", reason=reason) for task in dropped
            ]
            why |= {task.key: "it is over budget" for task in own}
            continue
        own = own[: allowance.runs(_MOST * workers - len(tickets))]
        if own and not lanes:
            lanes = [timedelta()] * (LANES * workers if allowance.covers(len(own)) else 1)
        if len(lanes) == 1 or allowance.covers(len(own)):
            chosen = [(task, lane) for task in own if (lane := _lane(lanes, desk.job_for(task))) is not None]
            for (task, lane), share in zip(chosen, allowance.shares(len(chosen)), strict=True):
                tickets.append(_claim(state, desk, base, now, task, share))
                tickets[-1].shard = lane // LANES
    for ticket in tickets if brief else ():
        state.claims[ticket.run].expires = now + sum(lanes, _SPARE)
    if tickets:
        budget.forget_old(state, desk.rules, now, desk.settings.timezone)
    return refused, tickets


def _lane(lanes: list[timedelta], job: Job) -> int | None:
    """Give the job the lane that is free first, if it would end in time there."""
    end = min(lanes) + job.timeout + (GRADING if job.evals else timedelta())
    if end > SHIFT:
        return None
    lanes[lane := lanes.index(min(lanes))] = end
    return lane


def _claim(
    state: State, desk: Desk, base: str, now: datetime, task: Task, share: tuple[float | None, dict[str, int]]
) -> Ticket:
    state.queue = [each for each in state.queue if each is not task]
    ticket = Ticket(run=new_id(now), token=secrets.token_hex(16))
    job = desk.job_for(task)
    # What follows from this run, such as an answer or a reply, stays within the same limits.
    task = task.model_copy(update={"ceiling": strictest(task.ceiling, job.mode), "tools": job.tools})
    mode = strictest(task.ceiling, desk.roles[task.role].authority.mode)
    state.claims[ticket.run] = Claim(
        task=task,
        digest=ticket.digest,
        base=base,
        at=now,
        expires=now + LEASE,
        mode=mode,
        dollars=share[0],
        calls=share[1],
    )
    return ticket


def _due(task: Task, state: State, desk: Desk, now: datetime) -> bool:
    role, job = desk.roles.get(task.role), desk.job_of(task)
    if role is None or role.broken or not (job or task.is_message) or role.mode(job) == "off":
        return False
    if task.traits.is_scheduled and any(claim.task.key == task.key for claim in state.claims.values()):
        return False
    if task.traits.is_conversation and not _has_the_floor(task, state, now):
        return False
    # The owner can wake a role at any hour. Colleagues cannot.
    resting = role.rituals.hours and not role.rituals.hours.covers(now)
    if task.traits.waits_for_hours and resting:
        return False
    if task.traits.waits_while_paused and state.chat.paused:
        return False
    return (task.not_before or now) <= now


def _has_the_floor(task: Task, state: State, now: datetime) -> bool:
    """A turn waits for the one before it, whose answer it must know, unless that seems to be lost."""
    running = any(task.continues(claim.task) and now - claim.at < _TURN_WAITS for claim in state.claims.values())
    return not running and task is next(each for each in state.queue if each.continues(task))
