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
    plan = files[PLAN].decode()
    # From the bottom up, so that no answer is searched for the heading of the next.
    plan = _fill(plan, "Priorities", "\n".join(f"{n}. {text}" for n, text in enumerate(owner.priorities, 1)))
    plan = _fill(plan, "North star", owner.north_star)
    plan = _fill(plan, "About me", owner.name and f"Call me {owner.name}.")

    settings = files[SETTINGS].decode()
    settings = _set(settings, "timezone", owner.timezone)
    settings = _set(settings, "backend", owner.backend)
    # bubblewrap runs on Linux alone.
    settings = _set(settings, "isolation", "host" if sys.platform == "darwin" else owner.isolation)
    # A terminal in another encoding can deliver characters that UTF-8 cannot hold.
    return files | {PLAN: plan.encode(errors="replace"), SETTINGS: settings.encode()}


def _fill(plan: str, heading: str, answer: str) -> str:
    start = plan.index(f"## {heading}\n")
    return plan[:start] + plan[start:].replace(UNSET, answer.strip() or UNSET, 1)


def _set(settings: str, key: str, value: str) -> str:
    return re.sub(rf"(?m)^{key} = .*$", lambda _: f"{key} = {json.dumps(value)}", settings)
