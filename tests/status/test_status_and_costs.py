"""status, log, why, costs and the status page."""

import os
import pty
import subprocess
import sys
from contextlib import suppress
from datetime import timedelta

import pytest

from quietdesk.ledger import history
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.ledger.state import State
from quietdesk.model.bundle import Usage
from quietdesk.model.run import Run, new_id
from quietdesk.model.run_requests import RunRequests
from quietdesk.model.task import Task
from quietdesk.model.task_kinds import TASK_KINDS
from quietdesk.status import runs
from rig.desk import LEDGER, at, authority, bundle, job
from rig.launcher import PROJECT
from rig.turns import desk_tool, shell

LIMITS = {"assistant/BOUNDARIES.md": "## Resource limits\n- Max spend per day: $2\n\n## Must not run\n- `curl`\n"}


def spending(cost):
    return Usage(input_tokens=1000, cost=cost)


def now(time):
    return "--now", at(time).isoformat()


def on_a_terminal(desk, *args):
    ours, theirs = pty.openpty()
    env = {**os.environ, **desk.env, "PYTHONPATH": str(PROJECT / "runner"), "TERM": "xterm", "COLUMNS": "120"}
    with subprocess.Popen(
        [sys.executable, "-m", "quietdesk", "-C", desk.path, *args], env=env, stdout=theirs, stderr=theirs
    ):
        os.close(theirs)
        said = b""
        with suppress(OSError):
            while piece := os.read(ours, 65536):
                said += piece
    os.close(ours)
    return said.decode()


def test_status_has_roles_questions_pull_requests_and_budgets(desk):
    desk.commit({"jobs/brief.md": job()} | LIMITS)
    desk.play("07:00")
    desk.play("08:00", usage=spending(0.5), wishes=RunRequests(questions=["Is [red]this[/red] \x1b[31mfine?"]))
    found = desk.json("status", *now("09:00"))
    (role,) = found["team"]
    assert (role["mode"], role["last"], role["next"]) == ("dry-run", "2027-01-04T08:00:00Z", "2027-01-05T08:00:00Z")
    assert [each["title"] for each in found["reviews"]] == ["Assistant: brief (4 Jan)"]
    assert "$0.50 of $2.00" in desk.cli("status", *now("09:00")).stdout
    rich = on_a_terminal(desk, "status", *now("09:00"))
    assert (
        "\u2500" in rich and "Reading the desk" in rich and "Is [red]this[/red]" in rich and "\x1b[31mfine" not in rich
    )


def test_why_tells_what_woke_a_run_and_what_it_read_asked_for_and_was_denied(staffed, model, todo):
    staffed.commit({"jobs/brief.md": job()} | LIMITS | authority("review"))
    staffed.play("07:00")
    turns = [desk_tool("claude", "todo_list", args=[]), shell("claude", f"echo {todo.token}; cat assistant/plan.md")]
    turns += [shell("claude", "curl example.invalid"), desk_tool("claude", "todo_add", args=["Milk"])]
    model.script([*turns, {"text": "Done."}])
    staffed.tick("09:00")
    (row,) = staffed.json("log")
    found = staffed.json("why", row["id"][-8:])
    assert found["woke"] == "Its schedule, for 2027-01-04T08:00:00Z (1h late)"
    assert found["read"][0] == "cli.todo.list" and found["read"][1].endswith("cat assistant/plan.md")
    assert len(found["read"]) == 2 and "curl" in found["denied"][0] and found["asked"] == ["`todo add Milk`"]
    assert [each["status"] for each in found["actions"]] == ["waiting for your merge"]
    assert todo.token not in staffed.everything()
    staffed.cli("accept", next(each.number for each in staffed.pulls() if "decision" in each.branch), *now("09:05"))
    assert "done  `todo add Milk`" in staffed.cli("why", "brief").stdout
    assert "`quietdesk log` lists them" in staffed.cli("why", "nothing", code=1).stderr


@pytest.mark.parametrize("kind", TASK_KINDS)
def test_why_can_tell_of_every_kind_of_task(kind):
    now, page = at("09:00"), LedgerTransaction(State(repository=""), None)
    task = Task(kind=kind, role="triage", name="question-1", due=now, text="Which label?", sender="coder")
    run = Run(id=new_id(now), task=task, at=now, outcome="done")
    page.paths = lambda prefix: list(page.writes)
    history.record(page, run, now)
    assert ("Which label?" in runs.why(page, run.id)["woke"]) == task.is_message


def test_costs_add_up_by_the_owners_days_with_late_spend_and_project_the_month(hosted):
    hosted.env["RUNNER_ENVIRONMENT"] = "github-hosted"
    hosted.commit({"jobs/brief.md": job(), "assistant/settings.toml": 'timezone = "Asia/Tokyo"'})
    hosted.play("07:00")
    hosted.play("23:00", usage=spending(0.25), seconds=100)
    lost = hosted.plan("2027-01-05T23:00Z")
    hosted.publish("2027-01-05T23:01Z", lost, [])
    hosted.publish("2027-01-05T23:02Z", lost, [bundle(lost[0], usage=spending(0.5))])
    end = at("2027-01-06T23:00Z")
    hosted.repo.scheduled_runs = [end - timedelta(hours=hours) for hours in range(48, 0, -1)]
    found = hosted.json("costs", "--now", end.isoformat())
    assert [(each["name"], each["cost"]) for each in found["by_day"]] == [("2027-01-05", 0.25), ("2027-01-06", 0.5)]
    assert (found["total"], found["by_job"][0]["runs"], found["by_role"][0]["name"]) == (0.75, 2, "assistant")
    # In two days: one tick of 3 minutes' work, and a lost one that is not known to be billed. 25 days are left.
    assert [(each["job"], each["minutes"]) for each in found["actions"]["jobs"]] == [
        ("plan", 758),
        ("work", 41),
        ("publish", 14),
    ]
    assert "$1.79 of the $12" in hosted.cli("costs", "--now", end.isoformat()).stdout
    assert [each["outcome"] for each in hosted.json("log", "brief")] == ["failed", "done"]


def test_the_page_is_rewritten_only_when_something_happened(desk):
    team = {"coworkers/ana/ROLE.md": "Books.", "coworkers/ana/RESPONSIBILITIES.md": "- Owns: Invoices\n"}
    desk.commit({"jobs/brief.md": job()} | team)
    desk.tick("07:00")
    desk.play(
        "08:00", delivering=False, usage=spending(0.5), wishes=RunRequests(questions=["a | b ![x](http://x) @sam"])
    )
    desk.tick("08:30")
    page, before = desk.files(LEDGER)["README.md"], desk.refs()
    assert page.startswith("# The desk on Mon 4 Jan 08:30") and "Mon 04   $0.50 " + "█" * 16 in page
    assert "```mermaid" in page and page.count("Invoices") > 1 and "![x]" not in page and "@sam" not in page
    desk.tick("2027-01-05T07:00Z")
    assert desk.refs() == before


def test_bash_completes_commands_and_job_names(desk, tmp_path):
    desk.commit({"jobs/brief.md": job()})
    (tmp_path / "quietdesk").write_text(
        f'#!/bin/sh\nPYTHONPATH={PROJECT}/runner exec {sys.executable} -m quietdesk "$@"\n'
    )
    (tmp_path / "quietdesk").chmod(0o755)
    script = """eval "$(quietdesk completion bash)"
    ask() { COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); COMPREPLY=()
        _quietdesk_completion quietdesk; echo "${COMPREPLY[@]}"; }
    ask quietdesk cos; ask quietdesk run b"""
    env = {**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    assert (
        subprocess.run(["bash", "-c", script], cwd=desk.path, env=env, capture_output=True).stdout == b"costs\nbrief\n"
    )
