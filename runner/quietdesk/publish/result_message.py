"""A finished run as a chat message."""

from collections.abc import Sequence

from quietdesk.base import schedule
from quietdesk.base.markdown.escaping import closed
from quietdesk.base.text import abridged, clip, one_line
from quietdesk.context import Context
from quietdesk.desk.load import Desk
from quietdesk.ledger import outbox, stored_attachments
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.model import remarks
from quietdesk.model.chat import MessageSubject
from quietdesk.model.run import Run
from quietdesk.model.task import ASSISTANT
from quietdesk.publish import result

_LONGEST_RESULT = 12_000


def leave(
    ctx: Context, desk: Desk, transaction: LedgerTransaction, run: Run, receipt: Sequence[str], speech: bytes
) -> None:
    task, now, answer = run.task, ctx.clock(), run.answer.strip()
    if task.kind == "handoff":  # The colleague who asked will pass on what matters.
        return
    if not task.traits.is_conversation and len(answer) > _LONGEST_RESULT:
        answer = f"{closed(clip(answer, _LONGEST_RESULT))}\n\nThe rest is in the pull request."
    name = task.role if task.is_message else task.label
    late = f", {schedule.spoken(run.lateness)} late" if run.lateness and task.traits.is_scheduled else ""
    heading = "" if task.traits.is_conversation and name == ASSISTANT else f"**{name}**{late}"
    # A question has a message of its own.
    lines = [each for each in [*result.warnings(run), *run.remarks, *receipt] if not remarks.is_question_asked(each)]
    footer = outbox.vouched(one_line(line, 500) for line in abridged(lines, 20))
    text = "\n\n".join(filter(None, [heading, closed(outbox.unmarked(answer)), footer]))
    home = desk.home(task.role, desk.job_of(task))
    outgoing = outbox.tell(transaction, task.address, home, text, now, MessageSubject(role=task.role, run=run.id))
    if outgoing and speech and any(each.recordings for each in task.said):
        outgoing.speech = stored_attachments.store(ctx.attachment_store, run.id, speech, now)
        transaction.state.chat.stored_attachments[outgoing.speech] = now
