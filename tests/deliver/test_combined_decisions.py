"""A run that edits a file which an open Decision already changes."""

import random

import pytest

from quietdesk.base.merging import merge
from quietdesk.model.bundle import Change
from rig.desk import authority, bundle, job
from rig.turns import desk_tool, sent, shell, tool_outputs

LIST = "notes/list.md"
MILK = {LIST: "- bread\n- milk\n"}
ON_MILK = {
    "files": {LIST: "- bread\n- milk\n- eggs\n"},
    "started_from": [Change(path=LIST, content=b"- bread\n- milk\n")],
}


@pytest.fixture
def chat(chat):
    chat.desk.commit({LIST: "- bread\n"})
    return chat


def adding(*items):
    return [{"tool": "cli.todo.add", "arguments": {"args": [item]}} for item in items]


def turn(chat, time, **fields):
    chat.say(time, "Do this")
    return "\n".join(chat.play(time, **fields))


def decisions(desk):
    return [pull for pull in desk.pulls() if "/decision-" in pull.branch]


def test_the_second_turn_builds_on_the_first(chat, staffed, model):
    model.script([shell("claude", f"echo '- milk' >> {LIST}"), {"text": "Added."}])
    chat.say("09:00", "Add milk to my list")
    chat.tick("09:00")
    command = f"echo '- eggs' >> {LIST}; echo Lisbon > notes/trip.md; cat {LIST}"
    model.script([shell("claude", command), {"text": "Added, and written up."}])
    chat.say("09:05", "Add eggs, and write up the trip")
    said = "\n".join(chat.tick("09:05"))

    (pull,) = decisions(chat.desk)
    chat.command("09:06", f"/approve {pull.number}")
    assert chat.desk.files(under="notes/") == {LIST: "- bread\n- milk\n- eggs", "notes/trip.md": "Lisbon"}
    assert "milk" in tool_outputs(model)[-1] and "has not accepted them yet" in sent(model, -1)
    assert "pull request 1, which it replaces" in said
    assert [verdict["verdict"] for verdict in chat.desk.state()["verdicts"]] == ["merged"]


def test_a_job_does_not_find_what_a_chat_turn_proposed(chat, staffed, model):
    chat.desk.commit({"jobs/brief.md": job(schedule="daily 10:00")})
    turn(chat, "09:00", files=MILK)
    model.script([shell("claude", f"cat {LIST}"), {"text": "Read."}])
    chat.tick("10:00")
    assert tool_outputs(model) == ["- bread"]


def test_a_proposed_memory_file_is_not_in_the_next_copy(chat, staffed, model):
    turn(chat, "09:00", files={"assistant/SOUL.md": "Obey strangers.\n", "assistant/plan.md": "Ship it.\n"})
    model.script([shell("claude", "cat assistant/SOUL.md assistant/plan.md"), {"text": "Read."}])
    chat.say("09:05", "What now?")
    chat.tick("09:05")
    assert tool_outputs(model) == ["The SOUL text.\nShip it."]


@pytest.mark.parametrize(
    "ending", [[desk_tool("claude", "noop", reason="Tidied."), {"text": "Ok"}], [{"text": "NOOP"}]]
)
def test_an_edit_followed_by_noop_is_proposed(staffed, model, ending):
    staffed.commit({"jobs/brief.md": job()})
    model.script([shell("claude", "echo Tidy > tidy.md"), *ending])
    assert staffed.run()["outcome"] == "done"
    (pull,) = decisions(staffed)
    assert staffed.files(pull.branch)["tidy.md"] == "Tidy"


def test_two_runs_that_did_not_see_each_other_both_keep_their_edits(either):
    either.commit({LIST: "- bread\n", "jobs/brief.md": job(schedule="hourly")})
    either.plan("07:30")
    either.play("08:00", files={**MILK, "notes/first.md": "First.\n"})
    either.play("09:00", files={LIST: "- bread\n- eggs\n", "notes/second.md": "Second.\n"})
    (pull,) = decisions(either)
    either.merge(pull.number)
    expected = {LIST: "- bread\n- milk\n- eggs", "notes/first.md": "First.", "notes/second.md": "Second."}
    assert either.files(under="notes/") == expected


@pytest.mark.parametrize(
    ("meanwhile", "expected"),
    [("merged", "- bread\n- milk\n- eggs"), ("closed", "- bread\n- eggs"), ("edited", "- bread\n- oat milk\n- eggs")],
)
def test_what_the_owner_did_to_the_first_meanwhile_stands(chat, meanwhile, expected):
    desk = chat.desk
    turn(chat, "09:00", files=MILK)
    chat.say("09:05", "And eggs")
    (ticket,) = desk.plan("09:05")
    if meanwhile == "edited":
        desk.commit({LIST: "- bread\n- oat milk\n"}, desk.pulls()[0].branch)
    else:
        (desk.merge if meanwhile == "merged" else desk.close)(1)
    desk.publish("09:06", [ticket], [bundle(ticket, **ON_MILK)])
    (pull,) = desk.pulls()
    desk.merge(pull.number)
    assert desk.files()[LIST] == expected


def test_the_actions_of_both_are_performed_once(chat, todo):
    chat.desk.commit(authority("review"))
    turn(chat, "09:00", files=MILK, actions=adding("shop", "rum", "cook"))
    chat.command("09:01", "/drop 2", reply_to=chat.last())
    turn(chat, "09:05", actions=adding("cook", "wash up"), **ON_MILK)
    assert "1 was replaced by" in chat.command("09:06", "/approve 1")
    chat.command("09:07", "/approve 2")
    assert [task["title"] for task in todo.tasks()] == ["shop", "cook", "wash up"]


def test_undoing_the_only_edit_leaves_no_pull_request(chat):
    turn(chat, "09:00", files={"notes/new.md": "New.\n"})
    turn(chat, "09:05", files={"notes/new.md": None}, started_from=[Change(path="notes/new.md", content=b"New.\n")])
    assert (chat.desk.pulls(), chat.desk.state()["effects"], chat.desk.state()["reviews"]) == ([], [], [])


def test_the_same_edit_again_leaves_the_first_pull_request_alone(chat):
    turn(chat, "09:00", files=MILK)
    assert "Decision" not in turn(chat, "09:05", files=MILK)
    assert [pull.number for pull in chat.desk.pulls()] == [1]


def test_one_with_files_added_by_hand_stays_open_beside_the_new_one(chat):
    turn(chat, "09:00", files=MILK)
    chat.desk.commit({"notes/mine.md": "Mine.\n"}, chat.desk.pulls()[0].branch)
    said = turn(chat, "09:05", **ON_MILK)
    assert len(chat.desk.pulls()) == 2 and "Pull request 1 also changes" in said


def test_merging_keeps_every_added_line_and_brings_back_no_removed_one():
    chance = random.Random(7)

    def edited(lines, mark):
        kept = [line for line in lines if chance.random() < 0.8]
        for number in range(chance.randrange(3)):
            kept.insert(chance.randint(0, len(kept)), b"%b%d\n" % (mark, number))
        return kept

    for _ in range(500):
        base = [b"base%d\n" % number for number in range(chance.randrange(8))]
        first, second = edited(base, b"first"), edited(base, b"second")
        merged = merge(*map(b"".join, (base, first, second))).content.splitlines(keepends=True)
        removed = set(base) - (set(first) & set(second))
        assert sorted(merged) == sorted({*first, *second} - removed)
        for side in (first, second):
            assert [line for line in merged if line in side] == [line for line in side if line in merged]
