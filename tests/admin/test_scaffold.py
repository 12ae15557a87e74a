"""`create`, and the starter desk that it writes."""

import re
import sys
import tomllib
from pathlib import Path

import pytest

from quietdesk.admin.scaffold import OwnerProfile, create, manifest
from quietdesk.base.errors import DeskError
from quietdesk.base.git import git
from rig.checkout import PROJECT

pytestmark = pytest.mark.slow

NOT_IN_A_DESK = ("tests/", "benchmarks/", ".ci/", ".github/workflows/ci.yml", "requirements-dev.txt")


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "my desk"


def settings(folder):
    return tomllib.loads((folder / "assistant/settings.toml").read_text())


def section(folder, heading):
    """What a section of the plan says, without its hint."""
    plan = (folder / "assistant/plan.md").read_text()
    return plan.split(f"\n## {heading}\n")[1].split("\n## ")[0].split("-->")[1].strip()


def listed(repository, *options):
    return set(git(repository, "ls-files", "-z", *options).split("\0")) - {""}


def test_the_packages_starter_files_equal_the_templates():
    names = listed(PROJECT, "assistant", "jobs", "coworkers")
    template = {name: (PROJECT / name).read_text() for name in names}
    assert manifest.starter() == template, f"copy each file to {manifest.STARTER_FOLDER}, adding .template to its name"


def test_a_desks_runner_carries_the_starter_files_under_names_that_nothing_reads(folder):
    create(folder, OwnerProfile())
    prefix = "runner/quietdesk/admin/scaffold/starter/"
    assert listed(folder, prefix) == {f"{prefix}{name}.template" for name in manifest.starter()}
    assert listed(folder, "--cached", "--ignored", "--exclude-standard") == set()


def test_a_new_desk_is_the_template_without_the_projects_checks(folder, monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    create(folder, OwnerProfile())

    present = {name for name in listed(PROJECT, "-co", "--exclude-standard") if (PROJECT / name).exists()}
    template = {name for name in present if not name.startswith(NOT_IN_A_DESK)}
    left_out = (template & listed(PROJECT)) - listed(folder)
    assert not left_out, "list these in scaffold/manifest.py or, for docs, link them from the README"
    assert listed(folder) <= template
    for name in listed(folder):
        assert (folder / name).read_bytes() == (PROJECT / name).read_bytes(), name


def test_one_commit_on_main_whatever_git_is_configured_to_do(folder, tmp_path, monkeypatch):
    (tmp_path / "ignore").write_text("*.md\n.github\n")
    (tmp_path / "config").write_text(
        f"[init]\ndefaultBranch = trunk\n[user]\nuseConfigOnly = true\n[core]\nexcludesFile = {tmp_path}/ignore\n"
    )
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    create(folder, OwnerProfile())

    assert git(folder, "branch", "--format=%(refname:short)") == "main"
    assert git(folder, "rev-list", "--count", "main") == "1"
    assert git(folder, "status", "--porcelain", "--ignored") == ""
    assert git(folder, "ls-tree", "main", "quietdesk").startswith("100755")


def test_the_owners_answers_go_into_the_plan_and_the_settings(folder):
    priorities = ("Ship v2 by 1 March", r"Clear C:\1\new")
    create(folder, OwnerProfile("asia/kolkata", "codex", "Zoë", "_Not set yet._ is my motto", priorities))

    assert (settings(folder)["timezone"], settings(folder)["backend"]) == ("Asia/Kolkata", "codex")
    assert section(folder, "About me") == "Call me Zoë."
    assert section(folder, "North star") == "_Not set yet._ is my motto"
    assert section(folder, "Priorities") == "1. Ship v2 by 1 March\n2. Clear C:\\1\\new"
    assert section(folder, "Not now") == "_Not set yet._"


def test_a_skipped_answer_leaves_its_own_section_unset(folder):
    create(folder, OwnerProfile(priorities=("Sleep",)))
    assert section(folder, "About me") == section(folder, "North star") == "_Not set yet._"
    assert section(folder, "Priorities") == "1. Sleep"


@pytest.mark.parametrize(
    ("platform", "owner", "isolation"),
    [
        ("linux", OwnerProfile(), "sandbox"),
        ("linux", OwnerProfile(isolation="host"), "host"),
        ("darwin", OwnerProfile(), "host"),
    ],
)
def test_isolation_suits_the_machine_and_the_owner(folder, monkeypatch, platform, owner, isolation):
    monkeypatch.setattr(sys, "platform", platform)
    create(folder, owner)
    assert settings(folder)["isolation"] == isolation


@pytest.mark.parametrize(
    ("owner", "message"),
    [(OwnerProfile(timezone="Mars/Olympus"), "not a time zone"), (OwnerProfile(backend="eliza"), "claude or codex")],
)
def test_a_bad_answer_makes_nothing(folder, owner, message):
    with pytest.raises(DeskError, match=message):
        create(folder, owner)
    assert not folder.exists()


def test_a_folder_that_is_in_use_is_left_alone(folder):
    folder.mkdir()
    (folder / ".notes").write_text("mine")
    with pytest.raises(DeskError, match="is not empty"):
        create(folder, OwnerProfile())
    for path in (folder / ".notes", folder / ".notes/desk"):
        with pytest.raises(DeskError, match="Cannot make a desk"):
            create(path, OwnerProfile())
    assert {path.name: path.read_text() for path in folder.iterdir()} == {".notes": "mine"}


def test_the_current_folder_can_become_the_desk(folder, monkeypatch):
    folder.mkdir()
    monkeypatch.chdir(folder)
    create(Path(), OwnerProfile())
    assert Path("jobs/daily-focus.md").is_file()


def test_a_failure_at_the_last_step_undoes_everything(folder, tmp_path, monkeypatch):
    (tmp_path / "config").write_text("[commit]\ngpgSign = true\n[gpg]\nprogram = false\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    folder.mkdir()
    for target in (folder, folder / "new/parents/desk"):
        with pytest.raises(DeskError, match="sign"):
            create(target, OwnerProfile())
        assert list(folder.iterdir()) == []


def test_the_files_that_the_starter_points_to_exist():
    to_be_written = {"assistant/context/interests.md", "assistant/context/people.md"}
    texts = "".join((PROJECT / name).read_text() for name in manifest.starter())
    named = set(re.findall(r"`((?:assistant|jobs)/[\w/-]+\.\w+)`", texts))
    assert named - set(manifest.starter()) == to_be_written
