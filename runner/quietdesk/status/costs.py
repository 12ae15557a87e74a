"""What the model has cost, and an estimate of the month's bill for Actions."""

import json
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from quietdesk.context import Context
from quietdesk.ledger import history
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.model.bundle import Usage
from quietdesk.model.run import Run
from quietdesk.model.timeouts import LANES

PRICES = {"plan": 0.002, "work": 0.006, "publish": 0.002}
"""Dollars a minute, on the runners that the workflow ships with."""
INCLUDED = 12
_SET_UP = 45
"""Seconds that the work job is taken to need besides its runs, and then that the publish job is."""
_SLIM_SET_UP = 30


def costs(ctx: Context, days: int | None) -> dict[str, Any]:
    """For the last `days` or else this month, by the owner's calendar."""
    settings, now, transaction = ctx.committed()[1].settings, ctx.clock(), ctx.ledger.read()
    today = now.astimezone(settings.timezone).replace(hour=0, minute=0, second=0, microsecond=0)
    start = today - timedelta((days or today.day) - 1)
    month = now.astimezone(UTC).replace(day=1, hour=0, minute=0, second=0, microsecond=0)
    past = spending(transaction, min(start, month, now - timedelta(days=7)))
    runs = [run for run in past if start <= run.at <= now]
    return {
        "since": start.date().isoformat(),
        "total": round(sum(run.usage.cost for run in runs), 6),
        "by_role": _by(runs, lambda run: run.task.role),
        "by_job": _by(runs, lambda run: run.task.label),
        "by_day": by_day(runs, settings.timezone),
        "actions": _actions(past, ctx.forge.wakeups(), month, now, settings.chat.linger) if ctx.github else None,
    }


def spending(transaction: LedgerTransaction, start: datetime) -> list[Run]:
    """The runs that began, each with any spend that was reported after it was given up for lost."""
    runs = {
        run.id: run
        for run in history.since(transaction, start)
        if run.usage.cost or run.outcome not in ("missed", "over-budget")
    }
    first = history.day_file("late", f"{start.astimezone(UTC):%Y%m%d}")
    days = [path for path in transaction.paths("late/") if path >= first]
    for late in map(json.loads, transaction.lines(*days)):
        if late["run"] in runs:
            runs[late["run"]].usage += Usage.model_validate(late["usage"])
    return list(runs.values())


def by_day(runs: Sequence[Run], zone: ZoneInfo) -> list[dict[str, Any]]:
    return sorted(_by(runs, lambda run: run.at.astimezone(zone).date().isoformat()), key=lambda row: row["name"])


def minutes(runs: Sequence[Run], linger: int) -> dict[str, int]:
    """What the working ticks that made these runs are billed. Each job is rounded up to a minute."""
    ticks: dict[datetime, list[Run]] = defaultdict(list)
    for run in runs:
        ticks[run.at].append(run)
    billed = dict.fromkeys(PRICES, 0)
    for own in ticks.values():
        seconds = [run.seconds for run in own]
        lingers = any(run.task.address and run.task.address.channel != "github" for run in own)
        # A dispatch, a comment, a follow-up or the merge of its result starts a tick of its own.
        billed["plan"] += 1
        billed["work"] += math.ceil((_SET_UP + max(*seconds, sum(seconds) / LANES)) / 60)
        billed["publish"] += math.ceil((_SLIM_SET_UP + linger * lingers) / 60)
    return billed


def _actions(
    runs: Sequence[Run], wakeups: Sequence[datetime], month: datetime, now: datetime, linger: int
) -> dict[str, Any]:
    """The month so far, and the rest of it at the past week's rate."""
    end, week = (month + timedelta(days=32)).replace(day=1), timedelta(days=7)
    billed = [run for run in runs if run.billed and run.at <= now]
    seen = min(week, max(timedelta(days=1), now - min((run.at for run in billed), default=now)))
    past = minutes([run for run in billed if run.at >= month], linger)
    lately = minutes([run for run in billed if run.at >= now - seen], linger)
    projected = {job: past[job] + lately[job] * ((end - now) / seen) for job in PRICES}
    if recent := [each for each in wakeups if now - week <= each <= now]:
        projected["plan"] += len(recent) * ((end - month) / max(now - recent[0], timedelta(hours=1)))
    jobs = [
        {"job": job, "minutes": round(each), "cost": round(round(each) * PRICES[job], 2)}
        for job, each in projected.items()
    ]
    return {
        "month": f"{month:%Y-%m}",
        "jobs": jobs,
        "projected": round(sum(round(each) * PRICES[job] for job, each in projected.items()), 2),
        "included": INCLUDED,
    }


def _by(runs: Sequence[Run], key: Callable[[Run], str]) -> list[dict[str, Any]]:
    groups: dict[str, list[Usage]] = defaultdict(list)
    for run in runs:
        groups[key(run)].append(run.usage)
    totals = sorted(((name, len(own), sum(own, Usage())) for name, own in groups.items()), key=lambda row: -row[2].cost)
    return [{"name": name, "runs": number, **usage.model_dump()} for name, number, usage in totals]
