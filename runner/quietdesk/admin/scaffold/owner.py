"""The few answers that make a new desk somebody's own, and where in the starter files they go."""

import json
import re
import sys
from dataclasses import dataclass
from typing import Literal

PLAN = "assistant/plan.md"
SETTINGS = "assistant/settings.toml"
UNSET = "_Not set yet._"


@dataclass(frozen=True)
class OwnerProfile:
    timezone: str = "UTC"
    backend: str = "claude"
    name: str = ""
    north_star: str = ""
    priorities: tuple[str, ...] = ()
    isolation: Literal["sandbox", "host"] = "sandbox"


def personalise(files: dict[str, bytes], owner: OwnerProfile) -> dict[str, bytes]:
    """Return a new desk's files with the owner's answers in the plan and the settings."""
    plan = _fill_plan(files[PLAN].decode(), owner)
    settings = _fill_settings(files[SETTINGS].decode(), owner)
    # A terminal in another encoding can deliver characters that UTF-8 cannot hold.
    return files | {PLAN: plan.encode(errors="replace"), SETTINGS: settings.encode()}


def _fill_plan(plan: str, owner: OwnerProfile) -> str:
    priorities = "\n".join(f"{number}. {text}" for number, text in enumerate(owner.priorities, 1))
    # From the bottom up, so that no answer is searched for the heading of the next.
    plan = _fill_section(plan, "Priorities", priorities)
    plan = _fill_section(plan, "North star", owner.north_star)
    if owner.name:
        plan = _fill_section(plan, "About me", f"Call me {owner.name}.")
    return plan


def _fill_section(plan: str, heading: str, answer: str) -> str:
    start = plan.index(f"## {heading}\n")
    return plan[:start] + plan[start:].replace(UNSET, answer.strip() or UNSET, 1)


def _fill_settings(settings: str, owner: OwnerProfile) -> str:
    isolation = "host" if sys.platform == "darwin" else owner.isolation  # bubblewrap runs on Linux alone.
    settings = _with_setting(settings, "timezone", owner.timezone)
    settings = _with_setting(settings, "backend", owner.backend)
    return _with_setting(settings, "isolation", isolation)


def _with_setting(settings: str, key: str, value: str) -> str:
    return re.sub(rf"(?m)^{key} = .*$", lambda _: f"{key} = {json.dumps(value)}", settings)
