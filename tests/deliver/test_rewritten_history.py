"""Open pull requests after the owner has force-pushed a file out of the default branch."""

import pytest

from rig.desk import bundle, git, job

pytestmark = pytest.mark.real_git

PRIVATE = "notes/private.md"


@pytest.fixture
def desk_with_a_secret(either):
    either.commit({"jobs/brief.md": job(schedule="hourly"), "notes/list.md": "- bread\n"})
    either.commit({PRIVATE: "The safe opens with 4711.\n", "notes/list.md": "- bread\n- 4711\n"})
    either.plan("07:30")
    return either


def remove_the_last_commit(desk):
    git(desk.path, "reset", "-q", "--hard", "HEAD~1")
    if desk.repo:
        git(desk.path, "push", "-q", "--force", desk.store, "main")


def assert_gone(desk):
    assert "4711" not in git(desk.store, "log", "-p", "main")


def test_merging_the_work_pull_request_does_not_bring_it_back(desk_with_a_secret):
    desk = desk_with_a_secret
    desk.play("08:00", answer="First.")
    desk.play("09:00", answer="Second.")
    desk.commit({"notes/mine.md": "Mine.\n"}, desk.pulls()[0].branch)
    remove_the_last_commit(desk)
    desk.plan("09:30")
    assert "4711" not in git(desk.store, "log", "-p", desk.pulls()[0].branch)
    desk.play("10:00", answer="Third.")
    (pull,) = desk.pulls()
    desk.merge(pull.number)
    assert_gone(desk)
    assert (pull.number, len(desk.files(under="assistant/results/"))) == (1, 3)
    assert desk.files()["notes/mine.md"] == "Mine."


def test_a_decision_keeps_its_own_lines_and_no_others(desk_with_a_secret):
    desk = desk_with_a_secret
    files = {"notes/list.md": "- bread\n- 4711\n- milk\n", PRIVATE: "The safe opens with 4711.\nIt is green.\n"}
    desk.play("08:00", files=files)
    remove_the_last_commit(desk)
    desk.plan("08:30")
    decision = desk.pulls()[0]
    desk.merge(decision.number)
    assert_gone(desk)
    assert desk.files(under="notes/") == {"notes/list.md": "- bread\n- milk"}
    assert "4711" not in decision.body


def test_nor_does_a_run_that_was_under_way(desk_with_a_secret):
    desk = desk_with_a_secret
    tickets = desk.plan("08:00")
    remove_the_last_commit(desk)
    desk.publish("08:05", tickets, [bundle(tickets[0], files={"notes/new.md": "New.\n"})])
    for pull in desk.pulls():
        desk.merge(pull.number)
    assert_gone(desk)
    assert desk.files()["notes/new.md"] == "New."


def test_accept_refuses_until_it_is_rebuilt(desk_with_a_secret):
    desk = desk_with_a_secret
    desk.play("08:00")
    remove_the_last_commit(desk)
    assert "would bring back commits" in desk.cli("accept", 1, code=1).stderr


def test_an_ordinary_commit_rebuilds_nothing(desk_with_a_secret):
    desk = desk_with_a_secret
    desk.play("08:00")
    desk.commit({"notes/more.md": "More.\n"})
    before = desk.refs()
    desk.plan("08:30")
    assert desk.refs() == before
