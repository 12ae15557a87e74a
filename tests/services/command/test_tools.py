import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from quietdesk.base.errors import OutcomeUnknown, ToolError
from quietdesk.base.paths import cache_dir
from quietdesk.model.tools import Command
from quietdesk.services.command import install as command_install
from quietdesk.services.command.tools import CommandTools
from rig.machine import need
from rig.todo import install

TODO = Command("todo", reads=("list",), writes=("add", "done"), secrets=("TODO_TOKEN",))


@pytest.fixture
def todo(tmp_path):
    return install(tmp_path / "todo")


@pytest.fixture
def env(todo):
    return {**os.environ, "PATH": f"{todo.bin}:{os.environ['PATH']}", "TODO_TOKEN": todo.token}


@pytest.fixture
def script(todo, env):
    """Runs a shell script as the read `probe go`."""

    def call(body, timeout=10, **more):
        (todo.bin / "probe").write_text(f"#!/bin/sh\n{body}\n")
        (todo.bin / "probe").chmod(0o755)
        command = Command("probe", reads=("go",), secrets=("TODO_TOKEN",))
        return CommandTools(command, env | more, timeout).call("cli.probe.go", {})

    return call


def gone(pid):
    for _ in range(200):
        try:
            if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                return True
        except psutil.NoSuchProcess:
            return True
        time.sleep(0.01)
    return False


def test_each_declared_subcommand_is_a_tool_and_a_write_outranks_a_read(env):
    command = replace(TODO, reads=("list", "task view", "done"))
    assert {tool.name: tool.read_only for tool in CommandTools(command, env).tools()} == {
        "cli.todo.list": True,
        "cli.todo.task_view": True,
        "cli.todo.add": False,
        "cli.todo.done": False,
        "cli.todo.help": True,
    }


def test_arguments_arrive_as_written_with_no_shell(todo, env):
    tools, title = CommandTools(TODO, env), "Pay $TODO_TOKEN; `id` $(id) | 'Zoë' * > out"
    tools.call("cli.todo.add", {"args": [title]})
    tools.call("cli.todo.done", {"args": ["1"]})
    assert json.loads(tools.call("cli.todo.list", {})) == todo.tasks() == [{"id": 1, "title": title, "done": True}]


def test_help_is_for_declared_subcommands_only(todo, env):
    tools = CommandTools(replace(TODO, writes=("add",)), env)
    assert "usage: todo add" in tools.call("cli.todo.help", {"subcommand": "add"})
    for name, arguments in [("help", {"subcommand": "done"}), ("help", {"subcommand": "add x"}), ("done", {})]:
        with pytest.raises(ToolError, match="declares no such subcommand"):
            tools.call(f"cli.todo.{name}", arguments)
    assert todo.tasks() == []


@pytest.mark.parametrize(
    "args", [["add"], ["--json", "add"], ["--", "add"], ["ad"], ["delete", "1"], ["-p", "x", "add"]]
)
def test_a_group_cannot_be_stretched_into_another_subcommand(args):
    tools = CommandTools(Command("td", reads=("task",), writes=("task add",)), {})
    assert tools.check("cli.td.task", {"args": ["--project=add"]}) == ["task", "--project=add"]
    with pytest.raises(ToolError, match="another subcommand"):
        tools.check("cli.td.task", {"args": args})


@pytest.mark.parametrize(
    ("args", "reason"),
    [
        *[
            ([arg], "path")
            for arg in (
                "/srv/notes",
                " /srv/notes",
                "/usr/My Notes",
                "../notes",
                "a b/../../notes",
                "~owner/notes",
                "@/srv/notes",
                "@../notes",
                "--file=/srv/notes",
                "-vf/srv/notes",
                "-f../notes",
                "field=@/srv/notes",
                "a,/srv/notes",
                "FILE:///srv/notes",
            )
        ],
        *[
            ([option, "elsewhere.example"], "where the program connects")
            for option in ("--api-url", "--baseUrl", "-host", "--hos", "--proxy", "--config", "--exec", "--server=x")
        ],
        (["-u", "https://elsewhere.example"], "given to an option"),
        (["-uhttps://elsewhere.example"], "given to an option"),
        (["--base=https://elsewhere.example/ x"], "given to an option"),
        ([",." * 30], "path"),
        (["a\0b"], "not text"),
        (["\ud800"], "not text"),
    ],
)
def test_arguments_that_could_misuse_the_secret_are_refused(args, reason):
    with pytest.raises(ToolError, match=reason):
        CommandTools(TODO, {}).check("cli.todo.add", {"args": args})


@pytest.mark.parametrize(
    "args",
    [
        ["Read https://example.com/a/b?next=/home and/or reply"],
        ["https://example.com/a?next=/home", "--json"],
        ["--", "https://example.com/a"],
        ["Call", "--description", "https://example.com/a", "--content=https://example.com/b"],
        ["/r/python is down"],
        ["Fix /etc/hosts on the laptop... by 1/2"],
        ["@work", "~5 min", "sam@example.com", "notes/a.txt", "- buy milk", "", "1..5"],
        ["--due", "tomorrow", "--end", "5pm", "--page", "2", "--project=Work", "--show-urls", "-p", "-1"],
    ],
)
def test_ordinary_text_and_options_pass(args):
    assert CommandTools(TODO, {}).check("cli.todo.add", {"args": args}) == ["add", *args]


def test_a_program_gets_an_empty_home_and_only_its_own_secret(script, todo):
    show = "import json, os; print(json.dumps([dict(os.environ), os.getcwd(), os.listdir()]))"
    seen, folder, files = json.loads(
        script(f"{sys.executable} -c '{show}'", ANTHROPIC_API_KEY="made-up", SSL_CERT_FILE="ca.pem", no_proxy="*")
    )
    assert (seen["TODO_TOKEN"], seen["SSL_CERT_FILE"], seen["no_proxy"]) == (todo.token, "ca.pem", "*")
    assert "ANTHROPIC_API_KEY" not in seen
    assert (Path(seen["HOME"]).resolve(), files) == (Path(folder), [])
    assert not Path(folder).exists()


def test_a_missing_secret_is_named(env):
    tools = CommandTools(TODO, env | {"TODO_TOKEN": ""})
    for use in (tools.tools, lambda: tools.call("cli.todo.list", {})):
        with pytest.raises(ToolError, match="needs TODO_TOKEN"):
            use()


def test_a_refusal_is_a_plain_error_with_the_programs_words(env):
    with pytest.raises(ToolError, match="there is no task 7") as caught:
        CommandTools(TODO, env).call("cli.todo.done", {"args": ["7"]})
    assert not isinstance(caught.value, OutcomeUnknown)


def test_cutting_an_error_short_leaves_no_part_of_the_secret(script, todo):
    with pytest.raises(ToolError) as caught:
        script('printf "%s%01485d" "$TODO_TOKEN" 0 >&2; exit 1')
    assert todo.token[-10:] not in str(caught.value)


@pytest.mark.parametrize(("when", "stored"), [("before", 0), ("after", 1)])
def test_a_write_that_hangs_has_an_unknown_outcome(todo, env, when, stored):
    todo.hang(when)
    with pytest.raises(OutcomeUnknown, match="within 1 seconds"):
        CommandTools(TODO, env, timeout=1).call("cli.todo.add", {"args": ["Call Sam"]})
    assert gone(todo.wait_until_hung())
    assert len(todo.tasks()) == stored


@pytest.mark.parametrize(
    ("body", "reason"), [("wait", "did not finish"), ("yes", "more than 1 MB"), ("kill -9 $$", "was killed")]
)
def test_a_slow_huge_or_killed_program_takes_its_children_along(script, tmp_path, body, reason):
    with pytest.raises(OutcomeUnknown, match=reason):
        script(f"sleep 60 & echo $! > {tmp_path}/pid; {body}", timeout=0.5)
    assert gone(int((tmp_path / "pid").read_text()))


def test_a_child_left_running_neither_delays_the_reply_nor_survives(script):
    assert gone(int(script("sleep 60 & echo $!")))


def test_the_install_line_runs_once_without_secrets(todo, tmp_path):
    line = f'env >> {tmp_path}/log; echo RAN >> {tmp_path}/log; sleep 0.2; cp {todo.bin}/todo "$PREFIX/bin"'
    env = {**os.environ, "TODO_TOKEN": todo.token, "PIP_INDEX_URL": "https://me:hunter2@mirror.example"}
    boxes = [CommandTools(replace(TODO, install=line), env) for _ in range(3)]
    with ThreadPoolExecutor() as pool:
        assert all(pool.map(CommandTools.tools, boxes))
    log = (tmp_path / "log").read_text()
    assert log.splitlines().count("RAN") == 1
    assert todo.token not in log and "hunter2" not in log
    assert boxes[0].call("cli.todo.list", {}) == "[]\n"


def test_npm_installs_into_the_cache(tmp_path):
    need("npm")
    package = tmp_path / "package"
    package.mkdir()
    (package / "package.json").write_text('{"name": "greet", "version": "1.0.0", "bin": {"greet": "main.js"}}')
    (package / "main.js").write_text('#!/usr/bin/env node\nconsole.log("hello", process.argv[3])\n')
    tools = CommandTools(Command("greet", ("say",), install=f"npm install -g --offline {package}"), os.environ)
    tools.tools()
    assert tools.call("cli.greet.say", {"args": ["Sam"]}) == "hello Sam\n"
    assert list(cache_dir().glob("commands/greet-*/bin/greet"))


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("", "not on PATH"),
        ("echo no such package >&2; exit 1", "(?s)failed.*no such package"),
        ("true", "left no absent"),
        ("sleep 60", "took too long"),
    ],
)
def test_a_failed_install_says_why(monkeypatch, line, reason):
    monkeypatch.setattr(command_install, "INSTALL_TIMEOUT", 0.5)
    with pytest.raises(ToolError, match=reason):
        CommandTools(Command("absent", ("list",), install=line), os.environ).tools()
