"""The runner's own tools: how one is declared, and what an agent is told when its arguments are wrong."""

import pytest

from quietdesk import tick
from quietdesk.backends.base import AgentReply
from quietdesk.base.errors import DeskError, ToolError
from quietdesk.model.runner_tool import RunnerTool
from quietdesk.work.agent import Agent
from rig.desk import job

NO_TIME = "Give `minutes` as a number, or `at` in the form 2027-03-01T09:00."
FACT = "The boiler was serviced in May."
REPLIES = [
    ("think", {}, "Not noted: Input should be a valid string.", True),
    ("think", {"thought": ""}, "Not noted: String should have at least 1 character.", True),
    ("think", {"thought": "A hunch.", "mood": "good"}, "Noted.", False),
    ("ask", {}, "Not noted: String should have at least 1 character.", True),
    ("ask", {"question": "Why?", "to": "slack:#a"}, "That needs slack.post, which TOOLS.md does not offer you.", True),
    ("remind", {"text": "Tea."}, NO_TIME, True),
    ("remind", {"text": "Tea.", "minutes": "soon"}, NO_TIME, True),
    ("remind", {"text": "Tea.", "minutes": 1e300}, NO_TIME, True),
    ("remind", {"text": "Tea.", "at": "teatime", "minutes": 5}, NO_TIME, True),
    ("put_off", {"item": 7, "hours": 2}, "That is not the id of an item under News.", True),
    ("pace", {"pace": "brisk"}, "Not noted: Input should be 'faster', 'slower' or 'normal'.", True),
    ("remember", {"quote": "a b"}, "Not noted: fact: Input should be a valid string.", True),
    ("remember", {"fact": "x" * 501}, "Not noted: fact: String should have at most 500 characters.", True),
    ("remember", {"fact": FACT, "days": 0}, "Not noted: days: Input should be greater than or equal to 1.", True),
    ("remember", {"fact": FACT, "replaces": "old"}, "Not noted: replaces: Input should be a valid list.", True),
    ("recall", {"words": 4711}, 'Nothing has the words "4711".', False),
    ("noop", [], "There is no tool named noop that takes those arguments.", True),
    ("noop", {}, "Noted. Stop here: this run will have no result.", False),
]


class Tally(RunnerTool[list[int]]):
    NAME = "tally"
    DESCRIPTION = "Count something."

    amount: int
    title: str | None = None

    def perform(self, amounts):
        if self.amount < 0:
            raise DeskError("That is negative.")
        amounts.append(self.amount)
        return f"That makes {sum(amounts)}."


def test_a_declaration_gives_the_schema_the_check_of_arguments_and_the_call():
    properties = {"amount": {"type": "integer"}, "title": {"type": "string"}}
    assert Tally.input_schema() == {"type": "object", "properties": properties, "required": ["amount"]}

    tool = Tally.offer([2])

    assert tool.call({"amount": 3}) == "That makes 5."
    with pytest.raises(ToolError, match="Not noted: amount: Input should be a valid integer"):
        tool.call({})
    with pytest.raises(ToolError, match="That is negative"):
        tool.call({"amount": -1})


def test_wrong_arguments_get_a_reply_that_says_what_is_wrong(desk, monkeypatch):
    desk.commit({"jobs/brief.md": job(), "assistant/SENSORS.json": '[{"name": "tray", "files": "tray/*.md"}]'})
    replies = []

    def ask(self, job, prompt, session, timeout, dollars):
        replies.extend((name, arguments, *session.call(name, arguments)) for name, arguments, *_ in REPLIES)
        return AgentReply("Done.")

    monkeypatch.setattr(Agent, "ask", ask)
    with desk.office() as ctx:
        (run,) = tick.try_job(ctx, "brief").runs

    assert replies == REPLIES
    assert (run.outcome, run.reason) == ("quiet", "Nothing to report.")
