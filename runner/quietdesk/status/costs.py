"""What the model has cost, and an estimate of the month's bill for Actions."""

import json
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

from quietdesk.context import Context
from quietdesk.ledger import history
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.model.bundle import Usage
from quietdesk.model.limits import RUNS_AT_ONCE
from quietdesk.model.run import Run

PRICES = {"plan": 0.002, "work": 0.006, "publish": 0.002}
"""Dollars a minute for each job, on the runners that the workflow ships with."""
INCLUDED_DOLLARS = 12
"""The dollars' worth of Actions that GitHub's Free plan includes each month."""
_WORK_SET_UP = 45
"""Seconds that the work job is taken to need besides its runs."""
_PUBLISH_SET_UP = 30
_WEEK = timedelta(days=7)
_Key = TypeVar("_Key")


def costs(ctx: Context, days: int | None) -> dict[str, Any]:
    """Return the costs of the last `days` or else of this month, by the owner's calendar."""
    _, desk = ctx.committed()
    zone = desk.settings.timezone
    now = ctx.clock()
    today = now.astimezone(zone).replace(hour=0, minute=0, second=0, microsecond=0)
    start = today - timedelta(days=(days or today.day) - 1)
    billing_month = now.astimezone(UTC).replace(day=1, hour=0, minute=0, second=0, microsecond=0)
    all_runs = spending(ctx.ledger.read(), min(start, billing_month, now - _WEEK))
    runs = [run for run in all_runs if start <= run.at <= now]
    actions_bill = None
    if ctx.github:
        projected = _projected_minutes(all_runs, billing_month, now, desk.settings.chat.linger)
        projected["plan"] += _scheduled_ticks(ctx.forge.wakeups(), billing_month, now)
        actions_bill = _bill(projected, billing_month)
    return {
        "since": start.date().isoformat(),
        "total": round(sum(run.usage.cost for run in runs), 6),
        "by_role": _totals(runs, lambda run: run.task.role),
        "by_job": _totals(runs, lambda run: run.task.label),
        "by_day": by_day(runs, zone),
        "actions": actions_bill,
    }


def spending(transaction: LedgerTransaction, start: datetime) -> list[Run]:
    """Return the runs that began since `start`, each with any spend reported after it was given up for lost."""
    runs = {run.id: run for run in history.since(transaction, start) if _began(run)}
    first_file = history.day_file("late", f"{start.astimezone(UTC):%Y%m%d}")
    files = [path for path in transaction.paths("late/") if path >= first_file]
    for line in transaction.lines(*files):
        late = json.loads(line)
        if late["run"] in runs:
            runs[late["run"]].usage += Usage.model_validate(late["usage"])
    return list(runs.values())


def by_day(runs: Sequence[Run], zone: ZoneInfo) -> list[dict[str, Any]]:
    rows = _totals(runs, lambda run: run.at.astimezone(zone).date().isoformat())
    return sorted(rows, key=lambda row: row["name"])


def billed_minutes(runs: Sequence[Run], linger: int) -> dict[str, int]:
    """Return, by job, the minutes billed for the ticks that made these runs. Each job is rounded up to a minute."""
    billed = dict.fromkeys(PRICES, 0)
    for runs_of_tick in _grouped(runs, lambda run: run.at).values():
        seconds = [run.seconds for run in runs_of_tick]
        working = max(*seconds, sum(seconds) / RUNS_AT_ONCE)
        lingers = any(run.task.address and run.task.address.channel != "github" for run in runs_of_tick)
        lingering = linger if lingers else 0
        # A dispatch, a comment, a follow-up or the merge of its result starts a tick of its own.
        billed["plan"] += 1
        billed["work"] += math.ceil((_WORK_SET_UP + working) / 60)
        billed["publish"] += math.ceil((_PUBLISH_SET_UP + lingering) / 60)
    return billed


def _began(run: Run) -> bool:
    return bool(run.usage.cost) or run.outcome not in ("missed", "over-budget")


def _projected_minutes(runs: Sequence[Run], month: datetime, now: datetime, linger: int) -> dict[str, float]:
    """Return, by job, the working ticks' minutes of the month so far, plus its rest at the past week's rate."""
    billed = [run for run in runs if run.billed and run.at <= now]
    first_run = min((run.at for run in billed), default=now)
    window = min(_WEEK, max(timedelta(days=1), now - first_run))
    so_far = billed_minutes([run for run in billed if run.at >= month], linger)
    in_window = billed_minutes([run for run in billed if run.at >= now - window], linger)
    windows_left = (_next_month(month) - now) / window
    return {job: so_far[job] + in_window[job] * windows_left for job in PRICES}


def _scheduled_ticks(wakeups: Sequence[datetime], month: datetime, now: datetime) -> float:
    """Return how many ticks the whole month has, at the past week's rate. Each is billed a minute of the plan job."""
    recent = [wakeup for wakeup in wakeups if now - _WEEK <= wakeup <= now]
    if not recent:
        return 0
    window = max(now - recent[0], timedelta(hours=1))
    return len(recent) * ((_next_month(month) - month) / window)


def _bill(projected_minutes: dict[str, float], month: datetime) -> dict[str, Any]:
    rounded = {job: round(amount) for job, amount in projected_minutes.items()}
    dollars = {job: rounded[job] * PRICES[job] for job in rounded}
    return {
        "month": f"{month:%Y-%m}",
        "jobs": [{"job": job, "minutes": rounded[job], "cost": round(dollars[job], 2)} for job in rounded],
        "projected": round(sum(dollars.values()), 2),
        "included": INCLUDED_DOLLARS,
    }


def _next_month(month: datetime) -> datetime:
    return (month + timedelta(days=32)).replace(day=1)


def _totals(runs: Sequence[Run], key: Callable[[Run], str]) -> list[dict[str, Any]]:
    """Return a row for each group of runs, the costliest first."""
    groups = _grouped(runs, key)
    usage = {name: sum((run.usage for run in group), Usage()) for name, group in groups.items()}
    names = sorted(groups, key=lambda name: -usage[name].cost)
    return [{"name": name, "runs": len(groups[name]), **usage[name].model_dump()} for name in names]


def _grouped(runs: Sequence[Run], key: Callable[[Run], _Key]) -> dict[_Key, list[Run]]:
    groups = defaultdict(list)
    for run in runs:
        groups[key(run)].append(run)
    return groups
