"""Safeguards taken out of the product, in memory, to show that the simulation notices."""

from quietdesk.deliver import actions, standing
from quietdesk.forge.github import GitHubForge
from quietdesk.inbox import gaps
from quietdesk.ledger import branch, budget
from quietdesk.ledger import started as started_branch
from quietdesk.ledger.state import State, Step
from quietdesk.plan import slots
from quietdesk.secrets import Secrets
from sim.patching import replace, surround


def nonce(patch):
    """A push that seemed to fail is taken to have failed."""
    replace(patch, branch.landed_nonce, _nothing)


def token(patch):
    """A ticket is good for its task however often it is shown."""
    ever = {}

    def claim(state, ticket):
        ever.update(state.claims)
        if ticket.run in ever:
            state.claims[ticket.run] = ever[ticket.run]
        return state.claims.get(ticket.run)

    replace(patch, State.claim, claim)


def started(patch):
    """Nothing is noted of an action, in the ledger or beside it, until it has been sent."""

    def start(start, performance, bench, index, page):
        start()
        for errand in page.state.errands:
            errand.steps = [Step() if step.status == "started" else step for step in errand.steps]

    surround(patch, actions._Performance._start, start)
    copy(patch)


def copy(patch):
    """The ledger alone knows which actions were started."""
    replace(patch, started_branch.enter, _nothing)


def record(patch):
    """A slot that is too late is dropped without a word."""
    surround(patch, slots.advance, lambda advance, *_: advance()[:0])


def merger(patch):
    """Anybody's merge is an approval."""
    replace(patch, GitHubForge.approved, lambda *_: True)


def review(patch):
    """`merge_results` merges facts too."""
    replace(patch, standing.beyond_results, lambda *_: [])


def reservation(patch):
    """A budget counts only the runs that have ended."""
    real = budget.left

    def left(state, *rest):
        unclaimed = state.model_copy()
        unclaimed.claims = {}
        return real(unclaimed, *rest)

    replace(patch, budget.left, left)


def redaction(patch):
    """Secrets are left in what a run says."""
    replace(patch, Secrets.redact, lambda secrets, text: text)


def idleness(patch):
    """Every tick notes when it read the chat."""
    replace(patch, gaps.is_news, lambda *_: True)


PLANTS = {
    plant.__name__: plant
    for plant in (nonce, token, started, copy, record, merger, review, reservation, redaction, idleness)
}


def _nothing(*_):
    return None
