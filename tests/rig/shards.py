"""Many due jobs on several workers, one of which is killed, through the shipped workflow under act."""

import json
import re
import sys
from collections import Counter

from quietdesk.base.git import git
from rig.desk import LEDGER, job
from rig.github import commit

# The last worker is killed, with the agents that it has going, once it has finished a run.
_DOOMED = """#!/bin/sh
if [ "$QUIETDESK_SHARD" != {shard} ] || ! mkdir {mark} 2>/dev/null; then exec "{python}" "$@"; fi
"{python}" "$@" &
until ls "$RUNNER_TEMP"/bundles/*.json >/dev/null 2>&1; do sleep 0.02; done
kill -KILL $!
exit 137
"""


def play(actions, repo, model, folder, jobs, workers):
    """Checks that each job has one result. Returns how many runs were lost, and how often the model was called."""
    files = {f"jobs/j{n}.md": job(f"Task-{n}-here", timeout="4m") for n in range(jobs)}
    commit(repo, "main", files | {"assistant/settings.toml": f"workers = {workers}", "assistant/BOUNDARIES.md": ""})
    (python := folder / "doomed/python3").parent.mkdir()
    python.write_text(_DOOMED.format(shard=workers - 1, mark=folder / "killed", python=sys.executable))
    python.chmod(0o755)
    actions.env["PATH"] = f"{python.parent}:{actions.env['PATH']}"
    # The last worker's last lane is still waiting for its answer when the end comes.
    slow = [{"match": f"Task-{sorted(map(str, range(jobs)))[4 * workers - 1]}-here", "delay": 600}]
    model.script([*slow, {"text": "Done.", "repeat": True}])

    def runs():
        return [json.loads(line) for line in git(repo.path, "show", f"{LEDGER}:runs/2027/03/01.jsonl").split("\n")]

    actions.schedule("2027-03-01T07:07:00Z")
    actions.schedule("2027-03-01T08:07:00Z")
    lost = {run["task"]["name"] for run in runs() if run["outcome"] == "failed"}
    assert len(runs()) == jobs and 0 < len(lost) < jobs / workers + 4
    model.script([{"text": "Done.", "repeat": True}])
    actions.schedule("2027-03-01T08:37:00Z")

    once = Counter(f"j{n}" for n in range(jobs))
    assert Counter(run["task"]["name"] for run in runs() if run["outcome"] == "done") == once
    (pull,) = repo.pulls
    results = git(repo.path, "ls-tree", "-r", "--name-only", pull.head, "assistant/results/").split()
    assert Counter(path.split("/")[2] for path in results) == once
    calls = Counter(f"j{re.search(r'Task-(.+?)-here', json.dumps(each['body']))[1]}" for each in model.requests)
    assert {name for name, number in calls.items() if number > 1} <= lost
    return len(lost), calls.total()
