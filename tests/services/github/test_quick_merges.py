"""Merges that follow one another closely, which GitHub at first refuses."""

import pytest

from quietdesk.base.errors import DeskError
from quietdesk.services.forge import HeadMoved
from quietdesk.services.github.forge import GitHubForge
from rig.github import GitHub, commit

BASE_MODIFIED = "Base branch was modified. Review and try the merge again."


@pytest.fixture
def hub(tmp_path):
    with GitHub(tmp_path / "hub") as hub:
        yield hub


@pytest.fixture
def repo(hub):
    repo = hub.create("owner/desk")
    commit(repo, "main", {"plan.md": "one\n"})
    for name in "abc":
        commit(repo, f"quietdesk/{name}", {f"{name}.md": "done\n"})
        repo.open_pull(f"quietdesk/{name}", name)
    return repo


@pytest.fixture
def forge(hub, repo):
    return GitHubForge(hub.url, repo.name, hub.token)


def attempts(hub):
    return sum(method == "PUT" for method, _ in hub.requests)


def test_merges_in_quick_succession_all_succeed(hub, repo, forge):
    for pull in repo.pulls:
        forge.merge(pull.number, pull.head)
    assert [pull.merged for pull in repo.pulls] == [True] * 3
    assert attempts(hub) == 5, "the second and the third were each refused once"


def test_a_head_that_moves_between_the_attempts_is_not_merged(hub, repo, forge):
    first, second, _ = repo.pulls
    approved = second.head
    forge.merge(1, first.head)
    pushes = iter([lambda: None, lambda: commit(repo, second.branch, {"more.md": "unseen\n"})])
    hub.before("PUT", "/merge$", lambda: next(pushes)(), times=2)
    with pytest.raises(HeadMoved):
        forge.merge(2, approved)
    assert not repo.pulls[1].merged


def test_a_refusal_that_does_not_pass_is_given_up(hub, repo, forge):
    hub.fail("PUT", "/merge$", 405, times=99, message=BASE_MODIFIED)
    with pytest.raises(DeskError, match="Base branch was modified"):
        forge.merge(1, repo.pulls[0].head)
    assert attempts(hub) == 5


def test_a_conflict_is_not_tried_again(hub, repo, forge):
    commit(repo, "main", {"a.md": "otherwise\n"})
    with pytest.raises(DeskError, match="not mergeable"):
        forge.merge(1, repo.pulls[0].head)
    assert attempts(hub) == 1
