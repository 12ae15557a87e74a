"""The table of services, and the examples in docs/contributing.md that each add one file and one row to it."""

import json
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import quietdesk
from quietdesk.desk import workflow_secrets
from quietdesk.desk.sensor_values import VALUE_TYPES
from quietdesk.services import table
from rig.checkout import PROJECT
from rig.desk import at, authority, job
from rig.turns import desk_tool, sent, tool_outputs


def test_every_function_that_a_row_names_exists():
    names = re.findall(r"'(quietdesk\.[\w.]+:\w+)'", repr(table.SERVICES))
    assert len(names) > len(table.SERVICES)
    assert [name for name in names if not callable(table.load(name))] == []


def test_every_key_of_a_sensor_has_a_type():
    types = {name for spec in table.SENSOR_KINDS.values() for name in (spec.value, *spec.options)}
    assert types - VALUE_TYPES.keys() == set()


def test_the_workflow_passes_each_channels_token():
    workflow = (PROJECT / workflow_secrets.PATH).read_text()
    tokens = [channel.token for channel in table.CHANNELS.values() if channel.token]
    assert {workflow.count(f"{token}: ${{{{ secrets.{token} }}}}") for token in tokens} == {2}


def test_the_gate_imports_the_table_and_no_client():
    program = "import sys, quietdesk.cli.gate, quietdesk.rules.gate; print(*sys.modules)"
    env = {"PYTHONPATH": str(Path(quietdesk.__file__).parents[1])}
    modules = subprocess.check_output([sys.executable, "-c", program], env=env, text=True).split()
    assert [name for name in modules if name.startswith("quietdesk.services.")] == ["quietdesk.services.table"]


class ExtendedRunner:
    """Runs a desk's commands with a copy of the package that has one example's file and row."""

    def __init__(self, desk, folder, heading):
        page = (PROJECT / "docs/contributing.md").read_text()
        module, row = re.findall(r"(?s)```python\n(.*?)```", page.split(f"\n### {heading}\n")[1])[:2]
        package = shutil.copytree(Path(quietdesk.__file__).parent, folder / "runner/quietdesk")
        (package / module.splitlines()[0].removeprefix("# ")).write_text(module)
        table_file = package / "services/table.py"
        rows, end, rest = table_file.read_text().partition("\n)\n")
        table_file.write_text(f"{rows}\n{textwrap.indent(row.rstrip(), '    ')},{end}{rest}")
        self._desk = desk
        self._env = {"PYTHONPATH": str(package.parent)}

    def check(self):
        return self._desk.json("check", env=self._env)

    def tick(self, time):
        """Return the outcome of each run."""
        report = self._desk.json("tick", "--now", at(time).isoformat(), env=self._env)
        return [run["outcome"] for run in report["runs"]]


@pytest.mark.real_git
def test_the_example_tool_reads_obeys_rules_and_writes(staffed, model, tmp_path):
    runner = ExtendedRunner(staffed, tmp_path, "A tool")
    notes = tmp_path / "notes.txt"
    notes.write_text("Buy milk\n")
    staffed.env["NOTES_FILE"] = str(notes)
    files = {
        "assistant/TOOLS.md": "- notes\n",
        "assistant/BOUNDARIES.md": "## Resource limits\n- Max `notes.add` calls per day: 1\n",
        "jobs/brief.md": job(),
    }
    staffed.commit(files | authority("live", alone=["notes.add"]))
    assert runner.check()["problems"] == []
    additions = [desk_tool("claude", "notes_add", text=text) for text in ("Call Ana", "One too many")]
    model.script([desk_tool("claude", "notes_list"), *additions, {"text": "Done."}])

    assert runner.tick("07:00") + runner.tick("08:00") == ["done"]

    assert "Buy milk" in tool_outputs(model)[0]
    assert notes.read_text() == "Buy milk\nCall Ana\n"


@pytest.mark.real_git
def test_the_example_sensor_wakes_a_job_only_for_news(staffed, model, tmp_path):
    runner = ExtendedRunner(staffed, tmp_path, "A sensor")
    inbox = tmp_path / "inbox"
    inbox.mkdir()
    sensors = json.dumps([{"name": "inbox", "folder": str(inbox)}])
    staffed.commit({"assistant/SENSORS.json": sensors, "jobs/sort.md": job(schedule="", sensors="inbox")})
    assert runner.check()["problems"] == []
    model.script([{"text": "Filed."}])

    assert runner.tick("08:00") == []
    (inbox / "invoice-41.pdf").write_text("An invoice")
    assert runner.tick("09:00") == ["done"]
    assert "invoice-41.pdf" in sent(model)
    assert runner.tick("10:00") == []


@pytest.mark.real_git
def test_the_example_channel_hears_and_answers_its_owner(staffed, model, tmp_path):
    runner = ExtendedRunner(staffed, tmp_path, "A channel")
    chat = tmp_path / "chat.txt"
    chat.write_text("ben: Who are you?\nana: What is on today?\n")
    staffed.env["CHAT_FILE"] = str(chat)
    staffed.commit({"assistant/settings.toml": '[textfile]\nallow_names = ["ana"]\n'})
    assert runner.check()["problems"] == []
    model.script([{"text": "Only the dentist."}])

    assert runner.tick("08:00") + runner.tick("09:00") == ["done"]

    assert ("What is on today?" in sent(model), "Who are you?" in sent(model)) == (True, False)
    assert chat.read_text().splitlines()[2:] == ["> Only the dentist."]
