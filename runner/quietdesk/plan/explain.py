"""One line for each role on why it did or did not wake."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from quietdesk.base.text import count
from quietdesk.desk.load import Desk
from quietdesk.ledger import outbox
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.ledger.state import State
from quietdesk.model.task import Task
from quietdesk.plan.allowance import Allowance
from quietdesk.plan.model_keys import lacking


def why_each_role_woke(state: State, desk: Desk, woken: Sequence[Task], held_back: Mapping[str, str]) -> dict[str, str]:
    """`held_back` has a reason for each job, or message, that could have run and did not."""
    lines = {}
    for name, role in desk.roles.items():
        reasons = [
            reason if "/news" in key else f"{key.removeprefix(f'{name}/')}: {reason}"
            for key, reason in held_back.items()
            if (key.partition("/")[0] if "/" in key else "assistant") == name
        ]
        if tasks := [_occasion(task) for task in woken if task.role == name]:
            lines[name] = f"woke for {', '.join(tasks)}"
        elif role.is_off:
            lines[name] = "is off"
        elif role.broken:
            lines[name] = "did not wake: a file that it needs is broken"
        elif state.chat.paused:
            lines[name] = "did not wake: the desk is paused"
        elif not reasons and any(task.role == name for task in state.queue):
            lines[name] = "did not wake: its tasks wait for a retry, a key or its working hours"
        else:
            lines[name] = f"did not wake: {'; '.join(reasons) or 'nothing is due'}"
    return lines


def _occasion(task: Task) -> str:
    items = count(sum(map(len, task.items.values())), "item") + (
        f", with {task.backlog} more waiting" if task.backlog else ""
    )
    if task.covers:
        items += ", by the map"
    return f"{task.name} ({items})" if task.items else task.name


def reply_to_waiting_messages(
    transaction: LedgerTransaction, desk: Desk, env: Mapping[str, str], now: datetime
) -> None:
    for task in (each for each in transaction.state.queue if each.traits.is_conversation and not each.excused):
        role = desk.roles[task.role]
        if role.broken:
            own = [each for each in desk.errors if each.file.startswith(f"{role.folder}/")]
            why: str | None = str((own or desk.errors)[0])
        elif role.is_off:
            why = f"{role.name} is switched off."
        else:
            allowance = Allowance(transaction.state, role.rules, now, desk.settings.timezone)
            why = lacking(env, desk.settings, role, desk.job_for(task)) or allowance.exhausted()
            if not (why or allowance.runs(1)) and any(
                not each.task.traits.is_conversation for each in transaction.state.claims.values()
            ):
                why = "A job that is running has reserved the rest of the budget. A `Max spend per run` limits that."
        if why:
            task.excused = True
            outbox.reply(transaction, task.address, f"I have your message, and will answer when I can. {why}", now)
