"""A question that the owner leaves unanswered climbs its role's escalation path, one step for each wait."""

from datetime import datetime

from quietdesk.base import schedule
from quietdesk.desk.load import Desk
from quietdesk.ledger import questions
from quietdesk.ledger.state import Question, State
from quietdesk.map import build_map
from quietdesk.map.graph import MOST_STEPS, OWNER, Graph, Node
from quietdesk.model.action import strictest
from quietdesk.model.task import Task


def paths(desk: Desk, state: State) -> Graph | None:
    """From the role docs alone, which every tick has in hand, and only while a question is open."""
    return build_map(desk, notes=False).graph if _climbing(state) else None


def _climbing(state: State) -> list[Question]:
    """Return the open questions that can escalate. Only the owner can say whether a fact still holds."""
    return [question for question in questions.open_ones(state) if not question.about_facts]


def climb(state: State, desk: Desk, graph: Graph | None, now: datetime) -> None:
    for question in () if state.chat.paused else _climbing(state):
        asker = graph and graph.role(question.role)
        if graph and asker and question.posted and len(question.climbed) < MOST_STEPS:
            step = next((each for each in graph.path(asker) if each.end.id not in question.climbed), None)
            if step and step.wait and now >= (question.climbed_at or question.at) + step.wait:
                question.climbed, question.climbed_at = [*question.climbed, step.end.id], now
                waited = f"Question {question.number} has had no answer for {schedule.spoken(now - question.at)}"
                state.add_highlight(question.role, now, f"{waited}, so {_take(state, desk, question, step.end, now)}.")


def _take(state: State, desk: Desk, question: Question, to: Node, now: datetime) -> str:
    """Returns what became of it."""
    asker, colleague = desk.roles[question.role], desk.roles[to.name] if to.kind == "role" else None
    if to.id == OWNER or (colleague and (to.off or colleague.broken)):
        question.reminding = True
        if colleague:
            return f"you were asked again, in place of {to.name}, who is not at work"
        return "you were asked again"
    asked = f"Question {question.number}, asked on {schedule.local(question.at, desk.settings.timezone)}"
    if colleague is None:
        asked += f"\nTo be put to: {to.name} ({to.link})" if to.link else f"\nTo be put to: {to.name}"
    task = Task(
        kind="escalation",
        role=(colleague or asker).name,
        name=f"question-{question.number}",
        due=now,
        text=f"{asked}\n\n{question.text}",
        sender=asker.name,
        depth=1,
        ceiling=strictest(question.ceiling, asker.authority.mode),
        tools=None if colleague else question.tools,
        senders_tools=question.tools,
    )
    state.queue.append(task)
    return f"it went to {to.name}" if colleague else f"{asker.name} was woken to put it to {to.name}"
