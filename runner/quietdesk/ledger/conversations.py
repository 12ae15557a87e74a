"""Conversations: the turn that waits in the queue, and the turns that went before."""

from collections.abc import Mapping

from quietdesk.ledger.chat_state import Conversation
from quietdesk.ledger.state import State
from quietdesk.model.chat import MAX_ATTACHMENTS, MAX_SAID, Address, TurnMessage
from quietdesk.model.run import Run
from quietdesk.model.task import Task

_TURNS_KEPT = 12
_TALKS_KEPT = 40


def of(state: State, address: Address | None) -> Conversation:
    return state.chat.conversations.get(str(address), Conversation())


def enqueue(state: State, task: Task) -> None:
    """Whatever waits in one conversation is one turn. An edit takes the place of a message that still waits."""
    for index, other in reversed(list(enumerate(state.queue))):
        if other.continues(task):
            said: dict[str, TurnMessage] = {}
            for each in sorted([*other.said, *task.said], key=lambda each: each.at):
                said[each.id] = each.model_copy(update={"edited": said[each.id].edited}) if each.id in said else each
            if (other.thread, other.revises) == (task.thread, task.revises) and _fits(list(said.values())):
                state.queue[index] = saying(task, list(said.values())).model_copy(
                    update={"failures": 0, "not_before": None}
                )
                return
            break
    state.queue.append(task)


def saying(task: Task, said: list[TurnMessage]) -> Task:
    return task.model_copy(update={"said": said, "text": "\n\n".join(map(str, said)), "due": said[-1].at})


def transcribed(task: Task, heard: Mapping[str, str]) -> Task:
    """With each voice note's words, so that they are remembered and a retry need not listen again."""
    said = [
        each.model_copy(update={"text": f"{each.text}\n\n{heard[each.id]}".strip(), "spoken": True})
        if each.id in heard and each.recordings and not each.spoken
        else each
        for each in task.said
    ]
    return saying(task, said) if said else task


def keep(state: State, run: Run) -> None:
    talk = of(state, run.task.address)
    talk.runs = [*talk.runs, (run.task.thread, run.id)][-_TURNS_KEPT:]
    _store(state, run.task.address, talk)


def start_afresh(state: State, address: Address) -> None:
    talk = of(state, address)
    talk.thread += 1
    _store(state, address, talk)


def _store(state: State, address: Address | None, talk: Conversation) -> None:
    others = [each for each in state.chat.conversations.items() if each[0] != str(address)]
    state.chat.conversations = dict([*others, (str(address), talk)][-_TALKS_KEPT:])


def _fits(said: list[TurnMessage]) -> bool:
    return (
        sum(len(each.text) + len(each.quoted) for each in said) <= MAX_SAID
        and sum(len(each.attachments) for each in said) <= MAX_ATTACHMENTS
    )
