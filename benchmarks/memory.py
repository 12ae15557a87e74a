"""With a year of runs and thousands of facts: does the prompt keep to its budget, and hold what a task needs?

The ranking was shaped on `tasks`. `held_out` was written afterwards, and nothing has been tuned on it.
"""

import json
import time
from collections import Counter
from pathlib import Path

from common import summary, workshop

from quietdesk.model.limits import PROMPT_ROOM
from quietdesk.model.task import Task
from quietdesk.work import preview
from rig import years
from rig.desk import Desk, at

LABELLED = json.loads(Path(__file__).with_name("memory-set.json").read_text("utf-8"))
TEXTS = {each["id"]: each["text"] for each in LABELLED["facts"]}


def measure(desk, cases):
    found, needed, sizes, seconds = Counter(), Counter(), [], []
    for case in cases:
        with desk.office() as office:
            task = Task(kind="note", role="assistant", name="note", due=at("12:00"), text=case["text"])
            began = time.monotonic()
            parts = {each.name: each.text for each in preview(office, office.committed()[1], task)}
            seconds.append(time.monotonic() - began)
        assert all(len(text) <= PROMPT_ROOM[name] for name, text in parts.items())
        sizes.append(sum(map(len, parts.values())))
        needed[case["kind"]] += len(case["needs"])
        found[case["kind"]] += sum(TEXTS[each] in parts["facts"] for each in case["needs"])
    scores = ", ".join(f"{kind} {found[kind]} of {needed[kind]}" for kind in sorted(needed))
    return f"{scores}; largest prompt {max(sizes):,} characters; built in a {summary(seconds)}"


with workshop() as folder:
    desk = Desk(folder / "desk")
    pairs = [(each["text"], each["about"]) for each in LABELLED["facts"]] + years.sayings(5_000 - len(TEXTS))
    desk.commit(years.facts(pairs))
    years.add_history(desk, 365)
    for name in ("tasks", "held_out"):
        print(f"{name}: {measure(desk, LABELLED[name])}")
