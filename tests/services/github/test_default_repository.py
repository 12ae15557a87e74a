"""Which repository a GitHub tool acts in when the call names none."""

import json

import pytest

from quietdesk.base.errors import DeskError, ToolError
from quietdesk.model import action_file
from quietdesk.model.action import Action
from rig.broker import call, tool_calls
from rig.desk import job

TOKEN = "- github\n  - Token: `WORK_TOKEN` for "


@pytest.fixture
def product(hosted, hub):
    """Another repository. It and the desk each have an issue 1."""
    repo = hub.create("acme/api")
    repo.open_issue("The product's", "")
    hosted.repo.open_issue("The desk's", "")
    hosted.env["WORK_TOKEN"] = hub.owner_token
    return repo


def triage(tools: str, watched: str | None = "acme/api", rules: str = "") -> dict[str, str]:
    sensor = {"name": "issues", "github": "issues"}
    if watched:
        sensor["repo"] = watched
    return {
        "coworkers/triage/ROLE.md": "Sort issues.",
        "coworkers/triage/AUTHORITY.md": "Mode: review",
        "coworkers/triage/BOUNDARIES.md": rules,
        "coworkers/triage/TOOLS.md": tools,
        "coworkers/triage/SENSORS.json": json.dumps([sensor]),
    }


def merge_decision(desk) -> str:
    """Merge the open Decision, perform its actions, and return what it showed."""
    [decision] = [pull for pull in desk.pulls() if "/decision-" in pull.branch]
    desk.merge(decision.number)
    desk.plan("08:05")
    return decision.body


def test_the_roles_one_repository_is_read_checked_shown_and_changed(hosted, product) -> None:
    hosted.commit(triage(TOKEN + "`acme/api`", rules="## Allowed values\n- `github.comment` repo: `acme/api`"))
    with tool_calls(hosted, "triage") as hands:
        call(hands, "github.label", number=1, label="bug")
        assert hands.actions[0].about == "acme/api#1: The product's"
        assert "The product's" in call(hands, "github.get_issue", number=1)
        call(hands, "github.comment", number=1, body="Thanks.")
    assert "Default: acme/api." in json.dumps(hands.tools[0].schema)

    hosted.play("08:00", actions=hands.actions)

    assert "acme/api#1" in merge_decision(hosted)
    assert (product.issues[0].labels, hosted.repo.issues[0].labels) == (["bug"], [])


@pytest.mark.parametrize(
    ("files", "job_key"),
    [
        (triage(TOKEN + "`acme/api`, `acme/web`"), "triage"),
        (triage(TOKEN + "`acme/*`"), "triage"),
        (triage(TOKEN + "`acme/api`", watched=None), "triage"),
        (triage("- github"), "triage"),
        (triage("- github: `acme/api`", watched=None), "triage"),
        ({"assistant/TOOLS.md": TOKEN + "`acme/api`", "jobs/brief.md": job()}, "brief"),
    ],
)
def test_a_role_with_several_repositories_must_name_one(hosted, product, files, job_key: str) -> None:
    hosted.write(files)
    with tool_calls(hosted, job_key) as hands:
        with pytest.raises(ToolError, match=r"Give `repo`.*acme/"):
            call(hands, "github.label", number=1, label="bug")
        assert call(hands, "github.label", repo="owner/desk", number=1, label="bug").startswith("Queued")


def test_a_role_that_can_reach_only_the_desk_needs_no_repo_in_its_field_allowlist(hosted, product) -> None:
    hosted.write(triage("- github", None, "## Tool field allowlist\n- `github.label`: number, label"))
    with tool_calls(hosted, "triage") as hands:
        call(hands, "github.label", number=1, label="bug")
    assert hands.actions[0].arguments == {"repo": "owner/desk", "number": 1, "label": "bug"}


def test_a_stored_action_with_no_repo_keeps_the_target_that_it_was_shown_with(hosted, product) -> None:
    hosted.commit(triage(TOKEN + "`acme/api`"))
    stored = Action(tool="github.label", arguments={"number": 1, "label": "bug"}, about="owner/desk#1: The desk's")
    hosted.play("08:00", actions=[stored])
    merge_decision(hosted)
    assert (product.issues[0].labels, hosted.repo.issues[0].labels) == ([], ["bug"])


def test_an_edit_cannot_drop_the_repository() -> None:
    action = Action(tool="github.label", arguments={"repo": "acme/api", "number": 1, "label": "bug"})
    text = action_file.render(action).replace("- repo: acme/api\n", "")
    with pytest.raises(DeskError, match="repo"):
        action_file.edited(action, "001-github-label.md", text)
