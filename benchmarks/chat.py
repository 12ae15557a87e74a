"""From a Telegram message to its reply under `serve`, beside a bare turn of the same CLI. The model is instant."""

import os
import statistics
import subprocess
import sys
import time
from datetime import UTC, datetime

from common import summary, workshop

from quietdesk.admin.demo.model import ScriptedModel
from rig.chat import Chat
from rig.desk import Desk
from rig.telegram import Telegram

TURNS, TARGET = 15, 10

with workshop() as folder, ScriptedModel([{"text": "Hello.", "repeat": True}]) as model, Telegram() as line:
    desk = Desk(folder / "desk").staff(folder / "bin", model)
    Chat(desk, line)
    env = {**os.environ, **desk.env, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    bare, served, process = [], [], desk.spawn("serve")
    try:
        for turn in range(TURNS):
            time.sleep(1)
            began = time.monotonic()
            subprocess.run(
                ["claude", "-p", "Hello"], cwd=folder / "bin", env=env, input=b"", capture_output=True, check=True
            )
            bare.append(time.monotonic() - began)
            line.now, began = datetime.now(UTC), time.monotonic()
            line.say("Hello")
            while len(line.sent) <= turn:
                assert time.monotonic() - began < 60, "No reply came."
                time.sleep(0.005)
            served.append(time.monotonic() - began)
    finally:
        process.terminate()
        process.communicate()
    assert {each.text for each in line.sent} == {"Hello."}

ratio = statistics.median(served) / statistics.median(bare)
print(f"Bare turn: {summary(bare)}\nMessage to reply: {summary(served)}\nRatio: {ratio:.1f} (target: {TARGET} at most)")
sys.exit(ratio > TARGET)
