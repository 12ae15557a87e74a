"""The contract that the git mirror and the tests' memory mirror both keep, and the ledger on each of them."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from quietdesk.base.files import EXECUTABLE, LINK, REGULAR
from quietdesk.base.git import GitError
from quietdesk.base.git.mirror import Mirror, Remote
from quietdesk.ledger.branch import Ledger
from rig.desk import LEDGER, at, git, job
from rig.memory_mirror import MemoryMirror

NOW = at("08:00")


@pytest.fixture(params=[Mirror, MemoryMirror], ids=["git", "memory"])
def connect(request, desk):
    """Each call opens another mirror of the desk, as another process would."""
    with ExitStack() as stack:
        yield lambda: stack.enter_context(closing(request.param(Remote(str(desk.store)), shallow=False)))


def contents(mirror, commit):
    files = mirror.files(commit)
    return files.read(files.modes)


def ledger(mirror):
    return Ledger(mirror, "owner/desk", lambda: NOW)


def append(line):
    def change(page):
        page.append("log", line)
        return len(page.lines("log"))

    return change


@pytest.mark.parametrize("packed", [False, True])
def test_it_reads_what_the_owner_committed(desk, connect, packed):
    (desk.path / "link").symlink_to("a/b é.bin")
    desk.commit({"a/b é.bin": b"\0\xff\n"})
    if packed:
        git(desk.path, "gc", "-q")
    mirror, head = connect(), git(desk.path, "rev-parse", "main")

    assert [mirror.fetch(source) for source in (head, "HEAD", "refs/heads/main")] == [head] * 3
    files = mirror.files(mirror.tip("main"))
    assert (files.modes["link"], files.modes["a/b é.bin"]) == (LINK, REGULAR)
    assert files.read(["link", "a/b é.bin", "a", "absent"]) == {"a/b é.bin": b"\0\xff\n"}
    mirror.push(mirror.commit(head, {"new": b"New."}, "Add\n", NOW), "topic", None)
    assert git(desk.path, "diff", "--name-status", "main", "topic") == "A\tnew"
    git(desk.path, "fsck", "--strict")


def test_what_is_absent_has_no_tip_and_cannot_be_fetched(connect):
    assert connect().tip("absent") is None
    for source in ("refs/heads/absent", "1" * 40):
        with pytest.raises(GitError):
            connect().fetch(source)


def test_a_remote_that_is_out_of_reach_is_an_error_and_not_an_absent_branch(desk, connect):
    mirror = connect()
    commit = mirror.commit(None, {"a": b""}, "First\n", NOW)
    desk.store.rename(desk.store.with_name("away"))
    with pytest.raises(GitError):
        mirror.tip("main")
    with pytest.raises(GitError):
        mirror.push(commit, "topic", None)


def test_a_commit_reaches_others_only_when_it_is_pushed(desk, connect):
    mirror = connect()
    commit = mirror.commit(None, {"a/b": b"One.", "run": b"#!"}, "First\n", NOW, ["run"])
    with pytest.raises(GitError):
        connect().fetch(commit)
    mirror.push(commit, "topic", None)

    other = connect()
    assert contents(other, other.tip("topic")) == {"a/b": b"One.", "run": b"#!"}
    assert other.files(commit).modes == {"a/b": REGULAR, "run": EXECUTABLE}
    assert desk.files("topic") == {"a/b": "One.", "run": "#!"}


def test_a_push_lands_only_on_the_expected_commit(connect):
    mirror = connect()
    one, two, three = (mirror.commit(None, {}, name, NOW) for name in "123")
    with pytest.raises(GitError):
        mirror.push(one, "topic", two)
    mirror.push(one, "topic", None)
    for expected in (None, three):
        with pytest.raises(GitError):
            mirror.push(two, "topic", expected)
    mirror.push(one, "topic", None)  # The same commit again is no conflict, which is why the ledger adds a nonce.
    assert connect().tip("topic") == one
    mirror.push(two, "topic", one)
    assert connect().tip("topic") == two


def test_the_branch_that_the_owner_has_checked_out_is_not_moved(connect):
    mirror = connect()
    main = mirror.tip("main")
    with pytest.raises(GitError, match="checked out"):
        mirror.push(mirror.commit(main, {"new": b""}, "Add\n", NOW), "main", main)


def test_a_ref_is_overwritten_and_deleted_whatever_it_held(desk, connect):
    mirror, ref = connect(), "refs/kept/file"
    for name in "12":
        mirror.overwrite({ref: (commit := mirror.commit(None, {}, name, NOW))})
        assert connect().fetch(ref) == commit
    mirror.overwrite({ref: ""})
    assert ref not in desk.refs()


def test_git_commands_see_built_commits_and_what_they_make_can_be_pushed(desk, connect):
    mirror = connect()
    main = mirror.tip("main")
    left, right = (mirror.commit(main, {f"new/{name}": b"Text."}, name, NOW) for name in ("left", "right"))
    tree = mirror.git("merge-tree", "--write-tree", left, right)
    mirror.push(mirror.git("commit-tree", tree, "-p", left, "-p", right, "-m", "Merge"), "topic", None)
    assert list(desk.files("topic", "new/")) == ["new/left", "new/right"]
    git(desk.path, "fsck", "--strict")


def test_both_mirrors_build_the_very_same_commits(desk):
    steps = [
        {"a.b": b"", "a/b": b"1", "a0": b"2", 'q "é"\n': b"3", "deep/er/file": b"4", "run": b"5"},
        {"a": b"A file for a folder.", "a/b": None, "a0/inside": b"A folder for a file."},
        {"deep/er/file": None, "absent": None, "a.b/not a folder": None},
        {},
        {"a": None, "a.b": None, "a0": None, 'q "é"\n': None, "run": None},
    ]
    built = {Mirror: [None], MemoryMirror: [None]}
    for kind, commits in built.items():
        with closing(kind(Remote(str(desk.store)))) as mirror:
            for changes in steps:
                commits.append(mirror.commit(commits[-1], changes, "Subject é\n\nBody\n", NOW, ["run"]))
            commits.append([list(mirror.files(commit).ids.items()) for commit in commits[1:]])
    assert built[Mirror] == built[MemoryMirror]


def test_two_ledgers_that_make_the_same_change_do_not_both_win(connect):
    first, second = ledger(connect()), ledger(connect())
    first.refresh()
    second.refresh()
    assert [each.update("Same", append("x")) for each in (first, second)] == [1, 2]


def test_racing_ledgers_lose_no_change(connect):
    ledgers = {name: ledger(connect()) for name in "abcd"}
    with ThreadPoolExecutor(4) as pool:
        places = list(pool.map(lambda name: ledgers[name].update("Race", append(name)), ledgers))
    assert sorted(places) == [1, 2, 3, 4]
    assert sorted(ledger(connect()).read().lines("log")) == [b"a", b"b", b"c", b"d"]


def test_a_ledger_builds_on_a_branch_that_was_rewound(desk, connect):
    ours = ledger(connect())
    ours.update("One", append("a"))
    ours.update("Two", append("b"))
    git(desk.store, "update-ref", f"refs/heads/{LEDGER}", f"{LEDGER}~")
    ours.update("Three", append("c"))
    assert desk.files(LEDGER, "log") == {"log": "a\nc"}


@pytest.mark.parametrize("on_git", [False, pytest.param(True, marks=pytest.mark.real_git)])
def test_planning_fetches_and_pushes_with_git_only_in_a_test_that_asks_for_it(desk, monkeypatch, on_git):
    desk.commit({"jobs/a.md": job()})
    words, run = set(), subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda command, **options: words.update(command) or run(command, **options))
    desk.plan("07:00")
    assert len(desk.plan("08:00")) == 1
    assert words & {"fetch", "push"} == ({"fetch", "push"} if on_git else set())
