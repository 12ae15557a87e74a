"""What a run asks of the runner itself, in order to follow through later. None of it is an action."""

from collections.abc import Callable
from typing import Annotated, Literal

from pydantic import AwareDatetime, Field

from quietdesk.model.memory import MAX_FACT, MAX_MEMORY_REQUESTS, MemoryRequest
from quietdesk.model.record import Record, stored_as

MAX_HOURS = 24 * 30
_NOTION_TEXTS = {"text": MAX_FACT, "quote": MAX_FACT, "about": 200}
Short = Annotated[str, Field(min_length=1, max_length=2_000)]


class Handoff(Record):
    to: Annotated[str, Field(max_length=64)]
    text: Annotated[str, Field(min_length=1, max_length=10_000)]


class Reminder(Record):
    text: Short
    at: AwareDatetime


class RunRequests(Record):
    thoughts: Annotated[list[Short], Field(max_length=10)] = []
    questions: Annotated[list[Short], Field(max_length=5)] = []
    handoffs: Annotated[list[Handoff], Field(max_length=3)] = []
    put_off: Annotated[dict[Short, Annotated[float, Field(gt=0, le=MAX_HOURS)]], Field(max_length=100)] = {}
    """By item: hours."""
    reminders: Annotated[list[Reminder], Field(max_length=20)] = []
    memory_requests: Annotated[list[MemoryRequest], Field(max_length=MAX_MEMORY_REQUESTS), stored_as("notions")] = []
    pace: Literal["faster", "slower", "normal"] | None = None
    wake: bool = False
    """Whether to be woken with the outcomes of its actions."""

    def cleaned(self, clean: Callable[[str, int], str]) -> "RunRequests":
        thoughts, questions = (
            [clean(each, 2_000) or "…" for each in texts] for texts in (self.thoughts, self.questions)
        )
        handoffs = [Handoff(to=each.to, text=clean(each.text, 10_000) or "…") for each in self.handoffs]
        reminders = [Reminder(at=each.at, text=clean(each.text, 2_000) or "…") for each in self.reminders]
        texts = {"thoughts": thoughts, "questions": questions, "handoffs": handoffs, "reminders": reminders}
        notions = [
            each.model_copy(update={key: clean(getattr(each, key), most) for key, most in _NOTION_TEXTS.items()})
            for each in self.memory_requests
        ]
        return self.model_copy(update={**texts, "memory_requests": notions})
