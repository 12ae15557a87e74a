"""A shipped coworker's first days, through the real Claude Code."""

import json

import pytest

from rig.checkout import PROJECT
from rig.desk import git
from rig.project import FIX, buggy_project, code_tool
from rig.turns import desk_tool, sent, shell, tool_outputs

pytestmark = pytest.mark.real_git


def tool(name, **arguments):
    return desk_tool("claude", name, **arguments)


def test_triage_goes_from_dry_run_to_a_fix_in_another_repository(hosted, staffed, model, hub):
    desk, project = staffed, buggy_project(staffed, hub)
    desk.write({str(path.relative_to(PROJECT)): path.read_bytes() for path in PROJECT.glob("coworkers/*/*")})
    desk.cli("hire", "triage")
    bug = hosted.repo.open_issue("add(2, 3) gives -1", "Since yesterday.")
    desk.commit({})

    def outcomes(time):
        return [(run["role"], run["task"], run["outcome"]) for run in desk.tick(time)]

    label = tool("github_label", number=bug.number, label="bug")
    model.script([label, tool("think", thought="Arithmetic reports are piling up."), {"text": "One bug."}])
    assert outcomes("10:00") == [("triage", "news", "done")]
    assert "add(2, 3) gives -1" in sent(model)
    assert outcomes("16:00") == []
    assert (bug.labels, "Would do: Put the label `bug` on" in desk.pulls()[0].body) == ([], True)

    authority = (desk.path / "coworkers/triage/AUTHORITY.md").read_text().replace("Mode: dry-run", "Mode: live")
    desk.commit({"coworkers/triage/AUTHORITY.md": authority})
    offered = {offer["name"] for offer in model.requests[-1]["body"]["tools"]}
    assert offered & {"mcp__desk__github_label", "mcp__desk__github_create_issue"} == {"mcp__desk__github_label"}
    forbidden = tool("github_label", number=bug.number, label="wontfix")
    model.script([label, forbidden, tool("ask", question="Is a wrong sum urgent?"), {"text": "Labelled, and asked."}])
    assert outcomes("2027-01-05T10:00Z") == [("triage", "news", "done")]
    assert "Arithmetic reports are piling up." in sent(model, -1)
    assert "coworkers/triage/BOUNDARIES.md:" in tool_outputs(model)[1]
    (question,) = (issue for issue in hosted.repo.issues if issue.title.startswith("Question"))
    assert (bug.labels, outcomes("2027-01-05T10:30Z")) == (["bug"], [])

    desk.commit({"coworkers/coder/TOOLS.md": code_tool(), "coworkers/coder/AUTHORITY.md": "Mode: review"})
    hosted.repo.comment(question.number, "Yes. Have it fixed.")
    turns = [
        tool("ask", question="Is a wrong sum urgent?"),
        tool("handoff", to="coder", task="Fix add(): it subtracts."),
    ]
    coding = [shell("claude", FIX), tool("code_open_pull_request", title="Fix add", body="It subtracted.")]
    model.script([*turns, {"text": "Handed on."}, *coding, {"text": "Fixed add()."}, {"text": "The coder has a fix."}])
    assert outcomes("2027-01-05T11:00Z") == [
        ("triage", "answer", "done"),
        ("coder", "handoff", "done"),
        ("triage", "reply", "done"),
    ]
    assert "Fixed add()." in sent(model, -1)
    assert "You asked that on 2027-01-05, as question 1, so it is not asked again." in json.dumps(model.requests)
    assert "ask in words that name its date or subject. The answer then was: Yes." in json.dumps(model.requests)
    assert project.pulls == []

    desk.merge(next(pull.number for pull in desk.pulls() if "coder/decision" in pull.branch))
    assert outcomes("2027-01-05T11:30Z") == []

    (fix,) = project.pulls
    code = {}
    exec(git(project.path, "show", f"{fix.branch}:calc.py"), code)
    assert (fix.title, code["add"](2, 3)) == ("Fix add", 5)
    assert [issue.title for issue in hosted.repo.issues if "Digest" not in issue.title] == [
        bug.title,
        question.title,
    ]
    day = desk.files(desk.pulls()[0].branch)["coworkers/triage/highlights/2027-01-05.md"]
    order = [
        "Denied `github.label`",
        "Asked question 1",
        "Done: Put the label",
        "You answered question 1",
        "Handed to coder",
    ]
    assert sorted(order, key=day.index) == order
