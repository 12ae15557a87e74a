"""A desk's morning in a temporary folder. Everything is real except the model, whose words are scripted."""

import re
import tempfile
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from pathlib import Path

from quietdesk.admin.demo.model import Json, ScriptedModel
from quietdesk.admin.scaffold import OwnerProfile, create
from quietdesk.backends import claude, install
from quietdesk.base.errors import DeskError
from quietdesk.base.git import git, identity_options
from quietdesk.base.text import count
from quietdesk.context import Context
from quietdesk.model.run import Run
from quietdesk.services.forge import PullRequest
from quietdesk.tick import tick
from quietdesk.work import sandbox

_OWNER = OwnerProfile(
    north_star="The bakery's wholesale side pays the rent.",
    priorities=("Sign two cafes to a weekly order by the end of March", "Hire a second morning baker"),
)
_FOCUS = """\
Today: send the corner cafe a one-page offer for a weekly order.

**Why today:** two cafes by the end of March is your first priority, and neither has a price from you yet.

**Start with:** writing down what twenty loaves and forty pastries cost you to make.

**If there is time:** draft the three lines of the advert for a morning baker.

**Let go:** the new menu board."""
_SCRIPT: list[Json] = [
    {
        "match": "the job news-brief",
        "tool": {"name": "mcp__desk__noop", "input": {"reason": "No news bears on the plan."}},
    },
    {"match": "the job news-brief", "text": "Nothing to report."},
    {"match": "the job daily-focus", "tool": {"name": "Read", "input": {"file_path": "assistant/plan.md"}}},
    {"match": "the job daily-focus", "text": _FOCUS},
]
# What each tick is to show, by its hour and minute.
_MORNING = {
    (7, 7): "The first tick sees two schedules",
    (7, 37): "The news brief is due",
    (8, 7): "The daily focus is due",
    (8, 37): "Nothing is due",
}


def play(machine_env: Mapping[str, str], say: Callable[[str], None]) -> tuple[Path, PullRequest]:
    """Play the morning. Returns the desk, which is left in place to be looked at, and its pull request."""
    folder = Path(tempfile.mkdtemp(prefix="quietdesk-demo-"))
    desk = folder / "desk"
    _make_desk(desk, machine_env, say)
    path = f"{install.find_or_install(claude.PACKAGE, machine_env).parent}:{machine_env.get('PATH', '')}"
    with ScriptedModel(_SCRIPT) as model:
        # None of the machine's keys, and not its sign-in.
        env = {
            "PATH": path,
            "HOME": str(folder),
            "ANTHROPIC_API_KEY": "scripted-key",
            "ANTHROPIC_BASE_URL": model.url,
        }
        for (hour, minute), scene in _MORNING.items():
            now = datetime(2027, 3, 1, hour, minute, tzinfo=UTC)
            requests_before = len(model.requests)
            runs, pulls = _tick_at(now, desk, env)
            requests = count(len(model.requests) - requests_before, "model request")
            outcomes = "".join(f" Outcome: {run.outcome}." for run in runs)
            say(f"{now:%H:%M}  {scene}: {requests}.{outcomes}")
    return desk, pulls[0]


def _make_desk(desk: Path, machine_env: Mapping[str, str], say: Callable[[str], None]) -> None:
    """Make a desk with two jobs switched on, and with the sandbox if this machine can start it."""
    create(desk, _OWNER)
    for job in ("daily-focus", "news-brief"):
        _edit_line(desk / "jobs" / f"{job}.md", "enabled: false.*", "enabled: true")
    try:
        sandbox.find_bubblewrap(machine_env)
    except DeskError as error:
        say(f"{error}\nThe script only reads one file, so this demo goes on without the sandbox.\n")
        _edit_line(desk / "assistant" / "settings.toml", 'isolation = "sandbox"', 'isolation = "host"')
    git(desk, *identity_options(desk), "commit", "--quiet", "--no-verify", "--all", "--message", "Switch on two jobs")


def _tick_at(now: datetime, desk: Path, env: Mapping[str, str]) -> tuple[list[Run], list[PullRequest]]:
    """Tick, and return the runs and the waiting pull requests. Raises DeskError if a run went wrong."""
    with Context(desk, env, lambda: now) as ctx:
        runs = tick(ctx).runs
        pulls = ctx.forge.waiting()
    for run in runs:
        if run.outcome not in ("done", "quiet"):
            raise DeskError(f"The demo's run {run.outcome}. {run.reason}")
    return runs, pulls


def _edit_line(path: Path, pattern: str, replacement: str) -> None:
    path.write_text(re.sub(f"(?m)^{pattern}", replacement, path.read_text("utf-8")), "utf-8")
