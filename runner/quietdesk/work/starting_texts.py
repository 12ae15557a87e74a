"""Sorting what a run is given at its start by who wrote it, for telling where an address came from."""

import re
from collections.abc import Mapping

from quietdesk.desk.role import Role
from quietdesk.model.task import Task
from quietdesk.work.origins import StartingTexts
from quietdesk.work.prompt import PromptInputs, conversation
from quietdesk.work.workspace import WorkspaceFiles

_WRITTEN_BY_RUNS = re.compile(r"(assistant|coworkers/[^/]+)/(results|highlights|actions)/")
_PUBLIC_SENSORS = ("feed", "page", "json", "files")


def of(occasion: PromptInputs, content: WorkspaceFiles, attachments: Mapping[str, bytes]) -> StartingTexts:
    task, transaction = occasion.task, occasion.transaction
    role = occasion.desk.roles[task.role]
    turns = [task]
    if task.traits.is_conversation:
        turns += [run.task for run in conversation.earlier(task, transaction)]

    messages = [turn.text for turn in turns if turn.traits.is_owners_message]
    messages += [question.answer for question in transaction.state.questions if question.answer]

    files = [_text(data) for path, data in content.files.items() if not _WRITTEN_BY_RUNS.match(path)]
    files += [f"{fact.text}\n{fact.quote}" for fact in occasion.role_memory.facts]

    outside = [f"{item.id}\n{item.title}\n{item.text}" for items in task.items.values() for item in items]
    outside += [fetched.text for fetched in task.pages]
    # A reply to one of the desk's own messages quotes the agent's words.
    outside += [said.quoted for turn in turns for said in turn.said if not said.about]
    outside += map(_text, attachments.values())
    return StartingTexts(messages, files, outside, is_private=bool(attachments) or _has_private_news(task, role))


def _has_private_news(task: Task, role: Role) -> bool:
    """News that was routed here from another role's sensor counts as private, as does a source with a secret."""
    sensors = [role.sensors.get(name) for name in task.items]
    return any(sensor is None or sensor.kind not in _PUBLIC_SENSORS or sensor.variables for sensor in sensors)


def _text(data: bytes) -> str:
    return data.decode(errors="replace")
