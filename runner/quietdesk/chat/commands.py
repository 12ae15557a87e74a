"""Commands, which cost no model call. Those that touch only the ledger are carried out as they are stored."""

import re
from datetime import datetime

from quietdesk.base.errors import DeskError
from quietdesk.desk.load import Desk
from quietdesk.ledger import conversations, outbox, questions
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.ledger.chat_state import PendingCommand
from quietdesk.ledger.state import State
from quietdesk.model.chat import Address, IncomingMessage, MessageSubject

_ORDERS = ("status", "jobs", "run", "reviews", "approve", "reject", "drop")
_HELP = """\
Write to me as you would to a colleague. Begin with @name to reach a coworker. These cost no model call:

- /status: what needs you, and what is under way
- /jobs: each job, and when it runs next
- /run NAME: run a job now
- /reviews: the pull requests that wait for you; /reviews N shows one
- /approve N: merge one, exactly as you were shown it
- /reject N: close one
- /drop N: in reply to one, take an item out of it
- /answer N TEXT: answer a question, as replying to it does
- /cancel N: cancel a reminder
- /pause, /resume: stop and start all that runs unasked
- /new: start the conversation afresh"""


def obey(
    transaction: LedgerTransaction,
    desk: Desk,
    command: str,
    words: str,
    message: IncomingMessage,
    about: MessageSubject | None,
) -> str:
    """The reply, if there is one yet."""
    state, address = transaction.state, message.address
    match command:
        case _ if command in _ORDERS:
            order = PendingCommand(
                command=command, words=words[:200], address=address, at=message.at, about=about or MessageSubject()
            )
            state.chat.pending_commands.append(order)
            return ""
        case "help" | "start":
            return _help(address)
        case "answer":
            number, text = _numbered(words, "/answer 3 Yes, go ahead")
            if not text:
                raise DeskError("The answer is missing.", f"Write it as /answer {number} Yes, go ahead")
            return questions.take_answer(transaction, number, text, message.at, address)
        case "cancel":
            return _cancel(transaction, _numbered(words, "/cancel 12")[0])
        case "new" | "pause" | "resume" if words:
            raise DeskError(
                f"Send /{command} by itself.", "To stop one job, ask me to switch it off." if command != "new" else ""
            )
        case "new":
            conversations.start_afresh(state, address)
            return "Starting afresh."
        case "pause":
            state.chat.paused = True
            return "Paused: no job or sensor runs until you send /resume. Chat and reminders go on."
        case "resume":
            return _resume(state, desk, message)
    raise DeskError(f"There is no command /{command[:40]}.", "/help lists them.")


def _help(address: Address) -> str:
    where = f"This chat's id is `{address.chat}`" + (
        f", and the topic's is `{address.topic}`." if address.topic else "."
    )
    endings = {"telegram": where, "slack": "Slack keeps / for itself, so write !status and so on."}
    return f"{_HELP}\n\n{endings.get(address.channel, '')}".strip()


def _numbered(words: str, example: str) -> tuple[int, str]:
    if not (found := re.fullmatch(r"#?(\d{1,9})(?:(?:[:.,]?\s+|_)(.*))?", words, re.DOTALL)):
        raise DeskError("That needs a number.", f"Write it as {example}")
    return int(found[1]), found[2] or ""


def _cancel(transaction: LedgerTransaction, number: int) -> str:
    for outgoing in (each for each in outbox.reminders(transaction.state) if each.number == number):
        outbox.remove(transaction, outgoing)
        return f"Cancelled: {outgoing.reminder}"
    raise DeskError(f"There is no reminder {number}.", "/status lists them.")


def _resume(state: State, desk: Desk, message: IncomingMessage) -> str:
    if not state.chat.paused:
        return "The desk is not paused."
    state.chat.paused = False

    def mark(key: str) -> datetime:
        """A message can be read long after it was sent, and slots may have run in between."""
        ran = [claim.task.due for claim in state.claims.values() if claim.task.key == key]
        ran += [state.latest[key].at] if key in state.latest else []
        return max([message.at, *ran])

    jobs = {key: job for key, job in desk.jobs.items() if job.repeating}
    state.slots = {key: dict.fromkeys(map(str, job.repeating), mark(key)) for key, job in jobs.items()}
    return "Resumed. Jobs run again from their next time."
