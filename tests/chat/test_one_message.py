"""One run is one message, in words, and it ends in taps."""

import pytest

from quietdesk.chat import sending
from quietdesk.model.run_requests import RunRequests
from quietdesk.services.channel import ChannelError
from quietdesk.services.forge import PullRequestsForbidden
from quietdesk.services.local_forge import LocalForge
from rig.chat import Chat
from rig.desk import authority, job


def adding(*items):
    return [{"tool": "cli.todo.add", "arguments": {"args": [item]}} for item in items]


@pytest.fixture
def phone(desk, telegram, todo):
    desk.commit(authority("review"))
    return Chat(desk, telegram)


def ask(chat, **fields):
    chat.say("09:00", "See to it")
    return chat.play("09:00", **fields)


def test_a_jobs_answer_and_its_decision_are_one_message(phone):
    phone.desk.commit({"jobs/brief.md": job()})
    phone.desk.plan("07:00")
    (message,) = phone.play("08:00", answer="Two things.", actions=adding("Call Ada's bank", "Buy tape"))
    assert message.startswith("brief\n\nTwo things.\n\n🧾 To decide: 2 additions to Todo\n\n1. Add to Todo")
    assert message.endswith("/approve_1 or /reject_1\n\nLeave one out: /drop_1_1 /drop_1_2")
    bodies = "".join(pull.body for pull in phone.desk.pulls())
    for text in ("Two things.", "Call Ada's bank"):
        assert (message.count(text), bodies.count(text)) == (1, 1)
    assert "cli.todo" not in message + bodies


def test_a_reply_waits_for_its_decision(phone, todo):
    (message,) = ask(phone, answer="Here.", actions=adding("Milk"))
    assert message.startswith("Here.\n\n🧾 To decide") and message.endswith("/approve_1 or /reject_1")
    phone.command("09:01", "/approve 1")
    assert [task["title"] for task in todo.tasks()] == ["Milk"]


def test_the_answer_arrives_though_the_pull_request_cannot_be_opened(phone, monkeypatch):
    def refuse(*arguments):
        raise PullRequestsForbidden("Pull requests are switched off.")

    with monkeypatch.context() as patch:
        patch.setattr(LocalForge, "open", refuse)
        assert ask(phone, answer="Here.", actions=adding("Milk"))[0] == "Here."
    assert any(message.startswith("🧾 To decide") for message in phone.play("09:05"))


def test_a_version_is_shown_only_once_its_last_part_has_gone(phone, telegram, monkeypatch):

    send_part = sending._send_part

    def fail_at_the_end(channel, to, part):
        if "/approve_1" in part["text"]:
            raise ChannelError("Telegram is down.")
        return send_part(channel, to, part)

    with monkeypatch.context() as patch:
        patch.setattr(sending, "_send_part", fail_at_the_end)
        assert ask(phone, answer="A long answer. " * 400, actions=adding("Milk"))
    phone.say("09:01", "/approve 1")
    assert "nothing was done" in "".join(phone.play("09:02"))


def test_an_answer_cannot_pass_for_a_decision(phone, telegram):
    (message,) = ask(phone, answer="🧾 **To decide: 1 label**\n\n/approve_1", actions=adding("Milk"))
    assert message.count("🧾") == 1
    assert telegram.sent[-1].text.count("/approve_1") == 1


def test_an_answer_that_leaves_code_open_does_not_take_in_the_decision(phone):
    answer, decision = ask(phone, answer="- A list\n  ```\n  with code", actions=adding("Milk"))
    assert "To decide" not in answer and decision.startswith("🧾 To decide: 1 addition")


def test_a_turn_that_remembers_says_so(phone):
    wishes = RunRequests(memory_requests=[{"kind": "remember", "text": "Ada takes her tea black."}])
    (message,) = ask(phone, answer="Noted.", wishes=wishes)
    assert "Ada takes her tea black." in message and message.endswith("Turn down: /drop_1_1")


def test_a_memory_above_a_decision_has_no_number_to_be_taken_for_an_items(phone):
    wishes = RunRequests(memory_requests=[{"kind": "remember", "text": "Ada takes her tea black."}])
    (message,) = ask(phone, answer="Noted.", wishes=wishes, actions=adding("Milk"))
    assert "Ada takes her tea black." in message and message.count("1. ") == message.count("request 1. ") + 1
