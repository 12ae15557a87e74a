"""Finding past runs, and telling the whole of one."""

import json
from collections.abc import Iterator
from typing import Any

from quietdesk.base import schedule
from quietdesk.base.errors import DeskError
from quietdesk.base.text import code, one_line, proper_name
from quietdesk.ledger import action_batches, history, memories
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.model import remarks
from quietdesk.model.action import Action
from quietdesk.model.run import Run


def latest(transaction: LedgerTransaction, name: str = "") -> Iterator[Run]:
    """Yield runs, newest first: all, or those of a role, of a job, or with an id that has `name` at either end."""
    day_files = transaction.paths("runs/")
    forgotten = memories.forgotten(transaction)
    days_at_once = 2  # Most callers want only the latest few, so older days are read in ever larger steps.
    while day_files:
        oldest_first = sorted(history.read(transaction, day_files[-days_at_once:]), key=lambda run: run.at)
        for run in reversed(oldest_first):
            if _matches(run, name):
                yield memories.scrubbed_run(run, forgotten)
        day_files = day_files[:-days_at_once]
        days_at_once *= 8


def _matches(run: Run, name: str) -> bool:
    if name in ("", run.task.role, run.task.label):
        return True
    return len(name) > 3 and (run.id.startswith(name) or run.id.endswith(name))


def log_row(run: Run) -> dict[str, Any]:
    """Return a run as a row of `quietdesk log`."""
    return {
        "id": run.id,
        "at": schedule.iso(run.at),
        "role": run.task.role,
        "task": run.task.name,
        "outcome": run.outcome,
        "summary": one_line(run.reason or run.answer, 200),
        **run.usage.model_dump(),
    }


def why(transaction: LedgerTransaction, name: str) -> dict[str, Any]:
    """Return the whole story of the latest run that `name` matches, for `quietdesk why`."""
    run = next(latest(transaction, name.lower()), None)
    if run is None:
        raise DeskError(
            f"No run has the id, the job or the role {code(one_line(name, 80))}.", "`quietdesk log` lists them."
        )
    news = [f"{sensor}: {item.title or item.id}" for sensor, items in run.task.items.items() for item in items]
    return log_row(run) | {
        "woke": _cause(run),
        "news": news,
        "read": run.trace,
        "asked": run.asked,
        "denied": [remark for remark in run.remarks if remarks.is_denial(remark)],
        "remarks": [remark for remark in run.remarks if not remarks.is_denial(remark)],
        "actions": [
            {"action": str(action), "status": status, "remark": remark}
            for action, status, remark in _action_outcomes(transaction, run)
        ],
        "reason": run.reason,
        "answer": run.answer,
        "seconds": run.seconds,
    }


def _cause(run: Run) -> str:
    task = run.task
    channel = proper_name(task.address.channel) if task.address else "chat"
    cause = task.traits.cause.format(
        text=one_line(task.text, 300), sender=task.sender, channel=channel, due=schedule.iso(task.due)
    )
    if run.lateness:
        cause += f" ({schedule.format_duration(run.lateness)} late)"
    if task.failures:
        cause += f" (retry {task.failures})"
    return cause


def _action_outcomes(transaction: LedgerTransaction, run: Run) -> Iterator[tuple[Action, str, str]]:
    """Yield each action of a run with its status and remark: first the archived ones, then those still under way."""
    for line in transaction.lines(history.day_file("actions", run.id)):
        archived = json.loads(line)
        if archived["run"] == run.id:
            action = Action(tool=archived["tool"], arguments=archived["arguments"])
            yield action, archived["status"], archived["remark"]
    for batch in transaction.state.action_batches:
        if batch.run != run.id:
            continue
        for action, step in zip(action_batches.actions(transaction, batch), batch.steps, strict=True):
            status = "waiting for your merge" if batch.stage == "waiting" else step.status
            yield action, status, step.remark
