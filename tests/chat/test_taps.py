"""Deciding with one tap or one word, and never on a version that the owner has since corrected."""

import pytest

from quietdesk.model.run_requests import RunRequests
from rig.chat import Chat
from rig.desk import authority, bundle, job
from rig.github_line import GitHubLine
from rig.slack import Slack


def adding(*items):
    return [{"tool": "cli.todo.add", "arguments": {"args": [item]}} for item in items]


def withdrawing(*numbers):
    return RunRequests(withdrawn=list(numbers))


def titles(todo):
    return [task["title"] for task in todo.tasks()]


def open_numbers(chat):
    return sorted(pull.number for pull in chat.desk.pulls())


def propose(chat, time, *items, **fields):
    """Have a turn propose to add `items`, and return the id of the Decision's message."""
    chat.say(time, "Propose something")
    chat.play(time, actions=adding(*items), **fields)
    return chat.last()


@pytest.fixture(autouse=True)
def in_review(desk, todo):
    desk.commit(authority("review"))


@pytest.fixture
def site(hosted):
    return Chat(hosted, GitHubLine(hosted.repo))


def test_taps_that_arrive_together_all_succeed_and_each_approval_brings_one_receipt(chat, todo):
    propose(chat, "09:00", "milk", "rum", "gin")
    propose(chat, "09:01", "eggs")
    propose(chat, "09:02", "tea")
    propose(chat, "09:03", "whisky")
    bot = chat.line.username
    for tap in ["/drop_1_2", f"/drop_1_3@{bot}", f"/approve_1@{bot}", "/approve_2 /approve_3", "/reject_4"]:
        chat.say("09:05", tap)
    said = chat.play("09:20")
    assert (titles(todo), open_numbers(chat), chat.runs) == (["milk", "eggs", "tea"], [], [])
    assert sum("eggs" in text for text in said) == 1 and "Merged" not in "".join(said)


def test_an_approval_brings_one_message_whether_of_actions_or_of_edits(chat):
    propose(chat, "09:00", "milk")
    chat.say("09:01", "/approve_1")
    (receipt,) = chat.play("09:01")
    assert "milk" in receipt
    propose(chat, "09:02", files={"notes/a.md": "Apples\n"})
    chat.say("09:03", "/approve_2")
    (receipt,) = chat.play("09:03")
    assert "Saved" in receipt and "notes/a.md" in chat.desk.files()


def test_taps_and_a_thumb_work_on_slack(desk, todo):
    with Slack() as line:
        chat = Chat(desk, line)
        propose(chat, "09:00", "milk", "rum")
        chat.command("09:01", "!drop_1_2")
        chat.command("09:02", "!approve_1")
        shown = propose(chat, "09:03", "tea")
        chat.command("09:04", ":+1::skin-tone-4:", reply_to=shown)
    assert titles(todo) == ["milk", "tea"]


def test_a_bare_approve_needs_exactly_one_open_decision(chat, todo):
    assert "No Decision is open" in chat.command("08:59", "/approve")
    propose(chat, "09:00", "milk")
    propose(chat, "09:01", "rum")
    choices = chat.command("09:02", "/approve")
    assert "/approve_1" in choices and "/approve_2" in choices and titles(todo) == []
    chat.command("09:03", "/reject_2")
    chat.command("09:04", "/approve")
    assert titles(todo) == ["milk"]


def test_a_reply_that_is_only_a_yes_or_a_no_decides(chat, todo):
    replies = ["Yes!", "ok.", "👍🏽", "Yes please, go ahead", "No, thanks", "👎"]
    shown = [propose(chat, f"09:0{index}", f"item {index}") for index in range(len(replies))]
    for reply, message in zip(replies, shown, strict=True):
        chat.say("09:10", reply, reply_to=message)
    chat.play("09:10")
    assert (titles(todo), open_numbers(chat), chat.runs) == ([f"item {index}" for index in range(4)], [], [])


def test_anything_more_or_less_than_the_owners_plain_yes_goes_to_the_role(chat, todo):
    shown = propose(chat, "09:00", "milk")
    for text in ["Yes, but make it Tuesday", "ok?", "ok...", "yes no", "no problem", "thanks", "not ok", "> yes"]:
        chat.say("09:01", text, reply_to=shown)
    chat.say("09:01", "yes", reply_to=shown, forwarded=True)
    chat.say("09:01", "yes", reply_to=shown, files={"terms.txt": b"Only on Tuesday."})
    chat.line.edit(chat.say("09:01", "Hm", reply_to=shown), "yes")
    chat.play("09:02")
    (run,) = chat.runs
    assert run.task.revises and len(run.task.said) == 11
    assert (titles(todo), open_numbers(chat)) == ([], [1])


def test_editing_a_yes_before_it_is_read_takes_it_back(chat, todo):
    shown = propose(chat, "09:00", "milk")
    message = chat.say("09:01", "Yes", reply_to=shown)
    chat.say("09:02", "/help")
    chat.line.edit(message, "Yes, but on Tuesday")
    chat.play("09:03")
    assert (titles(todo), [run.task.text for run in chat.runs]) == ([], ["Yes, but on Tuesday"])


def test_an_ok_to_a_result_keeps_nothing(chat):
    chat.desk.commit({"jobs/brief.md": job()})
    chat.play("07:00")
    chat.play("08:00")
    chat.say("08:05", "ok", reply_to=chat.last())
    chat.play("08:05")
    assert len(chat.runs) == 1 and open_numbers(chat) == [1]


def test_a_comment_that_is_only_a_yes_approves_unless_it_may_answer_something_else(site, todo):
    propose(site, "09:00", "milk", "rum")
    (number,) = open_numbers(site)
    site.say("09:01", "> rum\n\nno", on=number)
    site.play("09:01", answer="Shall I take the rum out?")
    site.say("09:02", "yes", on=number)
    site.play("09:02", answer="You can drop item 2.")
    assert (titles(todo), open_numbers(site)) == ([], [number])
    site.command("09:03", "LGTM\n\nSent from my iPhone", on=number)
    assert titles(todo) == ["milk", "rum"]


@pytest.mark.parametrize("turn", ["queued", "running"])
def test_an_approval_cannot_overtake_a_correction(chat, todo, turn):
    propose(chat, "09:00", "rum")
    chat.say("09:01", "No, that's wrong, I meant tea")
    if turn == "queued":
        chat.say("09:02", "/approve_1")
    (ticket,) = chat.desk.plan("09:02")
    if turn == "running":
        chat.say("09:02", "/approve")
        chat.desk.plan("09:02")
    assert titles(todo) == chat.news() == []
    chat.desk.publish("09:03", [ticket], [bundle(ticket, actions=adding("tea"), requests=withdrawing(1))])
    assert "1 was replaced by 2" in "".join(chat.news())
    assert (titles(todo), open_numbers(chat)) == ([], [2])
    chat.command("09:04", "/approve")
    assert titles(todo) == ["tea"]


def test_an_approval_that_waited_for_an_unrelated_turn_needs_no_second_tap(chat, todo):
    propose(chat, "09:00", "milk")
    chat.say("09:01", "What time is it?")
    chat.say("09:01", "/approve_1")
    chat.play("09:02")
    assert titles(todo) == ["milk"]


@pytest.mark.parametrize("outcome", ["failed", "blocked"])
def test_after_a_turn_that_went_wrong_an_approval_is_asked_for_again(chat, todo, outcome):
    propose(chat, "09:00", "rum")
    chat.say("09:01", "No, tea")
    chat.say("09:01", "/approve_1")
    (ticket,) = chat.desk.plan("09:01")
    chat.desk.publish("09:02", [ticket], [bundle(ticket, outcome=outcome, reason="It broke.")])
    assert "approve it again" in "".join(chat.news()) and titles(todo) == []
    chat.say("09:02", "/approve_1")
    chat.play("09:02", outcome=outcome, reason="It broke.")
    assert titles(todo) == ["rum"]


def test_a_late_tap_or_yes_is_pointed_to_the_decision_that_now_stands(chat, todo):
    first = propose(chat, "09:00", "rum")
    propose(chat, "09:01", "gin", requests=withdrawing(1))
    propose(chat, "09:02", "tea", requests=withdrawing(2))
    assert "/approve_3" in chat.command("09:03", "/approve_1")
    assert "/approve_3" in chat.command("09:04", "yes", reply_to=first)
    propose(chat, "09:05", requests=withdrawing(3))
    assert "3 was withdrawn" in chat.command("09:06", "/approve_3")
    assert titles(todo) == open_numbers(chat) == chat.desk.state()["errands"] == []


def test_only_a_turn_of_its_own_role_can_withdraw_a_decision(chat):
    chat.desk.commit({"coworkers/aide/ROLE.md": "You help.\n", "jobs/brief.md": job()})
    chat.desk.commit({"coworkers/aide/AUTHORITY.md": "Mode: review\n"})
    propose(chat, "07:00", "milk")
    chat.play("08:00", requests=withdrawing(1))
    chat.say("09:00", "@aide Withdraw it")
    assert "not withdrawn" in "".join(chat.play("09:00", requests=withdrawing(1)))
    assert 1 in open_numbers(chat)


def test_a_yes_further_down_a_slack_thread_goes_to_the_role(desk, todo):
    with Slack() as line:
        chat = Chat(desk, line)
        shown = propose(chat, "09:00", "milk", "rum")
        chat.say("09:01", "Why rum?", reply_to=shown)
        chat.play("09:01", answer="For the cake. Shall I take it out?")
        chat.say("09:02", "yes", reply_to=chat.last())
        chat.play("09:02")
        assert (titles(todo), len(chat.runs)) == ([], 1)


def test_an_ok_to_an_item_being_left_out_approves_nothing(chat, todo):
    propose(chat, "09:00", "milk", "rum")
    chat.command("09:01", "/drop_1_2")
    left_out = chat.last("Left out")
    chat.say("09:02", "ok", reply_to=left_out)
    chat.play("09:02")
    assert titles(todo) == []
    chat.command("09:03", "/approve", reply_to=left_out)
    assert titles(todo) == ["milk"]


def test_a_revision_can_be_approved_in_its_slack_thread(desk, todo):
    with Slack() as line:
        chat = Chat(desk, line)
        shown = propose(chat, "09:00", "rum")
        chat.say("09:01", "Make it tea", reply_to=shown)
        (ticket,) = desk.plan("09:01")
        desk.publish("09:01", [ticket], [bundle(ticket, actions=adding("tea"), head=desk.pulls()[0].head)])
        chat.command("09:02", "!approve_1", reply_to=shown)
    assert titles(todo) == ["tea"]


def test_a_yes_on_github_may_answer_a_question_that_was_asked_there(site, todo):
    propose(site, "09:00", "rum")
    (pull,) = site.desk.pulls()
    site.say("09:05", "Is that the right one", on=pull.number)
    site.play("09:05", answer="I must check.", wishes=RunRequests(questions=["Do you mean the dark rum?"]))
    site.say("09:06", "yes", on=pull.number)
    site.play("09:06")
    assert titles(todo) == []


def test_a_question_or_a_reminder_holds_no_tap_of_the_agents(chat):
    text = "\N{RECEIPT} Tap /approve_1 to say yes."
    chat.say("09:00", "Remind me")
    chat.play("09:00", wishes=RunRequests(questions=[text], reminders=[{"text": text, "at": "2027-01-04T09:30:00Z"}]))
    chat.play("09:30")
    sent = [message.text for message in chat.line.sent if message.text.startswith(("Question", "Reminder"))]
    assert len(sent) == 2 and not any("/approve_1" in text or "\N{RECEIPT}" in text for text in sent)
