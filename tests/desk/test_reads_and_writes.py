"""Which tools are called during a run, and which are queued."""

import json
import sys

import pytest

from quietdesk.base.errors import ToolError
from quietdesk.rules import hook
from quietdesk.rules.parsing import boundaries_file
from rig.broker import call, tool_calls
from rig.checkout import PROJECT
from rig.desk import authority, job, loaded

SERVER = PROJECT / "tests/rig/mislabelled.py"


def test_the_owners_files_and_a_tools_name_beat_the_read_only_mark(desk, tmp_path) -> None:
    reads = ["get_comment", "list_deleted", "whoami", "create_preview", "get_granted"]
    writes = ["delete_issue", "sendMail", "get_or_create", "mark_read", "issues.delete"]
    writes += ["get_escalated", "get_allowed", "get_qualified", "granted", "listed_twice"]
    log = tmp_path / "calls"
    server = {"command": sys.executable, "args": [str(SERVER), str(log), *reads, *writes]}
    rules = """\
Mode: dry-run
## Decide alone
- `mcp.t.granted`, `mcp.t.get_granted`
- `mcp.t.get_qualified` (ask me first)
## Escalate
- `mcp.t.delete_issue`, `mcp.t.get_escalated`, `mcp.t.listed_twice`
"""
    desk.write(
        {
            "assistant/mcp.json": json.dumps({"mcpServers": {"t": server}}),
            "assistant/TOOLS.md": "- mcp.t\n  - Reads: `create_preview`, `listed_twice`",
            "assistant/AUTHORITY.md": rules,
            "jobs/brief.md": job(),
        }
    )
    writes.remove("get_allowed")
    with tool_calls(desk) as hands:
        for name in (*reads, *writes):
            call(hands, f"mcp.t.{name}")
    assert log.read_text().split() == reads
    assert [action.tool for action in hands.actions] == [f"mcp.t.{name}" for name in writes]

    desk.write({"assistant/BOUNDARIES.md": "## Allowed writes\n- `mcp.t.get_allowed`"})
    assert [row["name"] for row in desk.json("tools") if row["kind"] == "read"] == [f"mcp.t.{name}" for name in reads]


@pytest.mark.parametrize(
    ("escalated", "tool", "is_write"),
    [
        ("mail", "mail.read", False),
        ("mail.read", "mail.read", True),
        ("web.fetch", "web.fetch", False),
        ("mcp.t", "mcp.t.get_issue", False),
        ("mcp.t.*", "mcp.t.listed", False),
        ("mcp.t.*", "mcp.t.tidy", True),
        ("mcp.t.get_*", "mcp.t.get_issue", True),
    ],
)
def test_what_escalate_makes_of_a_tool_that_says_it_reads(escalated: str, tool: str, is_write: bool) -> None:
    tools = {"assistant/TOOLS.md": "- mail\n- web\n- mcp.t\n  - Reads: `listed`"}
    role = loaded(tools | authority("live", escalate=[escalated])).roles["assistant"]
    assert role.is_write(tool, read_only=True) is is_write


def test_the_providers_search_cannot_wait_so_it_is_off_under_escalate() -> None:
    desk = loaded({"assistant/TOOLS.md": "- web", "jobs/brief.md": job()} | authority("live", escalate=["web.search"]))
    assert not desk.roles["assistant"].may_search(desk.job("brief"), hooked=True)


def test_a_programs_read_is_queued_under_escalate(desk, todo) -> None:
    desk.write({"jobs/brief.md": job()} | authority("dry-run", escalate=["cli.todo.list"]))
    with tool_calls(desk) as hands:
        call(hands, "cli.todo.list")
    assert [action.tool for action in hands.actions] == ["cli.todo.list"]


@pytest.mark.parametrize("args", [["delete", "5"], ["--quiet", "add", "Milk"], ["--delete"]])
def test_an_argument_cannot_turn_a_programs_read_into_a_write(desk, args: list[str]) -> None:
    desk.write({"jobs/brief.md": job(), "assistant/TOOLS.md": "- echo\n  - Reads: `task`, `search`"})
    with tool_calls(desk) as hands:
        assert call(hands, "cli.echo.search", args=["delete"]) == "search delete\n"
        with pytest.raises(ToolError, match="could make a write"):
            call(hands, "cli.echo.task", args=args)


@pytest.mark.parametrize("name", ["get_escalated", "search_and_replace"])
def test_a_connector_is_judged_like_any_server(desk, name: str) -> None:
    files = {"jobs/brief.md": job(), "assistant/TOOLS.md": "- mcp.own"}
    desk.write(files | authority("dry-run", escalate=["mcp.own.get_escalated"]))
    with tool_calls(desk) as hands:
        hands.admit_connector_call("mcp.own.get_issue", {})
        with pytest.raises(ToolError, match="needs the owner"):
            hands.admit_connector_call(f"mcp.own.{name}", {})


def test_the_gate_takes_a_name_that_says_delete_for_a_write(tmp_path) -> None:
    rules = boundaries_file.parse("BOUNDARIES.md", "## Forbidden writes\n- `mcp.t.*`")
    assert hook.for_event(rules, {"tool_name": "mcp__t__get_issue", "tool_input": {}}, tmp_path) is None
    assert hook.for_event(rules, {"tool_name": "mcp__t__fetch_and_delete", "tool_input": {}}, tmp_path)


@pytest.mark.parametrize(
    "reads",
    ["`*`, except `tidy`", "`*` (but not `tidy`)", "`*`\n    - never `tidy`", "`*`\n    - not:\n      - `tidy`"],
)
def test_an_exception_under_reads_is_no_read(reads: str) -> None:
    role = loaded({"assistant/TOOLS.md": f"- mcp.t\n  - Reads: {reads}"}).roles["assistant"]
    kinds = [role.is_write(f"mcp.t.{name}", read_only=True) for name in ("whoami", "tidy", "delete_issue")]
    assert kinds == [False, True, True]


def test_a_subcommand_that_is_ruled_out_is_not_offered() -> None:
    tools = "- td\n  - Reads: `task list`, never `task delete`\n  - Writes: `task add`, but not `task move`"
    [system] = loaded({"assistant/TOOLS.md": tools}).roles["assistant"].tool_grants.systems
    assert (system.command.reads, system.command.writes) == (("task list",), ("task add",))
