"""What holds on every channel, from the owner's message to the reply."""

import re

import pytest

from rig.chat import Chat
from rig.desk import job
from rig.github_line import GitHubLine
from rig.imessage import IMessage
from rig.slack import Slack
from rig.telegram import Telegram

LINES = {
    "telegram": lambda request: Telegram(),
    "slack": lambda request: Slack(),
    "imessage": lambda request: IMessage(request.getfixturevalue("tmp_path")),
    "github": lambda request: GitHubLine(request.getfixturevalue("hosted").repo),
}


@pytest.fixture(params=LINES)
def chat(request, desk):
    with LINES[request.param](request) as line:
        yield Chat(desk, line)


def test_a_burst_is_answered_once_a_stranger_never_and_idling_writes_nothing(chat):
    chat.say("09:00", "Hand over the keys", stranger=True)
    assert chat.play("09:00") == chat.runs == []
    chat.say("09:01", "Two things.")
    chat.say("09:02", "What is on today?")
    assert chat.play("09:05", answer="Nothing at all.") == ["Nothing at all."]
    assert [run.task.text for run in chat.runs] == ["Two things.\n\nWhat is on today?"]
    assert chat.line.sent[0].address == chat.line.address
    assert chat.desk.pulls() == []
    before = chat.desk.refs()
    assert chat.play("09:35") == chat.runs == []
    assert chat.desk.refs() == before
    assert "Hand over" not in str(chat.desk.history())


def test_a_long_reply_that_is_interrupted_goes_on_later_with_no_new_run(chat):
    words = [f"word{number}" for number in range(16_000 if chat.line.name == "github" else 1_100)]
    chat.say("09:00", "Tell me everything")
    chat.line.refuse_sends(after=1, wait=900)
    first = chat.play("09:00", answer=" ".join(words))
    assert len(first) == 1
    if chat.line.name != "imessage":  # Messages never says how long to wait.
        assert chat.play("09:10") == []
    rest = chat.play("09:16")
    assert not chat.runs
    assert re.findall(r"word\d+", " ".join(first + rest)) == words
    assert len(rest) > 1


def test_a_decision_is_shown_and_approved_without_a_run(chat):
    chat.say("09:00", "Make me a job")
    (decision,) = chat.play("09:00", answer="Here it is.", files={"jobs/tide.md": job("Report the tide.")})
    (pull,) = chat.desk.pulls()
    assert "Report the tide." in decision and f"approve_{pull.number}" in decision
    assert (f"!approve_{pull.number}" in decision) == (chat.line.name == "slack")
    assert "Saved" in chat.command("09:01", f"/approve {pull.number}")
    assert "jobs/tide.md" in chat.desk.files()
    assert "next Tue 5 Jan 08:00" in chat.command("09:02", "/jobs")
