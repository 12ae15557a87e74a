"""What the budgets leave for one role's claims to reserve.

A run's cost is unknown until it ends. So a role's claims in one tick pool their money: where it covers the cap of
every run they go side by side, and otherwise one after another until it is gone.
"""

import math
from datetime import datetime
from zoneinfo import ZoneInfo

from quietdesk.ledger import budget
from quietdesk.ledger.state import State
from quietdesk.rules.boundaries import Rules


class Allowance:
    def __init__(self, state: State, rules: Rules, now: datetime, zone: ZoneInfo) -> None:
        self._cap = budget.cap_per_run(rules)
        self._left = {each: budget.left(state, each, now, zone) for each in rules.budgets if each.per != "run"}
        self._calls = {
            budget.rate_key(rate): rate.amount
            - budget.count(state.asked, rate, now)
            - sum(claim.calls.get(budget.rate_key(rate), 0) for claim in state.claims.values())
            for rate in rules.rates
        }

    def exhausted(self) -> str | None:
        return next((budget.reached(each) for each, (unused, _) in self._left.items() if unused <= 0), None)

    def runs(self, most: int) -> int:
        """How many may be claimed. What another tick has reserved may yet come back, so the rest wait."""
        return max(0, int(min(most, self._free("runs")))) if self._free("dollars") > 0 else 0

    def covers(self, runs: int) -> bool:
        return self._free("dollars") >= self._cap * runs

    def shares(self, runs: int) -> list[tuple[float | None, dict[str, int]]]:
        """For each of `runs` claims, its dollars and its calls under each rate."""
        dollars = min(self._cap, self._free("dollars") / max(runs, 1))
        return [
            (
                None if math.isinf(dollars) else dollars,
                {key: len(range(index, calls, runs)) for key, calls in self._calls.items()},
            )
            for index in range(runs)
        ]

    def _free(self, measure: str) -> float:
        return min((free for each, (_, free) in self._left.items() if each.measure == measure), default=math.inf)
