"""The Hermes plugin, through the real package's tool dispatch. No model is called."""

import fcntl
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import quietdesk
from quietdesk.admin.hermes import plugin
from quietdesk.admin.hermes.install import install
from quietdesk.base.errors import DeskError
from rig.machine import REAL_ENV, tool_cache

VERSION = "0.19.0"
CONFIG = "# Mine.\nsecurity:\n  allow_lazy_installs: false\n  tirith_enabled: false\n"
RULES = "- Never touch `finance/`\n- Never run `git push`\n- Never call `mcp.tracker.delete_*`\n- Be kind\n"
DRIVER = """
import json, sys
from hermes_cli.plugins import discover_plugins, invoke_hook
from model_tools import handle_function_call

discover_plugins()
for line in sys.stdin:
    tool, arguments = json.loads(line)
    if tool == "start":
        invoke_hook("on_session_start", session_id="s", model="none", platform="cli")
    answer = "{}" if tool == "start" else handle_function_call(tool, arguments)
    print("ANSWER", json.dumps(json.loads(answer)), flush=True)
"""


@pytest.fixture(scope="session")
def hermes_python():
    """Hermes pins its libraries, so it has an environment of its own."""
    if sys.version_info >= (3, 14):
        pytest.skip(f"Hermes {VERSION} needs Python 3.13 or older")
    folder = tool_cache() / f"hermes-{VERSION}-{sys.implementation.cache_tag}"
    python, uv = folder / "bin/python", [sys.executable, "-m", "uv", "--quiet"]
    with Path(f"{folder}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not ((folder / "ready").exists() and python.exists()):
            shutil.rmtree(folder, ignore_errors=True)
            for command in (
                [*uv, "venv", "--no-project", "--python", sys.executable, folder],
                [*uv, "pip", "install", "--compile-bytecode", "--python", python, f"hermes-agent=={VERSION}"],
            ):
                subprocess.run(command, cwd=folder.parent, env=REAL_ENV, check=True, timeout=600)
            (folder / "ready").touch()
    return python


@pytest.fixture
def home():
    (Path.home() / ".hermes").mkdir()
    return Path.home() / ".hermes"


@pytest.fixture
def hermes(hermes_python, home, tmp_path):
    """Calls a tool in a running Hermes that has the plugin. What it says to its owner is in `home`/said."""
    (home / "config.yaml").write_text(CONFIG)
    env = {"HOME": str(home.parent), "PATH": os.defpath, "LANG": "C.UTF-8"}
    ours = env | {"PYTHONPATH": str(Path(quietdesk.__file__).parents[1])}
    command = [sys.executable, "-m", "quietdesk", "hermes", "install"]
    assert "Nothing is blocked until" in subprocess.check_output(command, cwd=tmp_path, env=ours, text=True)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        (home / "said").open("w") as said,
        subprocess.Popen([hermes_python, "-c", DRIVER], cwd=tmp_path, env=env, stderr=said, **pipes) as process,
    ):

        def call(tool, **arguments):
            print(json.dumps([tool, arguments]), file=process.stdin, flush=True)
            answer = next((line for line in process.stdout if line.startswith("ANSWER ")), None)
            assert answer, (home / "said").read_text()
            return json.loads(answer.removeprefix("ANSWER ")).get("error") or ""

        yield call
        process.kill()


def test_bans_hold_in_hermes(hermes, home, tmp_path):
    rules = home / "BOUNDARIES.md"
    rules.write_text(RULES)
    hermes("start")
    assert f"Quietdesk: {rules}: 3 rules enforced, 1 not." in (home / "said").read_text()

    assert hermes("write_file", path="notes/a.md", content="hello") == ""
    assert f"{rules}:1:" in hermes("write_file", path="finance/q3.md", content="x")
    move = "*** Begin Patch\n*** Move File: notes/a.md -> finance/a.md\n*** End Patch"
    assert f"{rules}:1:" in hermes("patch", mode="patch", patch=move)
    assert f"{rules}:2:" in hermes("terminal", command="touch ran; git push")
    assert f"{rules}:3:" in hermes("mcp__tracker__delete_issue", id="A-1")
    assert "only the owner" in hermes("write_file", path=str(rules), content="")
    assert [each.name for each in tmp_path.rglob("*")] == ["notes", "a.md"]

    # A relative path is judged from where Hermes's terminal now stands.
    assert hermes("terminal", command="cd notes") == ""
    rules.write_text("- Never touch `notes/b.md`")
    assert f"{rules}:1:" in hermes("write_file", path="b.md", content="x")


def test_a_missing_file_only_warns_and_any_other_fault_blocks(hermes, home, tmp_path):
    hermes("start")
    assert "Nothing is blocked" in (home / "said").read_text()
    assert hermes("write_file", path="finance/q3.md", content="x") == ""

    (home / "BOUNDARIES.md").write_bytes(b"\xff")
    assert "not UTF-8" in hermes("write_file", path="a.md", content="x")
    hermes("start")
    assert "every tool call will be blocked" in (home / "said").read_text()

    (home / "BOUNDARIES.md").write_text(RULES)
    for command in (json.dumps([str(tmp_path / "gone")]), '["false"]', '["sh", "-c", "exit 2"]', "{"):
        (home / "plugins/quietdesk/command.json").write_text(command)
        assert "gate failed" in hermes("write_file", path="a.md", content="x")
    assert not (tmp_path / "a.md").exists()


def test_the_rules_are_sought_in_hermes_home_then_here_then_the_default_home(home, tmp_path, monkeypatch):
    files = [folder / "BOUNDARIES.md" for folder in (tmp_path / "profile", tmp_path, home)]
    files[0].parent.mkdir()
    monkeypatch.chdir(tmp_path)
    env = {"HERMES_HOME": str(files[0].parent)}
    for file in files:
        file.symlink_to("gone.md")
    for file in files:
        assert plugin.rules_file(env) == file
        file.unlink()
    assert plugin.rules_file(env) is None


@pytest.mark.parametrize(
    ("before", "enabled"),
    [
        ("", []),
        ("# Only a comment", []),
        ("model: caf\u00e9  # mine\r\n", []),
        ("plugins:\nmodel: x\n", []),
        ("\ufeffplugins: {}\n", []),
        ("plugins:\n    # Off for now.\n    disabled: [old]\n", []),
        ("plugins:\n  enabled:  # none yet\n", []),
        ("plugins:\n  enabled: []\n", []),
        ("plugins:\n  enabled: [a, b]  # two\n", ["a", "b"]),
        ("plugins:\r\n  enabled:\r\n  - a  # one\r\nmodel: x\r\n", ["a"]),
        ("plugins:\n  enabled:\n    # First.\n    - a\n", ["a"]),
    ],
)
def test_enabling_only_adds_to_the_owners_config_and_only_once(home, before, enabled):
    (home / "config.yaml").write_bytes(before.encode())
    install(home)
    install(home)
    after = (home / "config.yaml").read_bytes().decode()
    assert yaml.safe_load(after)["plugins"]["enabled"] == ["quietdesk", *enabled]
    rest = iter(after)
    assert all(char in rest for char in before)
    assert "\r" not in before or after.count("\r\n") == after.count("\n")


@pytest.mark.parametrize(
    "before",
    [
        "a: [",
        "- a",
        "plugins: 3",
        "plugins:\n  enabled: all",
        "plugins:\n  disabled: [quietdesk]",
        "a: &x [b]\nplugins:\n  enabled: *x",
    ],
)
def test_a_config_that_cannot_be_edited_safely_is_left_alone(home, before):
    (home / "config.yaml").write_text(before)
    with pytest.raises(DeskError, match=r"plugins\.(en|dis)abled"):
        install(home)
    assert (home / "config.yaml").read_text() == before


def test_a_linked_config_keeps_its_link_and_its_permissions(home, tmp_path):
    real = tmp_path / "dotfile.yaml"
    real.write_text(CONFIG)
    real.chmod(0o640)
    (home / "config.yaml").symlink_to(real)
    install(home)
    assert (home / "config.yaml").is_symlink() and "quietdesk" in real.read_text()
    assert real.stat().st_mode & 0o777 == 0o640
