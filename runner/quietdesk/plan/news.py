"""The quiet gate. It works item by item: a standing backlog is not news, and a new or changed item is."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import zip_longest
from typing import TYPE_CHECKING

from quietdesk.base import schedule
from quietdesk.base.errors import ToolError
from quietdesk.base.text import count
from quietdesk.context import Context
from quietdesk.desk.job import Job
from quietdesk.desk.load import Desk
from quietdesk.ledger import seen_items
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.ledger.state import Backoff, State
from quietdesk.model.sensors import Item
from quietdesk.model.task import ASSISTANT, ROUTED, Task
from quietdesk.plan import shared_items
from quietdesk.plan.news_routing import NewsRouter, Routes

if TYPE_CHECKING:
    from quietdesk.services.sensing.parallel import Place, Readings

_AFTER_FAILURES = (timedelta(minutes=10), timedelta(hours=1), timedelta(hours=6))
_FIRST_BACKOFF, _LONGEST_BACKOFF = timedelta(minutes=5), timedelta(hours=6)


@dataclass
class SensorReadings:
    """What the sensors showed, and the ledger's revisions from just before they were read."""

    router: NewsRouter
    readings: "Readings" = field(default_factory=dict)
    revisions: dict[str, int] = field(default_factory=dict)
    rested: frozenset[str] = frozenset()
    """Jobs that this tick has already given a batch."""


def look(
    ctx: Context,
    desk: Desk,
    state: State,
    tasks: list[Task],
    now: datetime,
    team: Desk | None = None,
    rested: frozenset[str] = frozenset(),
) -> SensorReadings:
    """Read the sensors of the jobs that could run now: those among `tasks`, and those that wait for news.

    Where `desk` is cut down to one job, `team` is the whole of it. News wakes no job in `rested`.
    """
    router = NewsRouter(team or desk, ctx.github)
    asked = {task.key for task in tasks}
    jobs = [
        job
        for job in desk.jobs.values()
        if job.key in asked or (job.watches and not _resting(state, desk, job, rested, now))
    ]
    readings = _read(ctx, desk, state, {(job.role, name) for job in jobs for name in job.sensors}, now)
    if readings and router.sources:
        readings |= _read(ctx, desk, ctx.ledger.read().state, router.unheard(ctx.ledger.read(), readings, now), now)
    return SensorReadings(router, readings, dict(state.revisions), rested)


def _read(ctx: Context, desk: Desk, state: State, places: set["Place"], now: datetime) -> "Readings":
    places = {
        place
        for place in places
        if "/".join(place) not in state.backoffs or state.backoffs["/".join(place)].until <= now
    }
    if not places:
        return {}

    readings = ctx.read_sensors(desk, places, vault := ctx.vault(state.vault))
    ctx.keep(vault)
    return readings


def note_failures(state: State, desk: Desk, seen_now: SensorReadings, now: datetime) -> None:
    """A failing sensor is never "unchanged": it backs off, and the owner hears once."""
    in_use = {
        f"{job.role}/{name}" for job in desk.jobs.values() if job.watches or job.schedules for name in job.sensors
    }
    mended = {"/".join(place) for place, items in seen_now.readings.items() if isinstance(items, list)}
    for key in [key for key in state.backoffs if key in mended or key not in in_use]:
        del state.backoffs[key]
        state.troubles.pop(f"sensor:{key}", None)
    for (role, name), error in seen_now.readings.items():
        if isinstance(error, ToolError):
            key = f"{role}/{name}"
            failures = state.backoffs[key].failures + 1 if key in state.backoffs else 1
            wait = min(_FIRST_BACKOFF * 2 ** min(failures - 1, 10), _LONGEST_BACKOFF)
            state.backoffs[key] = Backoff(failures=failures, until=now + wait)
            state.add_trouble(
                f"sensor:{key}", f"The sensor {name} of {role} failed, so its news is unknown. {error}", now
            )


def gate(
    transaction: LedgerTransaction,
    desk: Desk,
    seen_now: SensorReadings,
    tasks: list[Task],
    now: datetime,
    why: dict[str, str],
) -> list[Task]:
    """`tasks` with their news attached, less the slots that have none, plus a task for each job that news wakes."""
    state = transaction.state
    watching = [job for job in desk.jobs.values() if job.watches and all(task.key != job.key for task in tasks)]
    tasks = [*tasks, *(Task(kind="news", role=job.role, name=job.name, due=now) for job in watching)]
    jobs = [job for task in tasks if (job := desk.job_of(task))]
    held = seen_items.load(
        transaction,
        [
            seen_items.path(job.key, name)
            for job in jobs
            for name in job.sensors
            if (job.role, name) in seen_now.readings
        ],
    )
    held |= shared_items.records(transaction, seen_now.router.sources, seen_now.readings)
    overtaken = {role for role, _ in seen_now.readings if seen_now.revisions.get(role) != state.revisions.get(role)}
    awake = []
    for task in tasks:
        job = desk.job_of(task)
        if job is None or not job.sensors:
            awake.append(task)
        elif task.kind == "news" and (reason := _resting(state, desk, job, seen_now.rested, now)):
            why[job.key] = reason
        elif task.traits.needs_news and job.role in overtaken:
            why[job.key] = "another tick has just worked on it"
        else:
            _track(job, desk, transaction, seen_now, held, now)
            awake.append(task)
    routes = Routes(seen_now.router, transaction, held)
    routes.decide(seen_now.readings, overtaken, now)
    passed = []
    for task in awake:
        job = desk.job_of(task)
        if job is None or not job.sensors:
            passed.append(task)
            continue
        readings, rehearsing = _readings(job, seen_now), desk.roles[job.role].mode(job) == "dry-run"
        paths = {name: seen_items.path(job.key, name) for name in readings}
        news = {name: held[paths[name]].news(items, now, rehearsing=rehearsing) for name, items in readings.items()}
        _attach(task, {name: routes.news(paths[name], items) for name, items in news.items()}, transaction, held, now)
        task.covers = routes.covers(task)
        if task.items or not task.traits.needs_news:
            passed.append(task)
        elif unread := [name for name in job.sensors if name not in readings]:  # A slot goes on waiting.
            why[job.key] = f"its sensor {unread[0]} failed"
        else:
            why[job.key] = f"the map leaves {left}" if (left := routes.left(job.key)) else "no news"
            state.queue = [each for each in state.queue if each is not task]
    if routes.strays and desk is seen_now.router.desk:
        task = Task(kind="news", role=ASSISTANT, name=ROUTED, due=now)
        if reason := _resting(state, desk, desk.job_for(task), seen_now.rested, now):
            why[task.key] = reason
        else:
            _attach(task, routes.strays, transaction, held, now)
            task.covers = routes.covers(task)
            passed.append(task)
    return passed


def _readings(job: Job, seen_now: SensorReadings) -> dict[str, list[Item]]:
    return {name: items for name in job.sensors if isinstance(items := seen_now.readings.get((job.role, name)), list)}


def _track(
    job: Job,
    desk: Desk,
    transaction: LedgerTransaction,
    seen_now: SensorReadings,
    held: dict[str, seen_items.SeenItems],
    now: datetime,
) -> None:
    """Note what has gone and what has come back."""
    for name, items in _readings(job, seen_now).items():
        known, sensor = held[path := seen_items.path(job.key, name)], desk.roles[job.role].sensors[name]
        away = set(known.gone)
        carried = known.carry_over(items)
        # Feeds drop items and restore them.
        if known.track(items, now, timedelta(hours=24 if sensor.kind == "feed" else 1)) or carried is not None:
            seen_items.store(transaction, path, job.role, known)
        for source, watchers in seen_now.router.sources.items():
            common = held.get(where := seen_items.shared_path(source), seen_items.SeenItems())
            back = (away - known.digests.keys()) & common.digests.keys()
            if (back or carried) and any(each.job == job.key and each.sensor is sensor for each in watchers):
                common.carry_over(carried or ())
                common.digests = {key: digest for key, digest in common.digests.items() if key not in back}
                seen_items.store(transaction, where, ASSISTANT, common)


def _attach(
    task: Task,
    news: dict[str, list[Item]],
    transaction: LedgerTransaction,
    held: dict[str, seen_items.SeenItems],
    now: datetime,
) -> None:
    """Give the task its batch, in turns from each sensor so that none starves."""
    columns = [
        [(held[seen_items.path(task.key, name)].stumbles.get(item.id, 0), name, item) for item in items]
        for name, items in news.items()
    ]
    # Items that were in bad runs go last, in ever smaller batches, so one that breaks every run holds up no other.
    waiting = sorted((each for row in zip_longest(*columns) for each in row if each), key=lambda each: each[0])
    fewest = waiting[0][0] if waiting else 0
    size = max(1, transaction.state.pace(task.role, now).batch >> max(0, fewest - 1))
    batch = [(name, item) for stumbles, name, item in waiting[:size] if stumbles <= max(1, fewest)]
    task.items = {name: items for name in news if (items := [item for sensor, item in batch if sensor == name])}
    task.backlog = len(waiting) - len(batch)


def _resting(state: State, desk: Desk, job: Job, rested: frozenset[str], now: datetime) -> str | None:
    """Why news cannot wake the job just now. Its sensors are then not even read."""
    hours, latest, zone = desk.roles[job.role].rituals.hours, state.latest.get(job.key), desk.settings.timezone
    if state.chat.paused:
        return "the desk is paused"
    if job.key in rested or any(claim.task.key == job.key for claim in state.claims.values()):
        return "it has its batch for this tick"
    if any(batch.task.role == job.role and batch.stage in ("merged", "ready") for batch in state.action_batches):
        return "its actions are being performed"
    if hours and not hours.covers(now):
        return f"it is outside its working hours ({hours})"
    if latest and latest.failures and now < (until := latest.at + _AFTER_FAILURES[min(latest.failures, 3) - 1]):
        return f"after {count(latest.failures, 'bad run')} it rests until {schedule.local(until, zone)}"
    if latest and (gap := state.pace(job.role, now).gap) and now < latest.at + gap:
        return f"it has slowed its pace, until {schedule.local(latest.at + gap, zone)}"
    return None
