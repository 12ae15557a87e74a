"""What a message is: a command, the answer to a question, or a turn of a conversation."""

import re
from datetime import datetime

from quietdesk.base.errors import DeskError
from quietdesk.chat import commands
from quietdesk.chat.unpacking import Unpacked
from quietdesk.desk.load import Desk
from quietdesk.ledger import conversations, outbox, questions
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.ledger.state import State
from quietdesk.model.chat import MAX_SAID, Address, IncomingMessage, MessageSubject, TurnMessage
from quietdesk.model.task import ASSISTANT, Task
from quietdesk.services.github.comment_text import parted

# A path such as /etc/hosts is no command.
_COMMAND = re.compile(r"/([a-z]+)(?:[\s_]+(.*))?", re.IGNORECASE | re.DOTALL)
_ADDRESSED = re.compile(r"@([\w-]+)[\s,:]*(.*)", re.DOTALL)


def route(transaction: LedgerTransaction, desk: Desk, unpacked: Unpacked, now: datetime) -> None:
    state, message = transaction.state, unpacked.message
    state.chat.stored_attachments |= {each.ref: now for each in unpacked.parcels}
    about, replies = _about(state, message), list(unpacked.refusals)
    try:
        if len(message.text) > MAX_SAID:
            raise DeskError(f"That is longer than {MAX_SAID:,} characters.", "Send it as a file.")
        if found := _COMMAND.fullmatch(message.text):
            replies.append(commands.obey(transaction, desk, found[1].lower(), found[2] or "", message, about))
        elif _answers_in_its_issue(transaction, message):
            pass
        elif about and about.question in [each.number for each in questions.open_ones(state)] and _is_plain(unpacked):
            replies.append(
                commands.obey(transaction, desk, "answer", f"{about.question} {message.text}", message, about)
            )
        elif message.text or unpacked.parcels or (message.quoted and not unpacked.refusals):
            conversations.enqueue(state, _turn(state, desk, unpacked, about))
    except DeskError as error:
        replies.append(str(error))
    if text := "\n\n".join(filter(None, replies)):
        outbox.reply(transaction, message.address, text, now)


def _about(state: State, message: IncomingMessage) -> MessageSubject | None:
    address = message.address
    if address.channel != "github":
        return state.chat.sent.get(outbox.sent_key(address, message.reply_to))
    for review in (each for each in state.reviews if str(each.number) == address.chat):
        return MessageSubject(role=review.role, run=review.pushed[-1].commit.run, pull=review.number)
    asked = (each for each in state.questions if str(each.issue) == address.chat)
    return next((MessageSubject(role=each.role, question=each.number) for each in asked), None)


def _answers_in_its_issue(transaction: LedgerTransaction, message: IncomingMessage) -> bool:
    """The first comment there is the answer, unless the forge has given it already. Later ones are turns."""
    place = message.address.channel, message.address.chat
    for question in (each for each in transaction.state.questions if ("github", str(each.issue)) == place):
        if question.answer is None and message.text:
            questions.take_issue_answer(transaction, question.number, message.text, message.at)
        answer = question.answer or ""
        own_words, _ = parted(answer)  # The forge gives the whole comment, with whatever it quotes.
        return message.text in ("", answer, own_words)
    return False


def _is_plain(unpacked: Unpacked) -> bool:
    return bool(unpacked.message.text) and not unpacked.message.attachments


def _turn(state: State, desk: Desk, unpacked: Unpacked, about: MessageSubject | None) -> Task:
    message, text = unpacked.message, unpacked.message.text
    role = about.role if about and _works(desk, about.role) else _keeper(state, desk, message)
    if (named := _ADDRESSED.fullmatch(text)) and named[1].lower() in desk.roles:
        role, text = named[1].lower(), named[2] or text
    # On GitHub an unknown name is a person.
    elif named and message.address.channel != "github":
        role = named[1].lower()
    if not _works(desk, role):
        working = ", ".join(f"@{name}" for name in desk.roles if _works(desk, name)) or "nobody"
        raise DeskError(f"{role} does not work here, or is off.", f"At work now: {working}.")
    task = Task(kind="chat", role=role, name="chat", due=message.at, address=message.address)
    task.thread = conversations.of(state, message.address).thread
    for review in state.reviews:
        if about and (review.number, review.kind, review.role) == (about.pull, "decision", role):
            batch = next((each for each in state.action_batches if each.run == review.pushed[-1].commit.run), None)
            task.revises, task.ceiling, task.tools = review.branch, "review", batch.task.tools if batch else None
    said = TurnMessage(
        id=message.id, at=message.at, text=text, about=about, attachments=unpacked.parcels, edited=message.edited
    )
    said.quoted = message.quoted
    return conversations.saying(task, [said])


def _keeper(state: State, desk: Desk, message: IncomingMessage) -> str:
    """The rest of an album goes where its caption went, and a coworker's own topic is theirs."""
    waiting = [each for each in state.queue if each.traits.is_conversation and each.address == message.address]
    if message.album and waiting and abs(waiting[-1].due - message.at).total_seconds() < 10:
        return waiting[-1].role
    return next((name for name in desk.roles if _keeps(desk, name, message.address)), ASSISTANT)


def _keeps(desk: Desk, role: str, address: Address) -> bool:
    return _works(desk, role) and desk.home(role) == address != desk.settings.chat.home


def _works(desk: Desk, role: str) -> bool:
    return role in desk.roles and not desk.roles[role].is_off
