"""Which files make a desk. Nothing else is packaged or copied, since any checkout may be somebody's desk.

The owner rewrites the starter files, so a new desk never gets them from the checkout. It gets the text that
was frozen into starter.json. After editing a starter file of the project, freeze it again:

    python3 runner/quietdesk/admin/scaffold/manifest.py

The build hook loads this module too, so it uses the standard library alone.
"""

import json
import re
from pathlib import Path

STARTER = (
    "assistant/AGENTS.md",
    "assistant/AUTHORITY.md",
    "assistant/BOUNDARIES.md",
    "assistant/SOUL.md",
    "assistant/TOOLS.md",
    "assistant/context/README.md",
    "assistant/evals/worth-reading.md",
    "assistant/mcp.json",
    "assistant/plan.md",
    "assistant/settings.toml",
    "assistant/skills/decision-memo/SKILL.md",
    "coworkers/backlog/AUTHORITY.md",
    "coworkers/backlog/BOUNDARIES.md",
    "coworkers/backlog/RELATIONSHIPS.md",
    "coworkers/backlog/RESPONSIBILITIES.md",
    "coworkers/backlog/RITUALS.md",
    "coworkers/backlog/ROLE.md",
    "coworkers/backlog/SENSORS.json",
    "coworkers/backlog/TOOLS.md",
    "coworkers/backlog/WORKSPACE.md",
    "coworkers/coder/AUTHORITY.md",
    "coworkers/coder/BOUNDARIES.md",
    "coworkers/coder/RELATIONSHIPS.md",
    "coworkers/coder/RESPONSIBILITIES.md",
    "coworkers/coder/ROLE.md",
    "coworkers/coder/TOOLS.md",
    "coworkers/manager/AUTHORITY.md",
    "coworkers/manager/BOUNDARIES.md",
    "coworkers/manager/RELATIONSHIPS.md",
    "coworkers/manager/RESPONSIBILITIES.md",
    "coworkers/manager/RITUALS.md",
    "coworkers/manager/ROLE.md",
    "coworkers/manager/SENSORS.json",
    "coworkers/manager/TOOLS.md",
    "coworkers/reviewer/AUTHORITY.md",
    "coworkers/reviewer/BOUNDARIES.md",
    "coworkers/reviewer/RELATIONSHIPS.md",
    "coworkers/reviewer/RESPONSIBILITIES.md",
    "coworkers/reviewer/ROLE.md",
    "coworkers/reviewer/SENSORS.json",
    "coworkers/reviewer/TOOLS.md",
    "coworkers/triage/AUTHORITY.md",
    "coworkers/triage/BOUNDARIES.md",
    "coworkers/triage/RELATIONSHIPS.md",
    "coworkers/triage/RESPONSIBILITIES.md",
    "coworkers/triage/RITUALS.md",
    "coworkers/triage/ROLE.md",
    "coworkers/triage/SENSORS.json",
    "coworkers/triage/TOOLS.md",
    "coworkers/triage/WORKSPACE.md",
    "coworkers/watcher/AUTHORITY.md",
    "coworkers/watcher/BOUNDARIES.md",
    "coworkers/watcher/GOALS.md",
    "coworkers/watcher/RELATIONSHIPS.md",
    "coworkers/watcher/RESPONSIBILITIES.md",
    "coworkers/watcher/ROLE.md",
    "coworkers/watcher/SENSORS.json",
    "coworkers/watcher/TOOLS.md",
    "jobs/daily-focus.md",
    "jobs/inbox-triage.md",
    "jobs/journal.md",
    "jobs/news-brief.md",
    "jobs/weekly-review.md",
)
LAUNCHER = "quietdesk"
PRODUCT = (
    ".github/workflows/assistant.yml",
    ".gitignore",
    "CHANGELOG.md",
    "LICENSE",
    "README.md",
    "pyproject.toml",
    LAUNCHER,
    "requirements.txt",
    "requirements-voice.txt",
    "runner/hatch_build.py",
)
SHIPPED = "admin/scaffold/shipped"
"""Where a wheel keeps the product files, inside the package."""

PACKAGE = Path(__file__).resolve().parents[2]
CHECKOUT = PACKAGE.parents[1]
FROZEN = PACKAGE / "admin/scaffold/starter.json"


def product_files(root: Path) -> list[str]:
    """PRODUCT, and the pages and pictures under docs/ that the README links to. Any other may be the owner's."""
    linked = re.findall(r"\]\((docs/[\w-]+\.(?:md|svg))", (root / "README.md").read_text(encoding="utf-8"))
    return [*PRODUCT, *sorted({page for page in linked if (root / page).is_file()})]


def product_root() -> Path:
    """The folder that holds this copy's product files: inside an installed package, or else the checkout."""
    shipped = PACKAGE / SHIPPED
    return shipped if shipped.is_dir() else CHECKOUT


def desk_files() -> dict[str, bytes]:
    """Every file of a new desk, by its path there."""
    shipped = PACKAGE / SHIPPED
    root = product_root()
    files = {name: (root / name).read_bytes() for name in product_files(root)}
    for path in PACKAGE.rglob("*"):
        inner = path.relative_to(PACKAGE)
        is_litter = any(part.startswith((".", "__pycache__")) for part in inner.parts)
        if path.is_file() and not is_litter and not path.is_relative_to(shipped):
            files[f"runner/quietdesk/{inner.as_posix()}"] = path.read_bytes()
    return files | {name: text.encode() for name, text in starter().items()}


def starter() -> dict[str, str]:
    """The starter files as they were frozen."""
    return {name: "".join(lines) for name, lines in json.loads(FROZEN.read_text(encoding="utf-8")).items()}


def freeze() -> None:
    texts = {name: (CHECKOUT / name).read_text(encoding="utf-8") for name in STARTER}
    # Line by line, so that a change makes a readable diff.
    lines = {name: text.splitlines(keepends=True) for name, text in texts.items()}
    FROZEN.write_text(json.dumps(lines, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    freeze()
