"""Finding past runs, and telling the whole of one."""

import json
from collections.abc import Iterator
from typing import Any

from quietdesk.base import schedule
from quietdesk.base.errors import DeskError
from quietdesk.base.text import code, one_line
from quietdesk.ledger import action_batches, history, memories
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.model import remarks
from quietdesk.model.action import Action
from quietdesk.model.run import Run


def latest(transaction: LedgerTransaction, name: str = "") -> Iterator[Run]:
    """Newest first: all, or those of a role, of a job, or with an id that has `name` at either end."""
    days, gone, size = transaction.paths("runs/")[::-1], memories.forgotten(transaction), 2
    while days:
        batch, days, size = days[:size], days[size:], size * 8
        for run in sorted(history.read(transaction, batch[::-1]), key=lambda run: run.at)[::-1]:
            by_id = len(name) > 3 and (run.id.startswith(name) or run.id.endswith(name))
            if by_id or name in ("", run.task.role, run.task.label):
                yield memories.scrubbed(run, gone)


def brief(run: Run) -> dict[str, Any]:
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
    if not (run := next(latest(transaction, name.lower()), None)):
        raise DeskError(
            f"No run has the id, the job or the role {code(one_line(name, 80))}.", "`quietdesk log` lists them."
        )
    news = [f"{sensor}: {item.title or item.id}" for sensor, items in run.task.items.items() for item in items]
    return brief(run) | {
        "woke": _cause(run),
        "news": news,
        "read": run.trace,
        "asked": run.asked,
        "denied": [remark for remark in run.remarks if remarks.is_denial(remark)],
        "remarks": [remark for remark in run.remarks if not remarks.is_denial(remark)],
        "actions": [
            {"action": str(action), "status": status, "remark": remark}
            for action, status, remark in _fates(transaction, run)
        ],
        "reason": run.reason,
        "answer": run.answer,
        "seconds": run.seconds,
    }


def _cause(run: Run) -> str:
    task, said = run.task, one_line(run.task.text, 300)
    channel = task.address.channel.title() if task.address else "chat"
    cause = task.traits.cause.format(text=said, sender=task.sender, channel=channel, due=schedule.iso(task.due))
    late = f" ({schedule.spoken(run.lateness)} late)" if run.lateness else ""
    return cause + late + (f" (retry {task.failures})" if task.failures else "")


def _fates(transaction: LedgerTransaction, run: Run) -> Iterator[tuple[Action, str, str]]:
    day = history.day_file("actions", run.id)
    for line in map(json.loads, transaction.lines(day)):
        if line["run"] == run.id:
            yield Action(tool=line["tool"], arguments=line["arguments"]), line["status"], line["remark"]
    for batch in (each for each in transaction.state.action_batches if each.run == run.id):
        for action, step in zip(action_batches.actions(transaction, batch), batch.steps, strict=True):
            yield action, "waiting for your merge" if batch.stage == "waiting" else step.status, step.remark
