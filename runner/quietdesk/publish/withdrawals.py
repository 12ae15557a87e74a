"""Withdrawing the Decisions that a run took back."""

from quietdesk.ledger import replacements
from quietdesk.ledger.state import State
from quietdesk.model.bundle import Bundle
from quietdesk.model.run import Run


def record(state: State, run: Run, bundle: Bundle) -> list[str]:
    """Withdraw each Decision that the run named and may withdraw, and return lines for its receipt."""
    own = {review.number: review for review in replacements.withdrawable(state, run.task)}
    lines = []
    for number in dict.fromkeys(bundle.requests.withdrawn):
        review = own.get(number)
        if review is None:
            lines.append(f"Pull request {number} was not withdrawn: it is not an open Decision of {run.task.role}.")
        elif not (bundle.head and review.branch == run.task.revises):  # A revision replaces it in place.
            replacements.mark(state, review, run.id)
            # A file that the run edited further is proposed whole, since the edit that it built on is gone.
            paths = review.pushed[-1].commit.paths
            bundle.started_from = [change for change in bundle.started_from if change.path not in paths]
            lines.append(f"Withdrew pull request {number}.")
    return lines
