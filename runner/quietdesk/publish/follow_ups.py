"""Entering what a run wants to follow through on: thoughts, questions, reminders, hand-offs, delays and its pace."""

from datetime import datetime, timedelta

from quietdesk.base import schedule
from quietdesk.base.text import one_line
from quietdesk.desk.load import Desk
from quietdesk.ledger import outbox, questions, seen_items
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.ledger.state import PACES, Claim, PaceChoice, TimedLine
from quietdesk.model import remarks
from quietdesk.model.action import strictest
from quietdesk.model.chat import MessageSubject
from quietdesk.model.run import Run
from quietdesk.model.run_requests import RunRequests
from quietdesk.model.task import Task

_THOUGHTS_KEPT = 12
_PACE_LASTS = timedelta(days=1)


def enter(
    transaction: LedgerTransaction, desk: Desk, claim: Claim, run: Run, requests: RunRequests, now: datetime
) -> list[str]:
    """For a run that ended well. Returns lines for its receipt."""
    state, task, lines = transaction.state, run.task, []
    mode = strictest(claim.mode, desk.roles[task.role].mode(desk.job_of(task)))
    seen_items.mark(transaction, task, requests.put_off, now, rehearsing=mode in ("off", "dry-run"))
    if thoughts := [TimedLine(at=run.at, text=text) for text in requests.thoughts]:
        state.thoughts[task.role] = [*state.thoughts.get(task.role, []), *thoughts][-_THOUGHTS_KEPT:]
    for thought in thoughts:
        state.add_highlight(task.role, run.at, f"**{task.name}** thought: {one_line(thought.text)}")
    for text in requests.questions:
        if question := questions.ask(state, task, text, now):
            lines.append(remarks.question_asked(question.number, text))
    for reminder in requests.reminders:
        when, words = schedule.local(reminder.at, desk.settings.timezone), one_line(reminder.text, 100)
        if why := outbox.objection_to_reminder(state, task, reminder.at):
            lines.append(f"No reminder was set for {when}. {why}")
        else:
            to = task.address or desk.home(task.role)
            outgoing = outbox.reply(transaction, to, reminder.text, reminder.at, MessageSubject(role=task.role))
            outgoing.reminder, outgoing.invited = words, task.is_owners
            lines.append(f"Reminder {outgoing.number} is set for {when}: {words}")
    for handoff in requests.handoffs:
        if why := desk.objection_to_handoff(task, handoff.to):
            lines.append(f"Not handed over. {why}")
        else:
            passed: dict[str, object] = {
                "text": handoff.text,
                "sender": task.role,
                "depth": task.depth + 1,
                "ceiling": mode,
            }
            passed |= {"senders_tools": task.tools}
            state.queue.append(
                Task.model_validate({"kind": "handoff", "role": handoff.to, "name": "handoff", "due": now, **passed})
            )
            lines.append(f"Handed to {handoff.to}: {one_line(handoff.text, 160)}")
    if requests.pace:
        level = PACES.index(state.pace(task.role, now)) + (1 if requests.pace == "faster" else -1)
        state.paces[task.role] = PaceChoice(level=max(0, min(level, len(PACES) - 1)), until=now + _PACE_LASTS)
        if requests.pace == "normal":
            del state.paces[task.role]
        lines.append(f"Set its pace to {state.pace(task.role, now).name}.")
    return lines
