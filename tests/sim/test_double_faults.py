"""Mishaps that take two faults, or a fault at a bad moment, each as its shortest story."""

import pytest

from quietdesk.ledger import started_actions
from quietdesk.model.action import Action
from quietdesk.model.bundle import Usage
from rig.chat import Chat
from rig.desk import LEDGER, at, authority, bundle, git, job


def add(title):
    return [Action(tool="cli.todo.add", arguments={"args": [title]})]


def titles(todo):
    return [task["title"] for task in todo.tasks()]


def rewind(desk, subject):
    """To the latest commit with that subject."""
    git(desk.store, "update-ref", f"refs/heads/{LEDGER}", git(desk.store, "rev-parse", f"{LEDGER}^{{/^{subject}}}"))


def begin(desk, mode):
    desk.commit({"jobs/a.md": job(), **authority(mode, ["cli.todo"])})
    desk.play("07:30")


@pytest.mark.parametrize("mode", ["live", "review"])
def test_an_action_that_a_rewound_ledger_holds_as_pending_is_not_sent_again(desk, todo, mode):
    begin(desk, mode)
    desk.play("08:00", actions=add("One"))
    for pull in desk.pulls():
        desk.merge(pull.number)
    desk.play("08:10")
    rewind(desk, "Record runs")
    for time in ("08:30", "08:40"):
        desk.play(time)
    assert titles(todo) == ["One"]
    assert [each["status"] for each in desk.history("actions")] == ["unknown"]


def test_a_slot_that_runs_again_after_a_rewind_does_not_act_again_but_the_next_slot_does(desk, todo):
    begin(desk, "live")
    before = git(desk.store, "rev-parse", LEDGER)
    desk.play("08:00", actions=add("Buy milk"))
    git(desk.store, "update-ref", f"refs/heads/{LEDGER}", before)
    assert [run.outcome for run in desk.play("08:30", actions=add("Get some milk"))] == ["done"]
    assert "Not performed" in desk.troubles()[0] and "rewound" in desk.troubles()[0]
    desk.play("2027-01-05T08:00Z", actions=add("Buy milk"))
    assert titles(todo) == ["Buy milk", "Buy milk"]


def test_a_comment_that_is_read_again_after_the_ledger_was_deleted_does_not_act_again(hosted, todo):
    hosted.commit(authority("live", ["cli.todo"]))
    hosted.repo.clock = lambda: at("09:00")
    hosted.repo.open_issue("Milk", "Put it on my list.")
    for time in ("09:01", "09:30"):
        assert len(hosted.play(time, actions=add(f"Milk, at {time}"))) == 1
        git(hosted.store, "update-ref", "-d", f"refs/heads/{LEDGER}")
    assert titles(todo) == ["Milk, at 09:01"]


@pytest.mark.parametrize("lost", [False, True])
def test_trouble_in_noting_an_action_neither_loses_nor_doubles_it(hosted, todo, lost):
    begin(hosted, "live")
    hosted.over_http()

    def once_it_is_started():
        if '"started"' in git(hosted.store, "show", f"{LEDGER}:state.json"):
            hosted.hub.recover()
            if started_actions.BRANCH not in hosted.refs() and not failed:
                failed.append(hosted.hub.fail("POST", "receive-pack", after=lost))

    failed = []
    hosted.hub.before("POST", "receive-pack", once_it_is_started, times=100)
    hosted.play("08:00", actions=add("One"))
    assert failed and titles(todo) == ["One"] and not hosted.troubles()


def test_a_lost_run_forfeits_what_the_runs_before_it_left_in_their_pool(desk):
    limits = "## Resource limits\n- Max spend per day: $1\n- Max spend per run: $0.8\n"
    desk.commit({"jobs/a.md": job(), "jobs/b.md": job(), "assistant/BOUNDARIES.md": limits})
    desk.play("07:30")
    tickets = desk.plan("08:00")
    desk.publish("08:05", tickets, [bundle(tickets[0], usage=Usage(cost=0.1))])
    assert [each["cost"] for each in desk.state()["spent"]] == [0.1, 0.8]


def test_a_pause_that_is_read_late_does_not_bring_back_a_slot(chat):
    begin(chat.desk, "live")
    chat.say("07:40", "/pause")
    chat.say("07:50", "/resume")
    chat.line.fail("getUpdates", 502)
    chat.play("08:00")
    assert len(chat.runs) == 1
    assert "Resumed" in "".join(chat.play("08:30")) and not chat.runs


@pytest.mark.parametrize("fault", ["Telegram is down", "the ticks fail", "it fails once, after a long sleep"])
def test_a_tick_that_did_not_read_telegram_does_not_hide_a_gap(hosted, telegram, fault):
    chat = Chat(hosted, telegram)
    chat.play("09:00")
    chat.say("10:00", "Are you there?")
    for time in ["2027-01-05T08:00Z", "2027-01-05T20:00Z"]["sleep" in fault :]:
        if fault == "the ticks fail":
            hosted.repo.failed_runs.append(at(time))
        else:
            telegram.fail("getUpdates", 401 if "sleep" in fault else 502)
            hosted.repo.scheduled_runs.append(at(time))
            chat.play(time)
    assert "between Mon 4 Jan 09:00 and Mon 4 Jan 21:00" in "".join(chat.play("2027-01-05T21:00Z"))


def test_a_tick_on_a_machine_that_is_offline_does_not_hide_a_gap(hosted, telegram):
    chat = Chat(hosted, telegram)
    chat.play("09:00")
    away = hosted.store.rename(hosted.store.with_name("away"))
    hosted.cli("tick", "--now", "2027-01-05T08:00Z", code=1)
    away.rename(hosted.store)
    assert "I did not read Telegram" in "".join(chat.play("2027-01-05T21:00Z"))


def test_a_ledger_that_is_deleted_under_a_tick_does_not_stop_it(hosted, telegram):
    chat = Chat(hosted, telegram)
    chat.play("09:00")
    hosted.hub.before("GET", "/runs", lambda: git(hosted.store, "update-ref", "-d", f"refs/heads/{LEDGER}"))
    assert "I did not read Telegram" in "".join(chat.play("2027-01-06T09:00Z"))
    assert hosted.state()["chat"]["written"] == 1


def test_writing_again_does_not_lose_a_conversation_its_place(chat):
    chat.desk.commit({"assistant/BOUNDARIES.md": "## Resource limits\n- Max LLM calls per day: 1\n"})
    chat.say("09:00", "First")
    chat.say("09:01", "Elsewhere", topic="42", group=True)
    chat.say("09:02", "Again")
    chat.play("09:03")
    assert [run.task.text for run in chat.runs] == ["First\n\nAgain"]
