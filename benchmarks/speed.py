"""The speed targets, each as a ratio of two things measured in turn. Name some rows to run only those."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from common import workshop

from quietdesk.admin.demo.model import ScriptedModel
from quietdesk.admin.scaffold import manifest
from quietdesk.model.run import Run
from quietdesk.model.task import Task
from quietdesk.status import costs
from rig import years
from rig.desk import Desk, at, git, job
from rig.launcher import PROJECT

ROUNDS = 11
NOW = ("--now", at("07:30").isoformat())
STARTER = {path: text for path, text in manifest.starter().items() if not path.startswith(("jobs/", "coworkers/"))}
MEASURE = """
import os, sys, time
began = time.monotonic()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(time.monotonic() - began, usage.ru_maxrss / 1024, status, file=sys.stderr)
"""
missed = []


def timed(command, env=None, stdin=b"", cwd=None):
    """Seconds and peak megabytes. A small process starts it, since a child's peak begins at its parent's."""
    env = {**os.environ, "PYTHONPATH": str(PROJECT / "runner"), **(env or {})}
    starter = [sys.executable, "-IS", "-c", MEASURE, *map(str, command)]
    done = subprocess.run(starter, env=env, input=stdin, cwd=cwd, capture_output=True, check=True)
    seconds, megabytes, status = map(float, done.stderr.split()[-3:])
    assert not status, done.stderr
    return seconds, megabytes


def quietdesk(desk, *args, **options):
    return timed([sys.executable, "-m", "quietdesk", "-C", desk.path, *args], desk.env, **options)


def idle(desk):
    before, result = desk.refs(), quietdesk(desk, "tick", *NOW)
    assert desk.refs() == before, "The tick was not idle."
    return result


def compare(name, ours, theirs, target):
    """Returns the medians of ours: seconds and megabytes."""
    _, *rounds = [(*ours(), *theirs()) for _ in range(ROUNDS + 1)]
    seconds, megabytes, other, _ = map(statistics.median, zip(*rounds, strict=True))
    judge(f"{name}: {seconds:.3f} s against {other:.3f} s; ratio", seconds / other, target)
    return seconds, megabytes


def judge(name, figure, target):
    missed.extend([name] * (figure > target))
    print(f"{name} {figure:.2f} (target: {target} at most){' MISSED' * (figure > target)}", flush=True)


def furnished(path, jobs, files=None):
    desk = Desk(path)
    schedules = [
        f"{days} {hour}:{minute}0" for minute in range(6) for days in ("daily", "weekdays") for hour in range(8, 20)
    ]
    desk.commit(
        STARTER | {f"jobs/j{n}.md": job(schedule=schedules[n % len(schedules)]) for n in range(jobs)} | (files or {})
    )
    desk.play("07:00", outcome="quiet")
    return desk


def idle_tick(folder):
    desk, imports = (
        furnished(folder / "small", 20),
        [sys.executable, "-c", "import click, croniter, frontmatter, httpx"],
    )
    _, megabytes = compare("Idle tick, 20 jobs, against the imports", lambda: idle(desk), lambda: timed(imports), 2.5)
    judge("  its peak memory in MB", megabytes, 100)


def large_desk(folder):
    triage = {path.rpartition("/")[2]: text for path, text in manifest.starter().items() if "/triage/" in path}
    triage |= {"AUTHORITY.md": triage["AUTHORITY.md"].replace("Mode: off", "Mode: review"), "SENSORS.json": "[]"}
    team = {f"coworkers/c{n}/{name}": f"{text}\n{' ' * n}\n" for n in range(20) for name, text in triage.items()}
    small, large = furnished(folder / "new", 20), furnished(folder / "large", 200, team)
    assert len(large.json("status")["roles"]) == 21 and not large.troubles()
    years.add_history(large, 365, [f"j{n}" for n in range(200)], daily=200)
    git(large.path, "gc", "--quiet")
    compare(
        "Idle tick, 200 jobs, 20 coworkers and a year, against 20 jobs", lambda: idle(large), lambda: idle(small), 2
    )
    with large.office() as office:
        known = set(Path(tempfile.gettempdir()).glob("quietdesk-mirror-*"))
        office.ledger.read()
        (mirror,) = set(Path(tempfile.gettempdir()).glob("quietdesk-mirror-*")) - known
        judge(
            "  MB of ledger fetched",
            sum(each.stat().st_size for each in mirror.glob("objects/**/*") if each.is_file()) / 1e6,
            1,
        )


@contextmanager
def slow_site():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            time.sleep(0.2)
            self.server.asked += 1
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'[{"id": 1, "title": "The same"}]')

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size, asked = 128, 0

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def sensors(folder):
    def watching(number):
        listed = [{"name": f"s{n}", "json": f"http://127.0.0.1:{site.server_port}/{n}"} for n in range(number)]
        desk = furnished(folder / f"sensors{number}", 0, {"assistant/SENSORS.json": json.dumps(listed)})
        while desk.play("07:00", outcome="quiet"):
            pass
        site.asked = 0
        idle(desk)
        assert site.asked == number
        return desk

    with slow_site() as site:
        many, one = watching(50), watching(1)
        compare("Idle tick, 50 sensors of 200 ms, against one", lambda: idle(many), lambda: idle(one), 3)


def working_tick(folder):
    with ScriptedModel([{"text": "Hello.", "repeat": True}]) as model:
        desk, days = furnished(folder / "busy", 1).staff(folder / "bin", model), iter(range(100))
        env = desk.env | {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}

        def tick():
            return quietdesk(desk, "tick", "--now", (at("08:05") + timedelta(next(days))).isoformat())

        compare(
            "Working tick, against the bare CLI",
            tick,
            lambda: timed(["claude", "-p", "Hello"], env, cwd=folder / "bin"),
            10,
        )
        assert [run["outcome"] for run in desk.history()] == ["done"] * (ROUNDS + 1)


def gate(folder):
    desk = furnished(folder / "gated", 0)
    event = {
        "hook_event_name": "PreToolUse",
        "tool_name": "Bash",
        "tool_input": {"command": "ls -l"},
        "cwd": str(desk.path),
    }
    stdin = json.dumps(event).encode()
    compare(
        "gate, against bare Python",
        lambda: quietdesk(desk, "gate", stdin=stdin),
        lambda: timed([sys.executable, "-c", "pass"]),
        10,
    )


def search(folder):
    def cold(desk):
        for cache in desk.store.glob("quietdesk/search-*"):
            cache.unlink()
        return quietdesk(desk, "search", "Northgate", "invoice")

    year, tenth = furnished(folder / "year", 0), furnished(folder / "tenth", 0)
    years.add_history(year, 365)
    years.add_history(tenth, 36)
    compare("search of a year with no cache, against a tenth", lambda: cold(year), lambda: cold(tenth), 10)
    assert len(year.json("search", "Northgate", "invoice")) == 10
    judge(
        "  seconds once cached",
        statistics.median(quietdesk(year, "search", "Northgate", "invoice")[0] for _ in range(5)),
        1,
    )


def bill(folder):
    """Arithmetic, by the rule that `quietdesk costs` uses. Each job and each chat is a tick of its own."""
    chat = {"kind": "chat", "address": {"channel": "telegram", "chat": "1"}}
    kinds = [({"kind": "slot"}, 120)] * 5 * 30 + [(chat, 15)] * 10 * 30
    runs = [
        Run(
            id=f"20270104-0800-{n:08}",
            task=Task(role="assistant", name="x", due=at("08:00"), **kind),
            at=at("08:00") + timedelta(hours=n),
            outcome="done",
            seconds=seconds,
        )
        for n, (kind, seconds) in enumerate(kinds)
    ]
    minutes = costs.billed_minutes(runs, linger=60)
    minutes["plan"] += 48 * 30
    sums = ", ".join(f"{name} {each:,} minutes at ${costs.PRICES[name]}" for name, each in minutes.items())
    judge(
        f"A month of Actions: {sums}; dollars",
        sum(each * costs.PRICES[name] for name, each in minutes.items()),
        costs.INCLUDED_DOLLARS,
    )


ROWS = {each.__name__: each for each in (idle_tick, large_desk, sensors, working_tick, gate, search, bill)}
with workshop() as place:
    (place / "tmp").mkdir()
    tempfile.tempdir = str(place / "tmp")
    for row in sys.argv[1:] or ROWS:
        ROWS[row](place)
sys.exit(bool(missed))
