"""Starting again, with no wait, the runs of a tick that died or was stopped in this clone of the desk."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from datetime import datetime
from functools import partial

from quietdesk.ledger import budget, history, lease_files, talks
from quietdesk.ledger.branch import Page
from quietdesk.ledger.lease_files import LeaseFile
from quietdesk.ledger.state import Claim, Latest
from quietdesk.model.bundle import Usage
from quietdesk.model.report import Report
from quietdesk.model.run import Run
from quietdesk.office import Office

_REASON = "Quietdesk was stopped while it ran."
_MOST_RESTARTS = 3
"""After so many bad runs in a row, the task itself may be what kills the process."""


@contextmanager
def claiming(office: Office, report: Report) -> Iterator[LeaseFile]:
    """Take back what dead ticks had claimed, and give the file in which this tick names its own claims.

    The block must publish every run that it claims. If it raises, the next tick takes back what is left.
    """
    folder = office.cache / "claims"
    dead = lease_files.abandoned(folder)
    if dead.paths:
        office.refuse_public(office.committed()[1])
        take_back(office, report, dead.spent)
        dead.remove()
    with closing(LeaseFile(folder)) as lease_file:
        yield lease_file
        lease_file.remove()


def take_back(office: Office, report: Report, spent: Mapping[str, float]) -> None:
    """End the runs in `spent`, charge each what it had cost, and queue their tasks again."""
    office.ledger.refresh()
    report.runs += office.ledger.update("Take back claims", partial(_take_back, spent, office.clock()))


def retry_at_once(office: Office, runs: Sequence[Run]) -> None:
    """Drop the wait before these runs are tried again. It is meant for a fault, and they were cut short by a stop."""
    failed = {(run.task.key, run.task.due) for run in runs if run.outcome == "failed"}

    def drop_waits(page: Page) -> None:
        for task in page.state.queue:
            if (task.key, task.due) in failed:
                task.not_before = None

    office.ledger.update("Retry stopped runs at once", drop_waits)


def _take_back(spent: Mapping[str, float], now: datetime, page: Page) -> list[Run]:
    state = page.state
    runs = []
    for run_id, dollars in spent.items():
        cost = round(max(dollars, 0.0), 6)
        if claim := state.claims.pop(run_id, None):
            budget.charge(state, run_id, claim.task.role, claim.at, cost)
            runs.append(_end(page, run_id, claim, cost, now))
        for spend in state.spent:
            if spend.run == run_id and spend.forfeited:  # A tick elsewhere saw the claim expire.
                spend.cost = cost
                spend.forfeited = False
    return runs


def _end(page: Page, run_id: str, claim: Claim, cost: float, now: datetime) -> Run:
    """Record an interrupted run, and queue its task to start again at once with no word to the owner."""
    run = Run(id=run_id, task=claim.task, at=claim.at, outcome="failed", reason=_REASON, usage=Usage(cost=cost))
    latest = page.state.latest.setdefault(claim.task.key, Latest(at=claim.at, outcome="failed"))
    if latest.failures >= _MOST_RESTARTS:
        return history.record(page, run, now)
    latest.outcome = "failed"
    latest.failures += 1
    run.task = claim.task.model_copy(update={"items": {}, "covers": []})
    page.append(history.day_file("runs", run_id), run.model_dump_json(exclude_defaults=True))
    # A trial read the working tree, which a later tick cannot. News that was not dealt with is still news.
    if run.task.kind not in ("trial", "news"):
        talks.enqueue(page.state, run.task)
    return run
