"""Gathering what a digest tells of, from the ledger and the open pull requests. Nothing forgotten is among it."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from quietdesk.context import Context
from quietdesk.deliver.digest import proposed_memory, timing
from quietdesk.deliver.pull_requests import branch_contents
from quietdesk.ledger import history, memories, questions
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.ledger.digest_state import ShownWork
from quietdesk.ledger.state import Question, Review
from quietdesk.model.action import Action
from quietdesk.model.limits import EXPIRY
from quietdesk.model.memory import MemoryItem
from quietdesk.model.record import Record
from quietdesk.model.run import Run
from quietdesk.services.forge import PullRequest

_ROOM_FOR_MEMORY = 8_000
"""In characters. A pull request whose facts do not fit is left to be read by itself."""


@dataclass(frozen=True)
class OpenWork:
    """A role's Work pull request."""

    pull: PullRequest
    last_run: str
    memory_items: list[MemoryItem]
    is_whole: bool
    """Whether `memory_items` is all that merging would change, besides results and highlights."""

    @property
    def as_shown(self) -> ShownWork:
        return ShownWork(
            pull=self.pull.number,
            last_run=self.last_run,
            head=self.pull.head if self.is_whole else "",
            items=[item.number for item in self.memory_items],
        )


@dataclass
class RoleDay:
    held_runs: list[Run] = field(default_factory=list)
    """Those whose results the owner has not been sent."""
    sent_runs: list[Run] = field(default_factory=list)
    done_alone: list[Action] = field(default_factory=list)
    """What the held runs did, for which no receipt was sent."""
    work: OpenWork | None = None


@dataclass(frozen=True)
class ExpiringDecision:
    pull: PullRequest
    expires: datetime


@dataclass(frozen=True)
class Contents:
    roles: dict[str, RoleDay]
    fact_questions: list[Question]
    """The runner's questions that this digest is the first to ask."""
    open_questions: list[Question]
    expiring: list[ExpiringDecision]

    @property
    def work(self) -> list[OpenWork]:
        return [day.work for day in self.roles.values() if day.work]


class _ArchivedAction(Record, extra="ignore"):
    run: str
    pull: int | None = None
    status: str
    tool: str


def gather(ctx: Context) -> Contents:
    transaction = ctx.ledger.read()
    state, now = transaction.state, ctx.clock()
    forgotten = memories.forgotten(transaction)
    pulls = {pull.number: pull for pull in ctx.forge.waiting()}

    roles = _runs_by_role(transaction, now)
    room = _ROOM_FOR_MEMORY
    for review in state.reviews:
        if review.kind == "work" and review.number in pulls:
            work = _open_work(ctx, review, pulls[review.number], room)
            room -= _length(work.memory_items)
            roles.setdefault(review.role, RoleDay()).work = work

    expiring = []
    for review in timing.about_to_expire(state, now):
        if review.number in pulls:
            pull = pulls[review.number]
            title = memories.scrub_dated(pull.title, forgotten, review.opened)
            expiring.append(ExpiringDecision(replace(pull, title=title), review.opened + EXPIRY))

    unanswered = [memories.scrubbed_question(question, forgotten) for question in questions.unanswered(state)]
    return Contents(
        roles=roles,
        fact_questions=[question for question in unanswered if question.number in state.digests.held_questions],
        open_questions=[question for question in unanswered if not question.about_facts],
        expiring=expiring,
    )


def _runs_by_role(transaction: LedgerTransaction, now: datetime) -> dict[str, RoleDay]:
    """Return the held runs, and the other results of the last day that no digest has told of, apart from chat."""
    digests = transaction.state.digests
    roles: dict[str, RoleDay] = {}
    held = history.runs(transaction, digests.held_runs)
    done_alone = _done_alone(transaction, digests.held_runs)
    for run in held:
        day = roles.setdefault(run.task.role, RoleDay())
        day.held_runs.append(run)
        day.done_alone += [Action(tool=action.tool, arguments={}) for action in done_alone if action.run == run.id]

    start = max([now - timedelta(days=1), *(digest.at for digest in digests.recent)])
    for run in history.since(transaction, start):
        if run.outcome == "done" and run.id not in digests.held_runs and not run.task.traits.is_conversation:
            roles.setdefault(run.task.role, RoleDay()).sent_runs.append(run)
    return roles


def _done_alone(transaction: LedgerTransaction, runs: list[str]) -> list[_ArchivedAction]:
    """Return the actions that were done with no Decision, on the days of these runs."""
    days = {history.day_file("actions", run) for run in runs}
    archived = map(_ArchivedAction.model_validate_json, transaction.lines(*sorted(days)))
    return [action for action in archived if action.status == "done" and action.pull is None]


def _open_work(ctx: Context, review: Review, pull: PullRequest, room: int) -> OpenWork:
    last_run = review.pushed[-1].commit.run
    memory_items = proposed_memory.items(ctx.ledger.read(), review.pushed)
    is_edited = bool(branch_contents.unexpected_edits(ctx, review, ctx.branches.fetch(pull.head)))
    if memory_items is None or is_edited or _length(memory_items) > room:
        return OpenWork(pull, last_run, [], is_whole=False)
    return OpenWork(pull, last_run, memory_items, is_whole=True)


def _length(memory_items: list[MemoryItem]) -> int:
    return sum(len(str(item)) for item in memory_items)
