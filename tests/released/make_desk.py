"""Plays a morning on a new desk, and saves it in mid-flight. README.md says which runner must do so."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from quietdesk.demo.model import ScriptedModel

from quietdesk.backends import BACKENDS, install
from released import stored, world
from rig.desk import Desk, at, authority, git, job
from rig.github import GitHub
from rig.machine import REAL_ENV, tool_cache
from rig.telegram import Telegram
from rig.tracker import browse
from rig.turns import desk_tool, shell

THE_RUNNERS_COPY = ["runner", "docs", "README.md", "LICENSE", "requirements.txt", "requirements-voice.txt"]
LUNCH_MAIL = "INBOX:1000:1:69a551ccf867142e"
LONG_ANSWER = "\n\n".join(f"Stage {number} of the trip. " + "We walk on. " * 70 for number in range(1, 11))
SENSOR_NAMES = [sensor["name"] for sensor in world.SENSORS]
SCOUTS_SENSORS = [world.SENSORS[0], {"name": "gone", "page": "${SITE_URL}/gone"}]
OWNERS_FILES = {
    **authority("live", alone=["cli.todo.add"]),
    **world.DROPPED_FILES,
    "assistant/TOOLS.md": world.TOOLS,
    "assistant/SENSORS.json": json.dumps(world.SENSORS, indent=1),
    "assistant/mcp.json": json.dumps({"mcpServers": {"tracker": {"url": "${TRACKER_URL}"}}}),
    "assistant/RELATIONSHIPS.md": "- scout: watches the app's issues.\n",
    "coworkers/scout/ROLE.md": "You watch the app's issues.\n",
    "coworkers/scout/AUTHORITY.md": "Mode: review\n",
    "coworkers/scout/TOOLS.md": f"- github\n  - Token: `APP_TOKEN` for `{world.APP}`\n",
    "coworkers/scout/SENSORS.json": json.dumps(SCOUTS_SENSORS, indent=1),
    "jobs/morning.md": job("Prepare my morning.", "daily 08:00"),
    "jobs/figures.md": job("Fetch the figures.", "daily 08:15"),
    "jobs/stretch.md": job("Tell me to stretch.", "weekdays 9:00, weekends 11:00"),
    "jobs/watch.md": job("Tell me what is new.", "", sensors=f"[{', '.join(SENSOR_NAMES)}]"),
    "jobs/typo.md": job("This never runs.", "daily 25:00"),
}


def call(name, /, **arguments):
    return desk_tool("claude", name, **arguments)


class Morning:
    def __init__(self, desk, outside, telegram, model):
        self.desk, self.outside, self.telegram, self.model = desk, outside, telegram, model

    def set_clock(self, time):
        self.telegram.now = at(time)
        self.desk.repo.clock = lambda: at(time)

    def script(self, cue, turns):
        """The run whose prompt holds `cue` takes `turns`. Any other has nothing to say."""
        quiet = [{"match": "Nothing to do.", "text": "Done.", "repeat": True}]
        quiet += [call("noop", reason="Nothing to do.") | {"repeat": True}]
        self.model.script([*({"match": cue} | turn for turn in turns), *quiet])

    def tick(self, time, cue="", turns=()):
        self.set_clock(time)
        self.script(cue, turns)
        for run in self.desk.tick(time):
            print(time, run["role"], run["task"], run["outcome"], run["reason"])

    def say(self, time, text, *turns, **options):
        self.set_clock(time)
        self.telegram.say(text, **options)
        self.tick(time, text, turns)

    def play(self):
        self.settle_in()
        self.remember_and_forget()
        self.ask_for_decisions()
        self.break_off()

    def settle_in(self):
        desk = self.desk
        settings = (desk.path / "assistant/settings.toml").read_text() + self.telegram.settings
        boundaries = (desk.path / "assistant/BOUNDARIES.md").read_text() + "- Max `cli.todo.add` per day: 3\n"
        triage = (desk.path / "jobs/inbox-triage.md").read_text().replace("enabled: false", "enabled: true")
        edited = {"assistant/settings.toml": settings, "assistant/BOUNDARIES.md": boundaries}
        desk.commit(OWNERS_FILES | edited | {"jobs/inbox-triage.md": triage})
        self.sign_in()
        desk.cli("secrets")
        desk.commit({})
        self.tick("07:00")
        self.tick("07:05")

    def sign_in(self):
        process = self.desk.spawn("connect", "tracker", env={"BROWSER": "true", "PYTHONUNBUFFERED": "1"})
        browse(process.stdout.readline().split()[-1])
        assert process.wait() == 0, process.stderr.read()

    def remember_and_forget(self):
        self.say(
            "07:10",
            "I am allergic to sesame. I keep bees on the roof.",
            call("remember", fact="The owner is allergic to sesame.", quote="allergic to sesame", about="always"),
            call("remember", fact="The owner keeps bees on the roof.", quote="I keep bees on the roof"),
            {"text": "Noted."},
        )
        self.say("07:12", "/approve 1")
        self.say("07:20", "Forget that I keep bees on the roof.", call("forget", fact="bees"), {"text": "Forgotten."})
        self.say(
            "07:30",
            "Remind me about the notary at three.",
            call("remind", text="Call the notary.", at="2027-01-04T15:00"),
            call("ask", question="Shall I book a taxi to the notary?"),
            {"text": "I will."},
        )
        self.say("07:35", "/answer 1 No, I will walk.")
        self.set_clock("07:40")
        self.desk.repo.open_issue("When does the lease end?", "I need the month.")
        self.tick("07:41", "I need the month.", [{"text": "In June."}])

    def ask_for_decisions(self):
        self.tick(
            "08:00",
            "Prepare my morning.",
            [
                call("mail_read", id=LUNCH_MAIL),
                call("mail_draft_reply", id=LUNCH_MAIL, body="Noon suits me.\n\nSam"),
                call("github_label", repo=world.APP, number=1, add=["urgent"]),
                call("tracker_list_issues"),
                call("tracker_save_comment", issueId="A-1", body="We are on it."),
                call("todo_add", args=["Book a table"]),
                shell("claude", "echo '- Lunch with Ana on Friday' >> assistant/plan.md"),
                call("remember", fact="Ana likes to lunch at noon.", quote="Shall we say noon"),
                call("ask", question="Which restaurant for Friday?"),
                call("think", thought="The invoice may be a duplicate."),
                call("handoff", to="scout", task="Find out who else sees the crash."),
                call("pace", pace="faster"),
                {"text": "Ana asks about lunch, and the app crashes on start."},
            ],
        )
        self.tick("08:15", "Fetch the figures.", [{"status": 400, "repeat": True}])

    def break_off(self):
        """Telegram refuses a message's second part, a tick is killed in an action, and a work job never reports."""
        self.telegram.refuse_sends(after=1, wait=3000)
        self.say("08:17", "Describe the whole trip.", {"text": LONG_ANSWER})

        self.set_clock("08:19")
        self.telegram.say("Add milk to my list.")
        self.script("Add milk to my list.", [call("todo_add", args=["Buy milk"]), {"text": "I am adding it."}])
        self.outside.todo.hang("after")
        tick = self.desk.spawn("tick", "--now", at("08:19").isoformat())
        self.outside.todo.wait_until_hung()
        tick.send_signal(signal.SIGKILL)
        tick.wait()

        # The dead tick still holds the lease, so nothing from here on is delivered.
        packing = shell("claude", "echo 'Boots and a hat.' > assistant/context/packing.md")
        self.say("08:21", "Start a packing list.", packing, {"text": "I have started one."}, topic="42")
        self.say("08:22", "/jobs")
        self.set_clock("08:23")
        contract = {"contract.txt": b"The rent is due monthly.\n"}
        self.telegram.say("Summarise this contract.", files=contract, reply_to=self.telegram.sent[4].id)
        self.desk.plan("08:23")
        self.desk.cli("note", "Water the ferns.", "--now", at("08:24").isoformat())


def new_desk(folder, hub):
    desk = Desk(folder / "desk")
    desk.path = folder / "made-by-init"
    init = [sys.executable, "-m", "quietdesk", "init", desk.path]
    subprocess.run(init, env=desk.environment(), stdin=subprocess.DEVNULL, check=True)
    git(desk.path, "rm", "-rq", *THE_RUNNERS_COPY)
    git(desk.path, "commit", "-q", "--amend", "--reset-author", "--no-edit")
    return desk.move_to(hub)


def main(folder):
    claude = install.pinned(BACKENDS["claude"].PACKAGE, REAL_ENV, tool_cache()) / ".bin"
    os.environ.clear()
    os.environ.update(PATH=REAL_ENV["PATH"], HOME=str(folder), LANG="C.UTF-8", GIT_CONFIG_NOSYSTEM="1")
    with (
        GitHub(folder / "github") as hub,
        world.World(folder, hub) as outside,
        Telegram() as telegram,
        ScriptedModel() as model,
    ):
        desk = new_desk(folder, hub)
        stored.connect(desk, outside, telegram)
        Morning(desk.staff(claude, model), outside, telegram, model).play()
        stored.save(desk, outside, telegram)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
