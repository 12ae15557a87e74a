"""What a real agent is told of open Decisions, and which of the runner's tools it is offered."""

import json

from rig.desk import authority
from rig.turns import desk_tool, sent, tool_outputs, write_file


def offered(model):
    return {tool["name"].removeprefix("mcp__desk__") for tool in model.requests[0]["body"]["tools"]}


def test_a_plain_correction_replaces_the_decision_with_its_actions_and_edits(staffed, chat, model, todo):
    chat.desk.commit(authority("review"))
    chat.say("09:00", "Add rum, and note it")
    rum = {"tool": "cli.todo.add", "arguments": {"args": ["dark rum"]}}
    chat.play("09:00", actions=[rum], files={"notes/drinks.md": "# Drinks\n\nRum\n"})
    model.script(
        [
            desk_tool("claude", "withdraw", number=7),
            desk_tool("claude", "withdraw", number=1),
            {"tool": {"name": "Read", "input": {"file_path": "notes/drinks.md"}}},
            write_file("claude", "notes/drinks.md", "# Drinks\n\nTea\n"),
            {"text": "Tea it is."},
        ]
    )
    chat.say("09:01", "No, just note tea")
    assert "Withdrew pull request 1" in "".join(chat.tick("09:01"))
    assert "## Pull request 1" in sent(model) and '{"args":["dark rum"]}' in sent(model)
    assert "Yours are: 1" in json.dumps(tool_outputs(model))
    chat.command("09:02", "/approve")
    assert chat.desk.files(under="notes/") == {"notes/drinks.md": "# Drinks\n\nTea"}
    assert todo.tasks() == chat.desk.pulls() == []


def test_tools_that_a_run_could_not_use_are_not_offered(staffed, chat, model):
    model.script([{"text": "Hello."}])
    chat.say("09:00", "Hello")
    chat.tick("09:00")
    assert "remind" in offered(model) and not offered(model) & {"handoff", "pace", "put_off", "withdraw"}
