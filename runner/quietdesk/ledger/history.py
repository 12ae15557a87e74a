"""Runs, in one JSON Lines file for each day (UTC), and what each outcome means for the state."""

import hashlib
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from quietdesk.base import schedule
from quietdesk.base.text import clip, one_line
from quietdesk.ledger import budget, conversations, memories, outbox, seen_items
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.ledger.state import Claim, LatestRun, State
from quietdesk.model.run import Run
from quietdesk.model.task import Task

RETRY_GAPS = (timedelta(minutes=10), timedelta(hours=1))
RESULTS_KEPT = 3
_ITEMS_TEXT: dict[str, Any] = {"task": {"items": {"__all__": {"__all__": {"text"}}}, "covers": True, "pages": True}}
_VERBS = {"failed": "failed", "blocked": "was blocked", "missed": "was missed", "over-budget": "was cut short"}


def day_file(folder: str, run: str) -> str:
    return f"{folder}/{run[:4]}/{run[4:6]}/{run[6:8]}.jsonl"


def runs(transaction: LedgerTransaction, ids: Sequence[str]) -> list[Run]:
    """Less what the owner has had forgotten."""
    found, gone = (
        {run.id: run for run in read(transaction, {day_file("runs", run) for run in ids})},
        memories.forgotten(transaction),
    )
    return [memories.scrubbed(found[run], gone) for run in ids if run in found]


def since(transaction: LedgerTransaction, start: datetime) -> list[Run]:
    first, gone = day_file("runs", f"{start.astimezone(UTC):%Y%m%d}"), memories.forgotten(transaction)
    found = read(transaction, [path for path in transaction.paths("runs/") if path >= first])
    return [memories.scrubbed(run, gone) for run in found if run.at >= start]


def read(transaction: LedgerTransaction, days: Iterable[str]) -> list[Run]:
    return list(map(Run.model_validate_json, transaction.lines(*days)))


def record(transaction: LedgerTransaction, run: Run, now: datetime) -> Run:
    """Enter a run that has ended: its history, its retry or its reply, its trouble or its recovery."""
    state, task = transaction.state, run.task
    transaction.append(day_file("runs", run.id), run.model_dump_json(exclude_defaults=True, exclude=_ITEMS_TEXT))
    before = state.latest.get(task.key, LatestRun(at=run.at, outcome="done"))
    good, began = run.outcome in ("done", "quiet"), run.outcome != "over-budget" or bool(run.usage.cost)
    if run.outcome != "done":
        for line in [f"{run.outcome}: {one_line(run.reason)}", *run.remarks]:
            state.add_highlight(task.role, run.at, f"**{task.name}** {line}")
    results = [*before.results, run.id][-RESULTS_KEPT:] if run.outcome == "done" else list(before.results)
    failures = 0 if good else before.failures + began
    state.latest[task.key] = LatestRun(at=run.at, outcome=run.outcome, results=results, failures=failures)
    if began and not good:
        seen_items.stumble(transaction, task)
    if task.traits.is_conversation and good:
        conversations.keep(state, run)
    # For runs that never began, the budget's notice speaks.
    if began and not task.traits.is_conversation:
        _tell(state, run)
    if good and not task.is_message:
        state.queue = [each for each in state.queue if not (each.failures and each.key == task.key)]
    # A trial read the working tree, which a later tick cannot. News that was not dealt with is simply still news.
    again = run.outcome == "failed" and task.traits.is_retried and task.failures < len(RETRY_GAPS)
    if task.address and began:
        _tell_in_chat(transaction, run, now, again=again)
    if again:
        later = {
            "failures": task.failures + 1,
            "not_before": now + RETRY_GAPS[task.failures],
            "items": {},
            "covers": [],
        }
        conversations.enqueue(state, task.model_copy(update=later))
    elif task.is_message and not began:
        conversations.enqueue(state, task)
    elif task.kind == "handoff" or (task.kind == "escalation" and task.sender != task.role and run.outcome == "done"):
        queue_reply(state, run, now)
    return run


def queue_reply(state: State, run: Run, now: datetime) -> None:
    """Wake the role that sent a hand-off or an escalation, with what came of it."""
    task = run.task
    answer = run.answer if run.outcome == "done" else f"(The run ended as {run.outcome}. {run.reason})"
    sent = "You handed over" if task.kind == "handoff" else "The owner has yet to answer, so this was escalated"
    reply = Task(
        kind="reply",
        name="reply",
        role=task.sender,
        sender=task.role,
        depth=task.depth + 1,
        due=now,
        text=f"{sent}: {clip(task.text, 1_000)}\n\nThe reply:\n{clip(answer, 8_000)}",
        ceiling=task.ceiling,
        tools=task.senders_tools,
    )
    state.queue.append(reply)


def _tell(state: State, run: Run) -> None:
    """A job recovers with its next good run. A message has only its own retries, so each is a case of its own."""
    task, key = run.task, f"run:{run.task.key}"
    if task.is_message:
        key = f"message:{task.key}/{hashlib.sha256(task.text.encode()).hexdigest()[:12]}"
    subject = f'Your message "{one_line(task.text, 60)}"' if task.kind == "note" else task.label
    if run.outcome in _VERBS:
        state.add_trouble(key, f"{subject} {_VERBS[run.outcome]}. {run.reason}", run.at, one_off=task.is_message)
    else:
        state.troubles.pop(key, None)


def _tell_in_chat(transaction: LedgerTransaction, run: Run, now: datetime, *, again: bool) -> None:
    """Whoever asked in chat gets a reply there, whatever happened. A job's failure is a trouble as ever."""
    task = run.task
    if run.outcome == "quiet":
        outbox.reply(transaction, task.address, f"**{task.label}**: {run.reason}", now)
    elif task.kind == "request" and run.outcome != "done" and not task.failures:
        # A trouble that the owner has heard of already is not announced again.
        known, trouble = transaction.state.reported.get(key := f"run:{task.key}"), transaction.state.troubles[key]
        if known and known.gist == trouble.gist:
            outbox.reply(transaction, task.address, trouble.message, now)
    elif task.traits.is_conversation and run.outcome != "done" and not (again and task.failures):
        ending = "I will try again by myself." if again else "Send it again when you want me to try once more."
        words = f'I could not answer "{one_line(task.text, 60)}". {one_line(run.reason, 1000)}'
        outbox.reply(transaction, task.address, f"{words}\n\n{ending}", now)


def lost(state: State, run: str, claim: Claim, reason: str = "") -> Run:
    """Nobody knows what it used, so it forfeits all that it reserved."""
    budget.charge(state, run, claim.task.role, claim.at, claim.dollars or 0, forfeited=True)
    reason = reason or (
        f"The run that began at {schedule.iso(claim.at)} never reported back. "
        "Its machine was stopped, or its work job failed: see that job's log."
    )
    return Run(id=run, task=claim.task, at=claim.at, outcome="failed", reason=reason)
