"""What a run is given that a fact can rest on, by who said it."""

from collections.abc import Callable

from quietdesk.model.memory import Source
from quietdesk.model.task import Task
from quietdesk.work.prompt import PromptInputs, conversation, reflection
from quietdesk.work.workspace import WorkspaceFiles


def of(given: PromptInputs, content: WorkspaceFiles, load: Callable[[str], bytes]) -> dict[Source, list[str]]:
    desk, task, transaction = given.desk, given.task, given.transaction
    role, job = desk.roles[task.role], desk.job_of(task)
    turns = (
        [task, *(run.task for run in conversation.earlier(task, transaction))]
        if task.traits.is_conversation
        else [task]
    )
    turns += [run.task for run in reflection.span(job, transaction, task.due)] if job and job.reflects else []
    answers = [each.answer or "" for each in transaction.state.questions if each.role == role.name]
    context = [content.files.get(path, b"") for path in role.context]
    files = [load(each.ref) for each in conversation.files(task, transaction).values() if each.kind == "document"]
    owner = [*(each.text for each in turns if each.traits.is_owners_message), *answers, job.prompt if job else ""]
    owner += [*role.docs.values(), *(each.decode(errors="replace") for each in context)]
    outside = [text for each in turns for text in _outside(each)] + [each.decode(errors="replace") for each in files]
    found: dict[Source, list[str]] = {"owner": [*owner, *given.role_memory.notes.values()], "outside": outside}
    for fact in (each for each in given.role_memory.facts if each.source in found):
        found[fact.source].append(fact.quote or fact.text)
    return found


def _outside(task: Task) -> list[str]:
    items = [f"{item.title}\n{item.text}" for batch in task.items.values() for item in batch]
    return [*items, *(each.quoted for each in task.said)]
