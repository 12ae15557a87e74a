"""The runner's own tools, with which a run follows through: think, ask, remind, handoff and the like."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any

from pydantic import ValidationError

from quietdesk.base import schedule
from quietdesk.base.errors import ToolError
from quietdesk.desk.load import Desk
from quietdesk.ledger import outbox, questions
from quietdesk.ledger.state import Question, State
from quietdesk.model.run_requests import MAX_HOURS, RunRequests
from quietdesk.model.task import MAX_DEPTH, Task
from quietdesk.model.tools import Arguments
from quietdesk.work.broker.tool_calls import ToolCalls

_TEXT = {"type": "string"}
_TOOLS: dict[str, tuple[str, dict[str, Any]]] = {
    "think": ("Keep a short thought for your next runs: a hunch, a pattern, what to check.", {"thought": _TEXT}),
    "ask": (
        "Ask instead of guessing. The answer comes in a later run. Give all that is needed to answer from a phone. "
        '`to` is "owner" (the default), a coworker, "github:owner/repo#12" or "slack:#channel".',
        {"question": _TEXT, "to": _TEXT},
    ),
    "remind": (
        "Send the owner `text` at a later time. Give either `minutes`, which count from when the owner's last message "
        "was sent, or `at`, a time in the owner's zone such as 2027-03-01T09:00. For what recurs, make a job.",
        {"text": _TEXT, "minutes": {"type": "number"}, "at": _TEXT},
    ),
    "handoff": (
        "Pass work to a coworker named in RELATIONSHIPS.md. They see only `task`. Their reply wakes you.",
        {"to": _TEXT, "task": _TEXT},
    ),
    "put_off": (
        "Have an item under News shown again later, even if it has not changed.",
        {"item": _TEXT, "hours": {"type": "number", "minimum": 1, "maximum": MAX_HOURS}},
    ),
    "pace": (
        "For a day, take news in larger batches (faster) or with hours between runs (slower).",
        {"pace": {"type": "string", "enum": ["faster", "slower", "normal"]}},
    ),
    "wake_me": ("Be woken with the outcomes of this run's actions, if there is more to do after them.", {}),
}
_OPTIONAL = (("ask", "to"), ("remind", "minutes"), ("remind", "at"))
_ON_GITHUB = re.compile(r"github:\s*(?P<repo>[\w.-]+/[\w.-]+)?#(?P<number>\d{1,9})")


class FollowUpTools:
    def __init__(self, desk: Desk, task: Task, state: State, tool_calls: ToolCalls, now: datetime) -> None:
        self.wishes = RunRequests()
        self._desk, self._task, self._state, self._tool_calls, self._now = desk, task, state, tool_calls, now

    def listing(self) -> list[dict[str, Any]]:
        return [
            {
                "name": name,
                "description": description,
                "inputSchema": {
                    "type": "object",
                    "properties": fields,
                    "required": [each for each in fields if (name, each) not in _OPTIONAL],
                },
            }
            for name, (description, fields) in _TOOLS.items()
        ]

    def offers(self, name: str) -> bool:
        return name in _TOOLS

    def call(self, name: str, arguments: Arguments) -> str:
        requests, task = self.wishes, self._task
        match name:
            case "ask":
                return self._ask(
                    str(arguments.get("question", "")).strip(), str(arguments.get("to") or "owner").strip()
                )
            case "handoff":
                return self._hand_over(str(arguments.get("to", "")), arguments.get("task"))
            case "remind":
                return self._remind(arguments)
            case "think":
                self._wish(thoughts=[*requests.thoughts, arguments.get("thought")])
            case "put_off":
                if (item := str(arguments.get("item"))) not in [
                    each.id for items in task.items.values() for each in items
                ]:
                    raise ToolError("That is not the id of an item under News.")
                self._wish(put_off={**requests.put_off, item: arguments.get("hours")})
            case "pace":
                self._wish(pace=arguments.get("pace"))
            case _:
                if task.depth >= MAX_DEPTH:
                    raise ToolError(f"This run is {MAX_DEPTH} steps down a chain, which ends here.")
                self._wish(wake=True)
        return "Noted."

    def _wish(self, **changes: object) -> None:
        try:
            self.wishes = RunRequests.model_validate(self.wishes.model_dump() | changes)
        except ValidationError as error:
            raise ToolError(f"Not noted: {error.errors()[0]['msg']}.") from None

    def _ask(self, question: str, to: str) -> str:
        if found := _ON_GITHUB.fullmatch(to):
            where = {"repo": found["repo"]} if found["repo"] else {}
            return self._act("github.comment", {**where, "number": int(found["number"]), "body": question})
        if to.startswith("slack:"):
            return self._act("slack.post", {"channel": to.removeprefix("slack:").strip(), "body": question})
        if to.lower() != "owner":
            return self._hand_over(to, f"A question for you: {question}")
        if earlier := questions.same(self._state, self._task.role, question):
            return self._asked_before(earlier)
        if len(questions.open_ones(self._state, self._task.role)) + len(self.wishes.questions) >= questions.MOST_OPEN:
            raise ToolError(f"{questions.MOST_OPEN} of your questions are unanswered. Ask no more for now.")
        self._wish(questions=[*self.wishes.questions, question])
        return "The owner will be asked, and the answer will wake you. Leave what depends on it until then."

    def _asked_before(self, earlier: Question) -> str:
        """Tell what became of a question, with its date, so that last week's yes is not taken for today's."""
        day = earlier.at.astimezone(self._desk.settings.timezone).date()
        asked = f"You asked that on {day}, as question {earlier.number}, so it is not asked again."
        if earlier.answer is None:
            return f"{asked} It is still open."
        if not earlier.answer:
            return f"{asked} The owner dismissed it."
        advice = "If this is a new occasion, the old answer does not hold: ask in words that name its date or subject."
        return f"{asked} {advice} The answer then was: {earlier.answer}"

    def _remind(self, arguments: Arguments) -> str:
        zone, task = self._desk.settings.timezone, self._task
        try:
            if given := arguments.get("at"):
                at = datetime.fromisoformat(given)
                at = at.replace(tzinfo=at.tzinfo or zone).astimezone(UTC)
            else:
                at = (task.due if task.is_message else self._now) + timedelta(minutes=float(arguments["minutes"]))
            when = schedule.local(at, zone)
        except (KeyError, TypeError, ValueError, OverflowError):
            raise ToolError("Give `minutes` as a number, or `at` in the form 2027-03-01T09:00.") from None
        if why := outbox.objection_to_reminder(self._state, task, at):
            self._tool_calls.remark(f"No reminder was set for {when}. {why}")
            raise ToolError(f"Not set. {why}")
        self._wish(reminders=[*self.wishes.model_dump()["reminders"], {"text": arguments.get("text"), "at": at}])
        if at <= self._now:
            return f"Set for {when}. That came while the message waited, so it goes at once."
        return f"Set for {when}."

    def _hand_over(self, to: str, text: object) -> str:
        to = to.strip().removeprefix("@").lower()
        if why := self._desk.objection_to_handoff(self._task, to):
            self._tool_calls.remark(f"Not handed over. {why}")
            raise ToolError(why)
        self._wish(handoffs=[*self.wishes.model_dump()["handoffs"], {"to": to, "text": text}])
        return f"It goes to {to} after this run, and their reply will wake you."

    def _act(self, name: str, arguments: Arguments) -> str:
        """Other people are outside the desk, so asking them is an action like any other."""
        if not (tool := next((each for each in self._tool_calls.tools if each.name == name), None)):
            raise ToolError(f"That needs {name}, which TOOLS.md does not offer you.")
        return self._tool_calls.call(tool, arguments)
