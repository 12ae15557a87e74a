"""The service files for systemd and launchd. Their commands are run, on a desk whose launcher reports what it got."""

import json
import os
import plistlib
import re
import shlex
import subprocess

import pytest

from quietdesk.admin import service_unit
from quietdesk.base.errors import DeskError

AWKWARD = "a b %h $HOME ${X} 'c' \"d\" \\e *é"
REPORTER = "import json, os, sys; print(json.dumps([sys.argv[1:], dict(os.environ), os.getpid()]))"
PLATFORMS = pytest.mark.parametrize("platform", ["linux", "darwin"])


def make_desk(folder):
    folder.mkdir(parents=True)
    (folder / "quietdesk").write_text(REPORTER)
    return folder


def units(home):
    return [*home.glob(".config/systemd/user/*.service"), *home.glob("Library/LaunchAgents/*.plist")]


def expanded(text, sign):
    """systemd reads a doubled sign as one, and would put something else in place of a single one."""
    assert sign not in text.replace(sign * 2, "")
    return text.replace(sign * 2, sign)


def started_by(file):
    """The command and its environment."""
    if file.suffix == ".plist":
        agent = plistlib.loads(file.read_bytes())
        assert (agent["Label"], agent["KeepAlive"]) == (file.stem, {"SuccessfulExit": False})
        assert agent["ExitTimeOut"] == service_unit.STOP_SECONDS
        return agent["ProgramArguments"], agent["EnvironmentVariables"]
    keys = dict(re.findall(r"^(\w+)=(.*)", expanded(file.read_text(), "%"), re.MULTILINE))
    assert (keys["Restart"], keys["TimeoutStopSec"]) == ("on-failure", str(service_unit.STOP_SECONDS))
    return shlex.split(expanded(keys["ExecStart"], "$")), dict([shlex.split(keys["Environment"])[0].split("=", 1)])


@PLATFORMS
def test_the_unit_runs_this_desk_with_the_owners_keys_and_path(tmp_path, platform):
    desk, home = make_desk(tmp_path / "desks" / AWKWARD), tmp_path / AWKWARD
    path = f"/{AWKWARD}:{os.environ['PATH']}"
    told = service_unit.write(desk, {"HOME": str(home), "PATH": f".:{path}", "OPENAI_API_KEY": "sk-made-up"}, platform)
    (file,), (keys,) = units(home), home.glob(".config/quietdesk/*")
    assert str(file) in told and str(keys) in told
    assert "sk-made-up" not in told + file.read_text() + keys.read_text()
    assert keys.stat().st_mode & 0o777 == 0o600
    keys.write_text(keys.read_text().replace("# SLACK_BOT_TOKEN=''", "SLACK_BOT_TOKEN='a b&$c'"))
    command, env = started_by(file)
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE) as service:
        arguments, seen, pid = json.load(service.stdout)
    assert (arguments, seen["SLACK_BOT_TOKEN"], env["PATH"]) == (["-C", str(desk), "serve"], "a b&$c", path)
    assert pid == service.pid and "OPENAI_API_KEY" not in seen


@PLATFORMS
def test_each_desk_has_one_unit_and_keeps_its_keys(tmp_path, platform):
    one, two = (make_desk(tmp_path / each / "desk") for each in ("one", "two"))
    (tmp_path / "link").symlink_to(one)
    env = {"HOME": str(home := tmp_path / "home"), "PATH": "/usr/bin"}
    service_unit.write(one, env, platform)
    (keys,) = home.glob(".config/quietdesk/*")
    keys.write_text("KEY='mine'")
    for desk in (tmp_path / "link", two):
        service_unit.write(desk, env, platform)
    assert (len(units(home)), len(list(keys.parent.iterdir())), keys.read_text()) == (2, 2, "KEY='mine'")


@pytest.mark.parametrize(
    ("desk", "home", "platform", "words"),
    [
        ("desk", "home", "win32", "only for Linux and macOS"),
        ("two\nlines", "home", "linux", "cannot hold"),
        ("desk", "desk", "linux", "inside the desk"),
        ("desk", "a file", "darwin", "could not be written"),
        ("desk", None, "linux", "HOME"),
    ],
)
def test_what_cannot_be_written_is_refused(tmp_path, desk, home, platform, words):
    (tmp_path / "a file").touch()
    with pytest.raises(DeskError, match=words):
        service_unit.write(make_desk(tmp_path / desk), {"HOME": str(tmp_path / home)} if home else {}, platform)
    assert not list(tmp_path.rglob("quietdesk-*"))


def test_a_folder_that_is_no_desk_is_refused(tmp_path):
    with pytest.raises(DeskError, match=r"no \./quietdesk"):
        service_unit.write(tmp_path, {"HOME": os.environ["HOME"]}, "linux")
