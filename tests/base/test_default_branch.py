"""A local desk whose branch is neither main nor master. Looking at a proposal must never approve it."""

import pytest

from quietdesk.base.errors import DeskError
from quietdesk.base.git.checkout import Checkout
from quietdesk.model.action import Action
from rig.desk import authority, git, job


@pytest.fixture
def decision(desk, todo):
    """An open Decision to add a task, on a desk whose branch is still main."""
    desk.commit({"jobs/a.md": job(), **authority("review")})
    desk.play("07:30")
    desk.play("08:00", actions=[Action(tool="cli.todo.add", arguments={"args": ["Pay rent"]})])
    return next(pull for pull in desk.pulls() if "/decision-" in pull.branch)


@pytest.mark.parametrize("how", [[], ["--detach"], ["-b", "look"], ["-b", "main"]])
def test_checking_out_a_decision_approves_nothing_and_merging_it_does(desk, todo, decision, how):
    git(desk.path, "branch", "-m", "trunk")
    desk.play("08:10")
    git(desk.path, "checkout", "-q", *how, decision.branch)
    desk.play("08:20")
    assert todo.tasks() == []

    git(desk.path, "checkout", "-q", "trunk")
    desk.merge(decision.number)
    desk.play("08:30")
    assert [task["title"] for task in todo.tasks()] == ["Pay rent"]


def test_a_desk_that_is_first_seen_on_a_decision_finds_its_own_branch(desk, todo, decision):
    git(desk.path, "branch", "-m", "trunk")
    git(desk.path, "checkout", "-q", decision.branch)
    desk.play("08:20")
    assert todo.tasks() == []


def test_a_branch_that_could_be_a_copy_of_a_decision_is_not_guessed_at(desk, todo, decision):
    git(desk.path, "branch", "-m", "trunk")
    git(desk.path, "checkout", "-q", "-b", "look", decision.branch)
    with pytest.raises(DeskError, match=r"git config quietdesk\.branch NAME"):
        desk.play("08:20")
    git(desk.path, "config", "quietdesk.branch", "trunk")
    desk.play("08:30")
    assert todo.tasks() == []


def test_the_branch_is_found_again_after_it_is_renamed(desk):
    for name in ("trunk", "desk", "main"):
        git(desk.path, "branch", "-m", name)
        assert Checkout(desk.path).default_branch() == name


def test_a_clone_takes_the_default_branch_of_its_origin(desk, tmp_path):
    git(desk.path, "branch", "-m", "trunk")
    git(tmp_path, "clone", "-q", desk.path, "clone")
    git(tmp_path / "clone", "checkout", "-q", "-b", "experiment")
    assert Checkout(tmp_path / "clone").default_branch() == "trunk"
