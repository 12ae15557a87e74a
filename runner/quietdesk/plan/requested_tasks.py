"""Tasks that the owner asks for."""

from functools import partial

from quietdesk.base.errors import DeskError
from quietdesk.base.text import code, printable
from quietdesk.context import Context
from quietdesk.desk.load import Desk
from quietdesk.ledger import questions
from quietdesk.model.task import ASSISTANT, MAX_NOTE, Task


def checked_message(ctx: Context, message: str) -> str:
    """Return a message of the owner's fit to be stored, or raise if it is empty or too long."""
    text = ctx.secrets.redact(printable(message)).strip()
    if not 0 < len(text) <= MAX_NOTE:
        raise DeskError(f"A message holds 1 to {MAX_NOTE:,} characters.", "Put longer text in assistant/context/.")
    return text


def note(ctx: Context, message: str, to: str = "") -> Task:
    """Return the task of answering a message that came with no chat."""
    roles = ctx.committed()[1].roles
    name = to.strip().removeprefix("@").lower() or ASSISTANT
    if name not in roles or roles[name].is_off:
        working = [role.name for role in roles.values() if not role.is_off]
        fix = f"A new hire starts once it is committed. At work now: {', '.join(working) or 'nobody'}."
        raise DeskError(f"{code(name)} does not work here, or is off.", fix)
    return Task(kind="note", role=name, name="note", due=ctx.clock(), text=checked_message(ctx, message))


def job(ctx: Context, name: str, trying: Desk | None = None) -> Task:
    """Return the task of running a job now: as it is committed, or as it stands in the desk that one is `trying`."""
    desk = trying or ctx.committed()[1]
    chosen = desk.runnable_job(name)
    return Task(kind="trial" if trying else "request", role=chosen.role, name=chosen.name, due=ctx.clock())


def dispatched(ctx: Context, name: str, message: str, role: str) -> tuple[list[Task], DeskError | None]:
    """Return the tasks that the workflow's inputs ask for, and any mistake in them, which must not cost the rest."""
    requests = []
    if message.strip():
        requests.append(partial(note, ctx, message, role))
    if name.strip():
        requests.append(partial(job, ctx, name))
    if role.strip() and not message.strip():  # A role with no message is run on its news.
        requests.append(partial(job, ctx, role))
    tasks = []
    mistake = None
    for make_task in requests:
        try:
            tasks.append(make_task())
        except DeskError as error:
            mistake = error
    return tasks, mistake


def queue(ctx: Context, task: Task) -> None:
    """Queue a task for the next tick."""
    ctx.refuse_public(ctx.committed()[1])
    ctx.ledger.update("Take a note", lambda transaction: transaction.state.queue.append(task))


def answer(ctx: Context, number: int, text: str) -> str:
    """Enter the owner's answer to a question, and return the reply."""
    return ctx.ledger.update(
        "Take an answer", lambda transaction: questions.take_answer(transaction, number, text, ctx.clock())
    )
