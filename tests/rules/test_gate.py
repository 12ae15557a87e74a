"""`quietdesk gate`, as an agent CLI calls it."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import quietdesk
from quietdesk.base.errors import DeskError
from quietdesk.base.paths import cache_dir
from quietdesk.rules.gate import judge

pytestmark = pytest.mark.slow

FILE = "assistant/BOUNDARIES.md"
RULES = """\
- Never touch `finance/`
- Never mention "Payroll"
- Max `mcp.tracker.save_comment` per hour: 4
- Max LLM calls per day: 40
- Be kind
"""


def event(tool, **arguments):
    return json.dumps({"hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": arguments}).encode()


BANNED, HARMLESS = event("Write", file_path="finance/q3.md"), event("Bash", command="git status")
COMMENT = event("mcp__tracker__save_comment", body="thanks")


def run(cwd, stdin, *words, first=()):
    env = {**os.environ, "PYTHONPATH": os.pathsep.join([*first, str(Path(quietdesk.__file__).parents[1])])}
    command = [sys.executable, "-m", "quietdesk", *map(str, words)]
    done = subprocess.run(command, cwd=cwd, env=env, input=stdin, capture_output=True, timeout=60)
    return done.returncode, done.stdout.decode(), done.stderr.decode()


@pytest.fixture
def root(tmp_path):
    (tmp_path / "desk/assistant").mkdir(parents=True)
    (tmp_path / "desk" / FILE).write_text(RULES)
    return tmp_path / "desk"


def test_it_allows_in_silence_and_denies_with_the_rule(root):
    assert run(root, HARMLESS, "gate") == (0, "", "")
    assert run(root, BANNED, "gate") == (2, "", f"Denied by {FILE}:1: Never touch `finance/`.\n")


def test_the_rules_are_found_from_a_subfolder_by_desk_by_name_or_from_the_event(root):
    assert run(root / "assistant", BANNED, "gate")[2].startswith(f"Denied by {FILE}:1:")
    inside = json.dumps(json.loads(BANNED) | {"cwd": str(root)}).encode()
    for words in (
        ["-C", root, "gate"],
        [f"-C{root}", "gate"],
        ["gate", "--boundaries", root / FILE],
        ["gate", f"--boundaries=desk/{FILE}"],
        ["gate"],
    ):
        code, _, reason = run(root.parent, inside, *words)
        assert code == 2 and f"{FILE}:1:" in reason


def test_a_desk_without_rules_allows_but_a_folder_that_is_no_desk_does_not(root):
    (root / FILE).unlink()
    assert run(root, BANNED, "gate") == (0, "", "")
    code, _, reason = run(root.parent, HARMLESS, "gate")
    assert code == 2 and "not in a desk" in reason


@pytest.mark.parametrize("stdin", [b"", b"not JSON", b"\xff", b"[]", b"{}", b"[" * 100_000], ids=lambda each: each[:8])
def test_input_that_is_no_event_denies(root, stdin):
    code, out, reason = run(root, stdin, "gate")
    assert (code, out) == (2, "") and "not a pre-tool hook event" in reason


def test_a_named_file_that_is_missing_denies(root):
    code, _, reason = run(root, HARMLESS, "gate", "--boundaries", "gone.md")
    assert code == 2 and "gone.md" in reason and "cannot be read" in reason


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (Path.mkdir, "cannot be read"),
        (lambda file: file.symlink_to("gone.md"), "cannot be read"),
        (lambda file: file.write_text(RULES, encoding="utf-16"), "not UTF-8"),
        (lambda file: file.write_text("x" * 300_000), "200 kB"),
    ],
)
def test_a_desks_rules_that_cannot_be_read_are_a_fault(root, spoil, cause):
    (root / FILE).unlink()
    spoil(root / FILE)
    with pytest.raises(DeskError, match=cause):
        judge(HARMLESS, root, None, 0)


@pytest.mark.parametrize(("library", "code"), [("markdown_it", 2), ("click", 0), ("pydantic", 0)])
def test_a_broken_library_denies_and_the_heavy_ones_are_not_loaded(root, tmp_path, library, code):
    (tmp_path / f"{library}.py").write_text("raise ImportError('broken on purpose')")
    status, _, reason = run(root, HARMLESS, "gate", first=[str(tmp_path)])
    assert (status, "broken on purpose" in reason) == (code, bool(code))


def test_the_rules_cannot_be_edited_but_can_be_read(root):
    (root / "rules.md").write_text(RULES)
    (root / "link").symlink_to("rules.md")
    for stdin in (
        event("Edit", file_path="rules.md"),
        event("write_file", path="link"),
        event("Write", file_path="BOUNDARIES.md"),
        event("apply_patch", command="*** Delete File: rules.md"),
        event("Bash", command="echo > rules.md"),
        event("Bash", command="cd assistant && rm ../rules.md"),
    ):
        assert "only the owner changes" in judge(stdin, root, root / "rules.md", 0)
    for stdin in (event("Read", file_path="rules.md"), event("Bash", command="cat rules.md")):
        assert judge(stdin, root, root / "rules.md", 0) is None


def test_a_rate_holds_across_processes_that_race(root):
    with ThreadPoolExecutor(7) as pool:
        answers = list(pool.map(lambda _: run(root, COMMENT, "gate"), range(7)))
    assert sorted(code for code, _, _ in answers) == [0, 0, 0, 0, 2, 2, 2]
    assert all(f"{FILE}:3:" in reason for code, _, reason in answers if code)


def test_a_rate_rolls_and_counts_only_the_calls_that_went_ahead(root):
    assert ":2:" in judge(event("mcp__tracker__save_comment", body="Payroll"), root, None, 0)
    times = (0, 10, 20, 30, 40, 3599, 3600, 3601)
    assert [now for now in times if judge(COMMENT, root, None, now)] == [40, 3599, 3601]
    assert judge(event("mcp__tracker__save_issue"), root, None, 3601) is None


def test_a_damaged_tally_denies_and_says_what_to_do(root):
    judge(COMMENT, root, None, 0)
    (tally,) = cache_dir().glob("gate/*.json")
    tally.write_text("[")
    code, _, reason = run(root, COMMENT, "gate")
    assert code == 2 and f"{tally} is damaged. Delete it." in reason


def test_the_list_does_not_claim_budgets(root):
    code, out, _ = run(root, b"", "gate", "--list")
    assert code == 0 and "3 rules enforced, 2 not" in out
    assert "line 4: not held here" in out and "line 5: advice" in out
