"""What the Work pull request of a forgetting does to results, and what its merge does to a proposed forgetting."""

import pytest

from quietdesk.model.memory import MemoryRequest
from quietdesk.model.run_requests import RunRequests
from rig.desk import at

FACT = "The owner has diabetes."
FORGET = RunRequests(memory_requests=[MemoryRequest(kind="forget", text=FACT)])


def tell_the_fact(chat):
    chat.say("08:00", "Book the train")
    chat.play("08:00")
    chat.say("09:00", "I have diabetes")
    wishes = RunRequests(memory_requests=[MemoryRequest(kind="remember", text=FACT)], thoughts=["Watch their glucose."])
    chat.play("09:00", answer="I will keep glucose in mind.", wishes=wishes)


def prompt(desk):
    return str(desk.json("prompt", "assistant", "--message", "Hello", "--now", at("12:00").isoformat()))


@pytest.mark.parametrize("merged_first", [False, True])
def test_merging_a_forgetting_leaves_nothing_of_its_turns_in_the_desk(chat, merged_first):
    desk = chat.desk
    tell_the_fact(chat)
    if merged_first:
        chat.command("09:01", "/approve 1")
    chat.say("10:00", "Forget that I have diabetes")
    chat.play("10:00", answer="No more talk of glucose.", wishes=FORGET)
    (pull,) = desk.pulls()
    assert "glucose" not in pull.body

    assert "Saved" in chat.command("10:01", f"/approve {pull.number}")
    files = str(desk.files())
    assert "diabetes" not in files and "glucose" not in files and "Book the train" in files


def test_dropping_a_forgetting_brings_back_the_fact_and_the_result_that_were_waiting(chat):
    desk = chat.desk
    tell_the_fact(chat)
    chat.say("10:00", "Forget that I have diabetes")
    chat.play("10:00", wishes=FORGET)
    chat.command("10:01", "/drop 3", reply_to=chat.last())
    desk.merge(1)
    assert "keep glucose in mind" in str(desk.files(under="assistant/results/")) and FACT in prompt(desk)


@pytest.mark.parametrize("verdict", ["/approve 2", "/reject 2", "/drop 3"])
def test_a_request_in_other_words_takes_hold_only_when_it_is_merged(chat, verdict):
    desk = chat.desk
    tell_the_fact(chat)
    chat.command("09:01", "/approve 1")
    chat.say("10:00", "I would rather you did not know about my diabetes")
    chat.play("10:00", wishes=FORGET)
    assert FACT in prompt(desk)

    chat.command("10:01", verdict, reply_to=chat.last())
    if verdict.startswith("/drop"):
        desk.merge(2)
    told = prompt(desk)
    stays = not verdict.startswith("/approve")
    assert ["diabetes" in told, "glucose" in told, bool(desk.json("search", "diabetes"))] == [stays] * 3
