"""From schedules to tasks. What is due comes from the ledger, never from the current minute."""

from datetime import datetime, timedelta
from itertools import takewhile

from quietdesk.base import schedule
from quietdesk.base.schedule import Schedule
from quietdesk.base.schedule.once import Once
from quietdesk.desk.job import SPANS, Job
from quietdesk.desk.load import Desk
from quietdesk.ledger import one_time_runs
from quietdesk.ledger.state import State
from quietdesk.model.run import Run, new_id
from quietdesk.model.task import ASSISTANT, ROUTED, Task


def advance(state: State, desk: Desk, now: datetime) -> list[Run]:
    """Queue a task for each job with a new slot. Returns the runs that will now never happen."""
    _forget_removed(state, desk)
    if state.chat.paused:
        state.slots = {}
        state.queue = [
            task for task in state.queue if not task.traits.is_scheduled or _outlasts_a_pause(state, task, desk)
        ]
    jobs = [] if state.chat.paused else list(desk.jobs.values())
    # All are found before any is recorded, so that two jobs with one prompt do not pass for one that was renamed.
    one_times = {job.key: one_time_runs.due(state, job, now) for job in jobs}
    for job in jobs:
        slots = [*_take_one_times(state, job, one_times[job.key], now), *_take_repeating(state, desk, job, now)]
        if slots:
            state.queue.append(Task(kind="slot", role=job.role, name=job.name, due=max(slots)))
    ahead = max((mark for marks in state.slots.values() for mark in marks.values()), default=now)
    message = (
        f"A tick ran with its clock at {schedule.iso(ahead)}, so jobs are waiting for that time. "
        "To count from now, switch them off for one tick."
    )
    state.set_troubles("clock", {"": message} if ahead > now + timedelta(days=1) else {}, now)
    newest = {task.key: task for task in sorted(state.queue, key=lambda task: task.due) if task.traits.is_scheduled}
    missed = []
    for task in [task for task in state.queue if not task.is_message or _undeliverable(task, desk)]:
        if task.traits.is_scheduled and newest[task.key] is not task:
            state.queue.remove(task)
        elif reason := _too_late(task, desk, now):
            state.queue.remove(task)
            # After a failure, that is what the owner must fix. But a hand-off's sender still needs its reply.
            if not task.failures or task.kind == "handoff":
                missed.append(Run(id=new_id(now), task=task, at=now, outcome="missed", reason=reason))
        elif task.traits.is_scheduled and (span := _empty_span(state, task, desk)):
            state.queue.remove(task)
            missed.append(Run(id=new_id(now), task=task, at=now, outcome="quiet", reason=f"The {span} was empty."))
    return missed


def _outlasts_a_pause(state: State, task: Task, desk: Desk) -> bool:
    """A one-time run has no later slot. A broken job may be such a one."""
    job = desk.job_of(task)
    if job is None:
        return any(run.job == task.key for run in state.one_time_runs)
    return job.is_one_time_run(task)


def _take_one_times(state: State, job: Job, due: list[Once], now: datetime) -> list[datetime]:
    """Record the one-time schedules that are `due`, and return the slots of those that still need a run."""
    for once in due:
        one_time_runs.record(state, job, once, now)
    return [once.instant for once in due if not _was_dealt_with(state, job, once.instant)]


def _was_dealt_with(state: State, job: Job, instant: datetime) -> bool:
    """Return whether the job has started since `instant`, or a schedule that it no longer has got that far."""
    current = set(map(str, job.repeating))
    reached = [mark for key, mark in state.slots.get(job.key, {}).items() if key not in current]
    if latest := state.latest.get(job.key):
        reached.append(latest.at)
    return any(time >= instant for time in reached)


def _take_repeating(state: State, desk: Desk, job: Job, now: datetime) -> list[datetime]:
    """Return the latest new slot of each of the job's repeating schedules, and move their marks up to them."""
    stored = state.slots.pop(job.key, {})
    if stored and not job.schedules:  # Switching a job off is one way to be done with its failure.
        state.troubles.pop(f"run:{job.key}", None)
    marks = {str(when): _mark(when, stored, now) for when in job.repeating}
    slots = {str(when): slot for when in job.repeating if (slot := _latest(when, marks[str(when)], now))}
    if job.keeps_hours and (hours := desk.roles[job.role].rituals.hours) and not hours.covers(now):
        slots = {}
    if marks:
        state.slots[job.key] = marks | slots
    return list(slots.values())


def _mark(when: Schedule, stored: dict[str, datetime], now: datetime) -> datetime:
    """Return the time up to which the slots of `when` are accounted for.

    A schedule counts from the first tick that sees it. One that has only lost days carries on from where it was.
    """
    if str(when) in stored:
        return stored[str(when)]
    return max((mark for key, mark in stored.items() if when.is_part_of(key)), default=now)


def _empty_span(state: State, task: Task, desk: Desk) -> str | None:
    """Looking back is not itself something to look back on."""
    if not ((job := desk.job_of(task)) and job.reflects):
        return None
    start = new_id(task.due - SPANS[job.reflects])[:13]
    own = [key for key in state.latest if task.role == ASSISTANT or key.startswith(f"{task.role}/")]
    others = [key for key in own if not (key in desk.jobs and desk.jobs[key].reflects)]
    return None if any(run >= start for key in others for run in state.latest[key].results) else job.reflects


def _undeliverable(message: Task, desk: Desk) -> bool:
    role = desk.roles.get(message.role)
    return role is None or (message.kind in ("handoff", "escalation") and role.is_off)


def _forget_removed(state: State, desk: Desk) -> None:
    """A broken job keeps its place, so that a slot which passes before it is mended is accounted for."""
    state.slots = {key: marks for key, marks in state.slots.items() if key in desk.jobs or desk.is_broken(key)}
    for key in [key.removeprefix("run:") for key in state.troubles if key.startswith("run:")]:
        if key not in (*desk.jobs, ROUTED) and not desk.is_broken(key):
            del state.troubles[f"run:{key}"]


def _latest(when: Schedule, after: datetime, now: datetime) -> datetime | None:
    """The last slot in (after, now]. It looks back in growing steps, so a long gap is not a long walk."""
    if next(when.after(after), now + timedelta(1)) > now:
        return None
    back = timedelta(hours=1)
    while not (slots := list(takewhile(lambda slot: slot <= now, when.after(max(after, now - back))))):
        back *= 4
    return slots[-1]


def _too_late(task: Task, desk: Desk, now: datetime) -> str | None:
    if desk.is_broken(task.key):
        return None
    job = desk.job_of(task)
    if job is None or (task.traits.is_scheduled and not job.schedules):
        return "The job or its role was removed or switched off while it waited."
    if task.traits.is_scheduled and now - task.due > job.max_late:
        return (
            f"It was due on {schedule.local(task.due, desk.settings.timezone)} and could not start within its "
            f"max_late of {schedule.spoken(job.max_late)}. `quietdesk status` shows how often ticks really arrive."
        )
    return None
