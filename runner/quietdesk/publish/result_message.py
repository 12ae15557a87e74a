"""A finished run as a chat message."""

from collections.abc import Sequence

from quietdesk.base import schedule
from quietdesk.base.markdown.escaping import with_fence_closed
from quietdesk.base.text import abridged, clip, one_line
from quietdesk.context import Context
from quietdesk.desk.load import Desk
from quietdesk.ledger import outbox, stored_attachments
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.model import remarks, wording
from quietdesk.model.chat import MessageSubject
from quietdesk.model.memory import MemoryItem
from quietdesk.model.run import Run
from quietdesk.model.task import ASSISTANT
from quietdesk.publish import result

_LONGEST_RESULT = 12_000
_WHERE_THE_REST_IS = "The rest is in the pull request, which /reviews lists."


def queue(
    ctx: Context, desk: Desk, transaction: LedgerTransaction, run: Run, receipt: Sequence[str], speech: bytes
) -> None:
    """Put a run's answer and receipt in the outbox, with `speech` as a voice note if the owner spoke."""
    task = run.task
    if task.kind == "handoff":  # The colleague who asked will pass on what matters.
        return
    now = ctx.clock()
    text = "\n\n".join(filter(None, [_heading(run), _answer(run), _footer(run, receipt)]))
    home = desk.home_chat(task.role, desk.job_unless_message(task))
    outgoing = outbox.reply_or_notify(
        transaction, task.address, home, text, now, MessageSubject(role=task.role, run=run.id)
    )
    if outgoing and speech and any(message.recordings for message in task.said):
        outgoing.speech = stored_attachments.store(ctx.attachment_store, run.id, speech, now)
        transaction.state.chat.stored_attachments[outgoing.speech] = now


def waits_for_digest(desk: Desk, run: Run) -> bool:
    """Return whether a run that leaves no Decision is told of only in the digest."""
    return desk.reports_in_digest(run.task) and not result.warnings(run)


def add_memories(
    transaction: LedgerTransaction, run: Run, memory_items: Sequence[MemoryItem], *, numbered: bool
) -> None:
    """List the memories that a run proposes in its reply to the owner. Those of any other run wait for the digest.

    They are not `numbered` above a Decision, whose items have numbers of their own.
    """
    outgoing = outbox.unsent_answer(transaction.state, run.id)
    if outgoing and outgoing.invited and memory_items:
        lines = "\n".join(str(item) if numbered else "- " + item.shown.replace("\n", "\n  - ") for item in memory_items)
        outbox.append_text(transaction, outgoing, f"**Memory**\n\n{lines}")


def _heading(run: Run) -> str:
    """Return who or what is speaking. The assistant's turns of a conversation need no heading."""
    task = run.task
    name = wording.speaker(task)
    if task.traits.is_conversation and name == ASSISTANT:
        return ""
    if run.lateness and task.traits.is_scheduled:
        return f"**{name}**, {schedule.format_duration(run.lateness)} late"
    return f"**{name}**"


def _answer(run: Run) -> str:
    answer = run.answer.strip()
    if not run.task.traits.is_conversation and len(answer) > _LONGEST_RESULT:
        answer = f"{with_fence_closed(clip(answer, _LONGEST_RESULT))}\n\n{_WHERE_THE_REST_IS}"
    return with_fence_closed(outbox.as_agents_words(answer))


def _footer(run: Run, receipt: Sequence[str]) -> str:
    """Return the runner's account of the run. It leaves out questions, which have messages of their own."""
    lines = [line for line in [*result.warnings(run), *run.remarks, *receipt] if not remarks.is_question_asked(line)]
    return outbox.with_receipt_mark(outbox.without_taps(one_line(line, 500)) for line in abridged(lines, 20))
