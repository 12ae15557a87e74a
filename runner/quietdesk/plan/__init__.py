"""The first stage: work out what is due, and claim it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

from quietdesk import inbox
from quietdesk.deliver import deliver, pending, rebuilding, reviews
from quietdesk.desk.load import Desk
from quietdesk.ledger import history, questions
from quietdesk.ledger.branch import Page
from quietdesk.ledger.lease_files import LeaseFile
from quietdesk.ledger.state import State
from quietdesk.memory import forgetting
from quietdesk.model.errors import DeskError
from quietdesk.model.report import Report
from quietdesk.model.run import Run
from quietdesk.model.task import Task, Ticket
from quietdesk.office import Office
from quietdesk.plan import answers, claims, escalation, excuses, fact_checks, file_errors, news, reasons, slots
from quietdesk.plan.keys import lacking
from quietdesk.plan.routing import Router

Lane = Literal["all", "chat", "jobs"]
"""Under `serve`, chat and jobs each have a loop of their own, and neither reads the channels."""


def plan(
    office: Office,
    report: Report,
    asked: Sequence[Task] = (),
    lane: Lane = "all",
    *,
    sharded: bool = False,
    lease_file: LeaseFile | None = None,
) -> list[Ticket]:
    """Bring the ledger up to now, add the tasks that the owner `asked` for, and claim what can run.

    A process that does the work itself gives a `lease_file`, so that its claims end when it does.
    """
    base, desk = office.committed()
    rebuilding.mark_outdated(office, base)
    if lane != "chat":
        answers.take_in(office, report)
    if lane == "all":
        inbox.collect(office, desk, report)
    if office.ledger.page().state.chat.orders:  # One may merge a job, or ask for one.
        deliver(office, report)
        base, desk = office.committed()
    now = office.clock()
    paths = None if lane == "chat" else escalation.paths(desk, office.ledger.page().state)

    def due(state: State) -> list[Task]:
        return [
            each for each in claims.due(state, desk, now) if lane in ("all", "chat" if each.kind == "chat" else "jobs")
        ]

    def advance(page: Page) -> list[Run]:
        page.state.queue += [task.model_copy() for task in asked]
        file_errors.record(page.state, desk.errors, office.versions(base), now)
        page.state.told_public = False  # A plan is saved only once the repository has been found private.
        escalation.climb(page.state, desk, paths, now)
        ended = [history.record(page, run, run.at) for run in claims.expire(page.state, now)]
        return ended + [history.record(page, run, now) for run in slots.advance(page.state, desk, now)]

    def decide(page: Page) -> tuple[list[Run], list[Ticket], dict[str, str]]:
        state, ended, why = page.state, advance(page), dict[str, str]()
        news.note_failures(state, desk, look, now)
        tasks = due(state) if lane == "chat" else news.gate(page, desk, look, due(state), now, why)
        tasks, keyless = claims.able(desk, tasks, partial(lacking, office.env, desk.settings))
        if lane != "chat":
            state.complain_of_only("key:", keyless, now)
        workers = desk.settings.workers if sharded else 1
        refused, tickets = claims.take(state, desk, base, now, tasks, why, brief=lane == "chat", workers=workers)
        if lease_file:
            lease_file.hold(ticket.run for ticket in tickets)
        excuses.make(page, desk, office.env, now)
        for task in state.queue:
            task.items, task.backlog, task.covers = {}, 0, []
        scan = state.fact_scan if lane == "chat" else fact_checks.ask(page, desk, office.versions(base), now)
        if page.changed:  # Never by itself, or an idle tick would make a commit.
            state.fact_scan = scan
            state.troubles = {key: each for key, each in state.troubles.items() if (each.until or now) >= now}
            inbox.mark_time(office, state)
        lines = reasons.explain(state, desk, [state.claims[ticket.run].task for ticket in tickets], why)
        return ended + [history.record(page, run, now) for run in refused], tickets, lines

    # A merge may have approved actions, whose role must not be woken by their effects.
    # Closing a pull request may have undone a forgetting.
    known = office.ledger.page()
    if any(errand.stage == "waiting" for errand in known.state.errands) or forgetting.awaits_verdict(known):
        reviews.catch_up(office, report)
    advance(page := office.ledger.page())
    look = (
        news.Look(Router(desk, office.github))
        if lane == "chat"
        else news.look(office, desk, page.state, due(page.state), now)
    )
    ended, tickets, lines = decide(rehearsal := office.ledger.page())
    if rehearsal.changed or pending(office, rehearsal.state):
        office.refuse_public(desk)
        if tickets:
            reviews.catch_up(office, report)
        ended, tickets, lines = office.ledger.update("Plan", decide)
    office.woken |= {office.ledger.page().state.claims[ticket.run].task.key for ticket in tickets}
    report.runs += ended
    report.why |= {role: line for role, line in lines.items() if role not in report.why or line.startswith("woke")}
    return tickets


def trial(office: Office, report: Report, desk: Desk, task: Task, lease_file: LeaseFile | None = None) -> list[Ticket]:
    """Claim one task of the working tree's `desk`, and nothing else. A budget may refuse it."""
    if why := lacking(office.env, desk.settings, desk.roles[task.role], desk.job_for(task)):
        raise DeskError(why)
    base, committed = office.committed()
    office.refuse_public(committed)
    reviews.catch_up(office, report)
    only = replace(desk, jobs={task.key: desk.job_for(task)})
    look = news.look(office, only, office.ledger.page().state, [task], office.clock(), desk)
    report.warnings += [
        f"The sensor {name} failed. {each}" for (_, name), each in look.readings.items() if not isinstance(each, list)
    ]

    def decide(page: Page) -> tuple[list[Run], list[Ticket]]:
        ended = claims.expire(page.state, office.clock())
        tasks = news.gate(page, only, look, [task], office.clock(), {})
        refused, tickets = claims.take(page.state, desk, base, office.clock(), tasks, {})
        if lease_file:
            lease_file.hold(ticket.run for ticket in tickets)
        if not (refused or tickets):
            raise DeskError("Runs that are under way have reserved the rest of the budget.", "Try again when they end.")
        return [history.record(page, run, office.clock()) for run in ended + refused], tickets

    ended, tickets = office.ledger.update("Plan", decide)
    report.runs += ended
    office.trials |= {ticket.run: desk for ticket in tickets}
    return tickets


def rehearse(office: Office, desk: Desk, task: Task) -> Task:
    """`task` with the news that it would be handed. Nothing is saved."""
    if task.is_message:
        return task
    only, page = replace(desk, jobs={task.key: desk.job_for(task)}), office.ledger.page()
    look = news.look(office, only, page.state, [task], office.clock())
    return next(iter(news.gate(page, only, look, [task], office.clock(), {})), task)


def leave(office: Office, task: Task) -> None:
    """Queue a task for the next tick."""
    office.refuse_public(office.committed()[1])
    office.ledger.update("Take a note", lambda page: page.state.queue.append(task))


def answer(office: Office, number: int, text: str) -> str:
    """Enter the owner's answer to a question, and return the reply."""
    return office.ledger.update(
        "Take an answer", lambda page: questions.take_answer(page, number, text, office.clock())
    )
