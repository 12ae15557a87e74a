"""What a killed `serve` or tick had claimed is taken back at once, and what a living one holds is not."""

import shutil
from contextlib import closing
from datetime import UTC, datetime

import pytest

from quietdesk import work
from quietdesk.context import Context
from quietdesk.deliver.lease import DeliveryLease
from quietdesk.tick import tick
from rig.desk import at, bundle, job
from test_serve import heard, serving, until

LIMITS = {"assistant/BOUNDARIES.md": "## Resource limits\n- Max spend per day: $10\n- Max spend per run: $2\n"}


class Killed(BaseException):
    pass


def tick_with(monkeypatch, desk, time, working):
    """Run a whole tick, with `working(tickets, send)` in place of the work stage."""
    monkeypatch.setattr(work, "work", lambda office, tickets, send, *rest: working(tickets, send))
    with desk.office(time) as office:
        return tick(office)


def answer(tickets, send):
    for ticket in tickets:
        send(ticket.run, bundle(ticket, "Here it is."))


def killed_tick(monkeypatch, desk, time):
    """Run a tick that dies once it has claimed its runs."""

    def die(*args):
        raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr("quietdesk.publish.publish", die)
        tick_with(patch, desk, time, die)


def test_serve_answers_at_once_after_a_kill_and_charges_what_was_spent(staffed, chat, model):
    staffed.commit(LIMITS)
    chat.line.now = datetime.now(UTC)
    look = {"tool": {"name": "Bash", "input": {"command": "true"}}, "usage": [50_000, 0]}
    model.script([look, {"delay": 120}, {"text": "Here it is."}])
    chat.line.say("Are you there?")
    with staffed.spawn("serve") as first:
        try:
            until(lambda: len(model.requests) == 2)
        finally:
            first.kill()
    with serving(chat):
        until(lambda: heard(chat, "Here it is."))
    state = staffed.state()
    lost, answered = (spend["cost"] for spend in state["spent"])
    assert 0.2 < lost < 0.3 and answered < 0.01, "One request was answered for $0.20, and one was under way."
    assert staffed.history()[0]["usage"]["cost"] == lost
    assert (len(chat.line.sent), state["claims"], state["troubles"]) == (1, {}, {})


def test_the_next_tick_runs_what_a_killed_tick_had_claimed(chat, monkeypatch):
    desk = chat.desk
    desk.commit(LIMITS | {"jobs/brief.md": job()})
    chat.play("07:00")
    chat.say("08:00", "Hello")
    killed_tick(monkeypatch, desk, "08:00")
    report = tick_with(monkeypatch, desk, "08:01", answer)
    assert sorted(run.task.name for run in report.runs if run.outcome == "done") == ["brief", "chat"]
    assert sum(spend["cost"] for spend in desk.state()["spent"]) == 0
    assert not [said for said in chat.news() if "stopped" in said]
    assert list((desk.path / ".git/quietdesk").glob("*/*.*")) == []


def test_a_stopped_tick_is_charged_for_no_run_that_it_never_began_and_the_next_waits_for_none(chat, monkeypatch):
    chat.desk.commit(LIMITS | {"jobs/brief.md": job()})
    chat.play("07:00")
    chat.say("08:00", "Hello")

    def interrupted(office, tickets, send, *rest):
        office.stop.set()
        send(tickets[0].run, bundle(tickets[0], "", outcome="failed", reason="The tick was interrupted."))
        raise KeyboardInterrupt

    monkeypatch.setattr(work, "work", interrupted)
    with chat.desk.office("08:00") as office, pytest.raises(KeyboardInterrupt):
        tick(office)
    assert chat.desk.state()["claims"] == {}
    assert [spend["cost"] for spend in chat.desk.state()["spent"] if spend["cost"] >= 1] == []
    report = tick_with(monkeypatch, chat.desk, "08:01", answer)
    assert sorted(run.task.name for run in report.runs if run.outcome == "done") == ["brief", "chat"]


def test_a_message_that_kills_every_tick_is_not_restarted_for_ever(chat, monkeypatch):
    chat.say("08:00", "Hello")
    for _ in range(4):
        killed_tick(monkeypatch, chat.desk, "08:00")
    tick_with(monkeypatch, chat.desk, "08:01", lambda *args: pytest.fail("It was restarted again."))
    (said,) = chat.news()
    assert "Quietdesk was stopped while it ran." in said


def test_a_claim_that_expired_elsewhere_is_charged_what_it_really_cost(chat, monkeypatch):
    chat.desk.commit(LIMITS)
    chat.say("08:00", "Hello")
    killed_tick(monkeypatch, chat.desk, "08:00")
    chat.desk.plan("10:00")
    assert [spend["cost"] for spend in chat.desk.state()["spent"]] == [2]
    tick_with(monkeypatch, chat.desk, "10:01", answer)
    assert [spend["cost"] for spend in chat.desk.state()["spent"]] == [0]


def test_a_living_tick_keeps_its_claims_against_this_clone_and_a_copy_of_it(hosted, monkeypatch, tmp_path):
    hosted.commit({"jobs/brief.md": job()})
    hosted.plan("07:00")

    def working(tickets, send):
        copy = shutil.copytree(hosted.path, tmp_path / "copy")
        for folder in (hosted.path, copy):
            with Context(folder, hosted.env, lambda: at("08:01")) as office:
                assert tick(office).runs == []
        answer(tickets, send)

    assert [run.outcome for run in tick_with(monkeypatch, hosted, "08:00", working).runs] == ["done"]


def test_the_claims_of_the_workflows_plan_stage_outlive_its_process(desk, monkeypatch):
    desk.commit({"jobs/brief.md": job()})
    desk.plan("07:00")
    desk.cli("stage", "plan", "--now", at("08:00").isoformat())
    assert tick_with(monkeypatch, desk, "08:01", answer).runs == []
    assert len(desk.state()["claims"]) == 1


def test_the_delivery_lease_ends_with_its_holder(chat):
    chat.say("08:00", "Hello")
    chat.play("08:00", delivering=False)
    with closing(Context(chat.desk.path, chat.desk.env, lambda: at("08:00"))) as office:
        assert DeliveryLease(office).acquire()
        assert chat.play("08:01") == []
    assert chat.play("08:02") == ["The result."]
