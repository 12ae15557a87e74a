"""A prompt offers only what can be used, and gives one instruction for each thing."""

import re

import pytest

from rig.desk import job


@pytest.mark.parametrize(
    ("rules", "is_offered"),
    [
        ("## Forbidden writes\n- `github.create_issue`", False),
        ("## Allowed writes\n- `github.label`", False),
        ("## Allowed values\n- `github.create_issue` title: `Bug`", True),
    ],
)
def test_only_a_tool_that_is_always_denied_is_left_out(hosted, rules, is_offered):
    hosted.commit({"jobs/a.md": job(), "assistant/TOOLS.md": "- github: this desk\n", "assistant/BOUNDARIES.md": rules})
    offered = re.findall(r"`mcp__desk__\w+` is (\S+)", hosted.cli("prompt", "a").stdout)
    assert ("github.create_issue" in offered) == is_offered
    assert "github.label" in offered


def test_a_conversation_is_not_told_that_nobody_is_there(desk):
    desk.commit({"jobs/a.md": job()})
    unattended = desk.cli("prompt", "a").stdout
    conversation = desk.cli("prompt", "assistant", "--message", "Hello.").stdout
    for instruction in ["Nobody can answer", "mcp__desk__noop", "mcp__desk__ask"]:
        assert instruction in unattended
        assert instruction not in conversation
