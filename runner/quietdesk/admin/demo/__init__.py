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
from quietdesk.base.git import git, identity
from quietdesk.base.text import count
from quietdesk.context import Context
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
_MORNING = {
    (7, 7): "The first tick sees two schedules",
    (7, 37): "The news brief is due",
    (8, 7): "The daily focus is due",
    (8, 37): "Nothing is due",
}


def play(machine: Mapping[str, str], say: Callable[[str], None]) -> tuple[Path, PullRequest]:
    """Returns the desk, which is left in place to be looked at, and its pull request."""
    folder = Path(tempfile.mkdtemp(prefix="quietdesk-demo-"))
    desk = folder / "desk"
    create(desk, _OWNER)
    for job in ("daily-focus", "news-brief"):
        _edit(desk / "jobs" / f"{job}.md", "enabled: false.*", "enabled: true")
    try:
        sandbox.bubblewrap(machine)
    except DeskError as error:
        say(f"{error}\nThe script only reads one file, so this demo goes on without the sandbox.\n")
        _edit(desk / "assistant" / "settings.toml", 'isolation = "sandbox"', 'isolation = "host"')
    git(desk, *identity(desk), "commit", "--quiet", "--no-verify", "--all", "--message", "Switch on two jobs")
    path = f"{install.program(claude.PACKAGE, machine).parent}:{machine.get('PATH', '')}"
    with ScriptedModel(_SCRIPT) as model:
        # None of the machine's keys, and not its sign-in.
        env = {
            "PATH": path,
            "HOME": str(folder),
            "ANTHROPIC_API_KEY": "scripted-key",
            "ANTHROPIC_BASE_URL": model.url,
        }
        for (hour, minute), scene in _MORNING.items():
            now, before = datetime(2027, 3, 1, hour, minute, tzinfo=UTC), len(model.requests)
            with Context(desk, env, lambda now=now: now) as ctx:  # type: ignore[misc]
                runs, pulls = tick(ctx).runs, ctx.forge.waiting()
            if failed := next((run for run in runs if run.outcome not in ("done", "quiet")), None):
                raise DeskError(f"The demo's run {failed.outcome}. {failed.reason}")
            outcomes = "".join(f" Outcome: {run.outcome}." for run in runs)
            say(f"{now:%H:%M}  {scene}: {count(len(model.requests) - before, 'model request')}.{outcomes}")
    return desk, pulls[0]


def _edit(path: Path, pattern: str, replacement: str) -> None:
    path.write_text(re.sub(f"(?m)^{pattern}", replacement, path.read_text("utf-8")), "utf-8")
