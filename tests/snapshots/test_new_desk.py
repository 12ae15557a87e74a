"""What `init` writes, and what the commands say of a desk that has never run."""

import hashlib

from rig import assistants
from rig.desk import git
from snapshots.story import Story

# Copies of the project's own files, which change with the code and the manual. Only their presence is recorded.
COPIED = ("runner/", "docs/", "quietdesk", "pyproject.toml", "requirements", "CHANGELOG.md", "README.md")


def test_a_new_desk(desk, snapshots, tmp_path):
    story = Story("new-desk", desk, snapshots)
    story.set_clock("07:00")
    story.command(f"init {tmp_path / 'new'} --timezone Europe/London")
    desk.path = tmp_path / "new"
    lines = [_described(desk.path, name) for name in git(desk.path, "ls-files").split("\n")]
    story.add("files", "written by init", "\n".join(dict.fromkeys(lines)))

    story.command("check")
    story.command("status")
    story.command("map")
    story.command("prompt daily-focus")
    story.command("next nightly", code=1)
    story.command("hire scout --like watcher")
    assistants.push(tmp_path / "push")
    story.both_ways(f"import push {tmp_path / 'push'} --dry-run")
    snapshots.check()


def _described(root, name):
    for prefix in COPIED:
        if name.startswith(prefix):
            return f"(copied)    {prefix}"
    return f"{hashlib.sha256((root / name).read_bytes()).hexdigest()[:10]}  {name}"
