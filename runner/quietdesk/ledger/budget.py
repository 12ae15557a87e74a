"""What the desk has used of its budgets and rates, counting what running claims have reserved."""

import math
from collections.abc import Iterable
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from quietdesk.ledger.state import Spend, State, ToolUse
from quietdesk.rules.boundaries import Budget, Rate, RuleEntry, Rules

_LEAST_KEPT = timedelta(days=2)


def binds(entry: RuleEntry, role: str) -> bool:
    """A coworker's limit counts its own use. The assistant's counts the whole desk's."""
    return not entry.file.startswith("coworkers/") or entry.file.split("/")[1].lower() == role


def since(budget: Budget, now: datetime, zone: ZoneInfo) -> datetime:
    """When the period began. A day, week or month is the owner's calendar's; any other window rolls."""
    if isinstance(budget.per, timedelta):
        return now - budget.per + timedelta(microseconds=1)
    today = now.astimezone(zone).replace(hour=0, minute=0, second=0, microsecond=0, fold=0)
    return today - timedelta(days={"week": today.weekday(), "month": today.day - 1}.get(budget.per, 0))


def left(state: State, budget: Budget, now: datetime, zone: ZoneInfo) -> tuple[float, float]:
    """What is not yet used; and what is neither used nor reserved."""
    start = since(budget, now, zone)
    spent = [each.cost for each in state.spent if each.at >= start and binds(budget.entry, each.role)]
    claims = [claim for claim in state.claims.values() if binds(budget.entry, claim.task.role)]
    if budget.measure == "runs":
        return budget.amount - len(spent), budget.amount - len(spent) - len(claims)
    unspent = budget.amount - sum(spent)
    return round(unspent, 6), round(unspent - sum(claim.dollars or 0 for claim in claims), 6)


def charge(state: State, run: str, role: str, at: datetime, cost: float, *, forfeited: bool = False) -> None:
    """Enter a run's cost. The true figure of a run that was given up for lost replaces what it forfeited."""
    state.spent = [each for each in state.spent if not (each.run == run and each.forfeited)]
    state.spent.append(Spend(run=run, role=role, at=at, cost=cost, forfeited=forfeited))


def rate_key(rate: Rate) -> str:
    return f"{rate.entry.file}: {rate.entry.text}"


def count(uses: Iterable[ToolUse], rate: Rate, now: datetime) -> int:
    return sum(
        use.count
        for use in uses
        if rate.matches(use.tool) and use.at > now - rate.window and binds(rate.entry, use.role)
    )


def forget_old(state: State, rules: Rules, now: datetime, zone: ZoneInfo) -> None:
    oldest = min([now - _LEAST_KEPT, *(since(each, now, zone) for each in rules.budgets)])
    state.spent = [each for each in state.spent if each.at >= oldest]
    state.asked, state.performed = (
        [
            use
            for use in uses
            if use.at > now - timedelta(days=1) or any(count([use], rate, now) for rate in rules.rates)
        ]
        for uses in (state.asked, state.performed)
    )


def cap_per_run(rules: Rules) -> float:
    return min(
        (each.amount for each in rules.budgets if each.per == "run" and each.measure == "dollars"), default=math.inf
    )


def reached(budget: Budget) -> str:
    entry = budget.entry
    return f'The limit "{entry.text}" ({entry.file}:{entry.line}) is reached.'


def announce(state: State, rules: Rules, now: datetime, zone: ZoneInfo) -> None:
    """One notice for each limit, however many runs it stops."""
    used_up = [each for each in rules.budgets if each.per != "run" and left(state, each, now, zone)[0] <= 0]
    advice = "No run that it covers starts until it renews, or you raise it."
    notices = {f"{each.entry.file}: {each.entry.text}": f"{reached(each)} {advice}" for each in used_up}
    state.set_troubles("budget:", notices, now)
