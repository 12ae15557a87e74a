"""Upgrading a desk that an earlier version made."""

import json

import pytest

from quietdesk.admin.scaffold import manifest
from quietdesk.admin.upgrade import versions, workflow_edits
from quietdesk.desk import workflow_secrets
from rig.desk import LEDGER, TODO_TOOL, git, job
from rig.launcher import PROJECT

pytestmark = pytest.mark.real_git

NEW = (PROJECT / workflow_secrets.PATH).read_text()
OLD = NEW.replace("    timeout-minutes: 70\n", "    timeout-minutes: 65\n").replace(
    "hence the odd minutes", "so avoid it"
)


def earlier(desk, version="0.0.9", without=None):
    left_out = (*manifest.starter(), without)
    files = {path: content for path, content in manifest.desk_files().items() if path not in left_out}
    files |= {
        workflow_secrets.PATH: OLD,
        "runner/quietdesk/gone.py": "",
        "runner/quietdesk/tick.py": "old",
        "docs/jobs.md": "old",
    }
    desk.commit(
        files | {"README.md": "old", "pyproject.toml": f'[project]\nversion = "{version}"\n', "jobs/a.md": job()}
    )


def test_an_upgrade_is_one_pull_request_that_keeps_what_is_the_owners(either):
    earlier(either)
    own = (
        workflow_secrets.with_secrets(OLD, ["TODO_TOKEN"])
        .replace("7,37 * * * *", "13 7-22 * * *")
        .replace(": 65", ": 66")
    )
    own = own.replace("name: Assistant", "name: Jeeves")
    either.commit(
        {
            workflow_secrets.PATH: own,
            "README.md": "Mine",
            "runner/quietdesk/tick.py": "patched",
            "assistant/TOOLS.md": TODO_TOOL,
        }
    )
    either.play("07:00")
    either.play("08:00")
    before, ledger = either.files(under="jobs/"), git(either.store, "rev-parse", LEDGER)

    said = either.cli("upgrade").stdout
    assert either.cli("upgrade").stdout == said
    assert git(either.store, "rev-parse", LEDGER) == ledger and "with its 1 run." in said
    assert "from 0.0.9" in said and "timeout-minutes: 66" in said and "`runner/quietdesk/tick.py`" in said
    (pull,) = (each for each in either.json("reviews") if each["kind"] == "decision")
    either.merge(pull["id"], "squash")

    def text(path):
        return git(either.store, "show", f"main:{path}") + "\n"

    expected = workflow_secrets.with_secrets(NEW, ["TODO_TOKEN"]).replace("7,37 * * * *", "13 7-22 * * *")
    assert text(workflow_secrets.PATH) == expected.replace("name: Assistant", "name: Jeeves")
    assert text("README.md") == "Mine\n" and text("docs/jobs.md") == (PROJECT / "docs/jobs.md").read_text()
    assert text("runner/quietdesk/tick.py") == (PROJECT / "runner/quietdesk/tick.py").read_text()
    assert "gone.py" not in git(either.store, "ls-tree", "-r", "main") and either.files(under="jobs/") == before
    assert json.loads(text("runner/shipped.json"))["workflow"] == NEW
    assert "already has this version" in either.cli("upgrade").stdout


def test_the_pull_request_shows_the_changelog_and_leaves_a_changelog_of_the_owners_alone(desk):
    earlier(desk, "0.1.0", without="CHANGELOG.md")
    desk.commit({"CHANGELOG.md": "## 0.2.0\n\nMy own."})
    desk.cli("upgrade")
    (pull,) = desk.pulls()
    assert "## What to know about 0.2.0" in pull.body
    assert "My own." not in pull.body
    assert git(desk.store, "show", f"{pull.branch}:CHANGELOG.md").endswith("My own.")


CHANGELOG = """\
# Changelog

For owners.

## 0.10.0

- A line that is
  wrapped.
  - Under it.

```markdown
## Decide alone
- `mail.label`
```

## 0.9.0

### Jobs

Two
lines.

## 0.2.0

Old.
"""


def test_only_newer_entries_are_shown_and_their_lines_are_unwrapped():
    assert versions.changes_since("0.2.0", CHANGELOG) == {
        "0.10.0": "- A line that is wrapped.\n  - Under it.\n\n```markdown\n## Decide alone\n- `mail.label`\n```",
        "0.9.0": "### Jobs\n\nTwo lines.",
    }
    assert versions.changes_since("0.10.0", CHANGELOG) == {}
    assert list(versions.changes_since(None, CHANGELOG)) == ["0.10.0", "0.9.0", "0.2.0"]


def test_the_changelog_begins_with_the_version_that_the_command_prints(desk):
    newest, *_ = versions.changes_since(None, (PROJECT / "CHANGELOG.md").read_text())
    assert desk.cli("--version").stdout == f"quietdesk {newest}\n"


def test_an_older_version_is_refused(desk):
    earlier(desk, "0.10.0")
    assert "this is the older" in desk.cli("upgrade", code=1).stderr and desk.pulls() == []


@pytest.mark.parametrize("line", ["env: {A: b}", "env: [unclosed"])
def test_a_merge_that_github_would_refuse_is_not_made(line):
    merged, lost = workflow_edits.carry_over(NEW, f"{line}\n{NEW}", f"{NEW}env: {{C: d}}\n", [])
    assert (merged, lost) == (f"{NEW}env: {{C: d}}\n", [line])
