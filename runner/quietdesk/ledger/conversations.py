"""Conversations: the turn that waits in the queue, and the turns that went before."""

from collections.abc import Mapping

from quietdesk.ledger.chat_state import Conversation
from quietdesk.ledger.state import State
from quietdesk.model.chat import MAX_ATTACHMENTS, MAX_MESSAGE, Address, TurnMessage
from quietdesk.model.run import Run
from quietdesk.model.task import Task

_TURNS_KEPT = 12
_CONVERSATIONS_KEPT = 40


def conversation_at(state: State, address: Address | None) -> Conversation:
    return state.chat.conversations.get(str(address), Conversation())


def enqueue(state: State, task: Task) -> None:
    """Queue a task. A chat turn joins the last one that waits in its conversation, if both fit into one."""
    waiting = [index for index, queued in enumerate(state.queue) if queued.continues(task)]
    if waiting and (joined := _joined(state.queue[waiting[-1]], task)):
        state.queue[waiting[-1]] = joined
    else:
        state.queue.append(task)


def with_messages(task: Task, said: list[TurnMessage]) -> Task:
    """Return `task` as the turn that answers these messages."""
    turn = task.model_copy()
    turn.said = said
    turn.text = "\n\n".join(map(str, said))
    turn.due = said[-1].at
    return turn


def transcribed(task: Task, heard: Mapping[str, str]) -> Task:
    """Return a turn with each voice note's words, so that they are remembered and a retry need not listen again."""
    if not task.said:
        return task
    messages = [message.model_copy() for message in task.said]
    for message in messages:
        if message.id in heard and message.recordings and not message.spoken:
            message.text = f"{message.text}\n\n{heard[message.id]}".strip()
            message.spoken = True
    return with_messages(task, messages)


def add_turn(state: State, run: Run) -> None:
    conversation = conversation_at(state, run.task.address)
    conversation.runs = [*conversation.runs, (run.task.thread, run.id)][-_TURNS_KEPT:]
    _store_as_newest(state, run.task.address, conversation)


def start_afresh(state: State, address: Address) -> None:
    conversation = conversation_at(state, address)
    conversation.thread += 1
    _store_as_newest(state, address, conversation)


def _joined(waiting: Task, new: Task) -> Task | None:
    """Return one turn with the messages of both. An edit takes the place of a message that still waits."""
    if (waiting.thread, waiting.revises) != (new.thread, new.revises):
        return None
    by_id: dict[str, TurnMessage] = {}
    for message in sorted([*waiting.said, *new.said], key=lambda message: message.at):
        latest = message.model_copy()
        if message.id in by_id:
            latest.edited = by_id[message.id].edited
        by_id[message.id] = latest
    messages = list(by_id.values())
    if not _fit_one_turn(messages):
        return None
    turn = with_messages(new, messages)
    turn.failures = 0
    turn.not_before = None
    return turn


def _store_as_newest(state: State, address: Address | None, conversation: Conversation) -> None:
    conversations = state.chat.conversations
    conversations.pop(str(address), None)
    conversations[str(address)] = conversation
    state.chat.conversations = dict(list(conversations.items())[-_CONVERSATIONS_KEPT:])


def _fit_one_turn(messages: list[TurnMessage]) -> bool:
    characters = sum(len(message.text) + len(message.quoted) for message in messages)
    attachments = sum(len(message.attachments) for message in messages)
    return characters <= MAX_MESSAGE and attachments <= MAX_ATTACHMENTS
