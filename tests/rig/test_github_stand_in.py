"""The GitHub stand-in keeps the rules that other tests rely on."""

import base64
import os
import random
import subprocess

import httpx
import pytest

from rig.github import BOT, GitHub, Refusal, commit


@pytest.fixture
def hub(tmp_path):
    with GitHub(tmp_path / "hub") as hub:
        yield hub


@pytest.fixture
def repo(hub):
    repo = hub.create("owner/desk")
    commit(repo, "main", {"plan.md": "one\n"})
    return repo


@pytest.fixture
def api(hub, repo):
    headers = {"Authorization": f"Bearer {hub.token}"}
    # No TLS is involved, and loading the certificates is most of a short test's time.
    with httpx.Client(base_url=f"{hub.url}/repos/{repo.name}", headers=headers, verify=False) as client:
        yield client


@pytest.fixture
def git(hub, repo, tmp_path):
    """Runs git in a clone that was made over HTTP."""
    clone = tmp_path / "clone"
    clone.mkdir()

    def run(*args, token=hub.token, check=True):
        basic = base64.b64encode(f"x-access-token:{token}".encode()).decode()
        options = ["-c", f"http.extraHeader=Authorization: Basic {basic}"] if token else []
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *options, *args]
        env = {"PATH": os.environ["PATH"], "GIT_TERMINAL_PROMPT": "0", "GIT_CONFIG_NOSYSTEM": "1"}
        done = subprocess.run(command, cwd=clone, env=env, capture_output=True, text=True)
        assert done.returncode == 0 or not check, done.stderr
        return done

    def write(name, data):
        (clone / name).parent.mkdir(parents=True, exist_ok=True)
        (clone / name).write_bytes(data)
        run("add", name)
        run("commit", "-m", name)
        return run("rev-parse", "HEAD").stdout.strip()

    run("clone", repo.clone_url, ".")
    run.write = write
    return run


def propose(repo, branch="work", files=None):
    commit(repo, branch, files or {f"{branch}.md": "text\n"})
    return repo.open_pull(branch, "Title")


def post_pull(api, branch, **fields):
    return api.post("/pulls", json={"head": branch, "base": "main", "title": "Title"} | fields)


@pytest.mark.parametrize(("method", "added", "kept"), [("merge", 3, True), ("squash", 1, False), ("rebase", 2, False)])
def test_each_method_really_merges(repo, method, added, kept):
    pull = propose(repo)
    head = commit(repo, "work", {"second.md": "two\n"})
    before = commit(repo, "main", {"plan.md": "changed\n"})
    repo.merge(pull.number, method)
    assert repo.bare.git("ls-tree", "--name-only", "main").split() == ["plan.md", "second.md", "work.md"]
    assert repo.bare.git("show", "main:plan.md") == "changed"
    assert repo.bare.git("rev-list", "--count", f"{before}..main") == str(added)
    assert repo.bare.contains("main", head) is kept
    assert (pull.state, pull.merged, pull.head) == ("closed", True, head)


@pytest.mark.parametrize("method", ["merge", "squash", "rebase"])
def test_a_conflict_is_refused_even_under_merge_union(repo, method):
    commit(repo, "main", {".gitattributes": "*.md merge=union\n"})
    pull = propose(repo, files={"plan.md": "one\ntheirs\n"})
    tip = commit(repo, "main", {"plan.md": "one\nours\n"})
    with pytest.raises(Refusal, match="not mergeable"):
        repo.merge(pull.number, method)
    assert (repo.bare.branches()["main"], pull.state) == (tip, "open")


def test_merging_checks_the_sha_and_names_who_merged(repo, api):
    pull = propose(repo)
    assert api.put("/pulls/1/merge", json={"sha": "0" * 40}).status_code == 409
    assert api.put("/pulls/1/merge", json={"sha": pull.head}).json()["sha"] == repo.bare.branches()["main"]
    assert api.get("/pulls/1").json()["merged_by"]["login"] == BOT
    (listed,) = api.get("/pulls", params={"state": "all"}).json()
    assert listed["merged_at"]
    assert "merged" not in listed


def test_the_head_follows_the_branch_until_the_pull_request_ends(repo, git):
    propose(repo)
    last = commit(repo, "work", {"more.md": "x"})
    repo.close(1)
    commit(repo, "work", {"late.md": "x"})
    assert repo.pulls[0].head == last
    assert git("ls-remote", "origin", "refs/pull/1/head").stdout.split()[0] == last
    assert "hidden ref" in git("push", "-f", "origin", "HEAD:refs/pull/1/head", check=False).stderr


def test_deleting_the_branch_closes_and_pushing_it_to_main_merges(repo, git):
    deleted, pushed = propose(repo, "a"), propose(repo, "b")
    git("fetch")
    git("push", "origin", ":a", "origin/b:main")
    assert [(pull.state, pull.merged) for pull in (deleted, pushed)] == [("closed", False), ("closed", True)]


def test_the_branch_can_be_deleted_on_merge(repo):
    repo.delete_branch_on_merge = True
    repo.merge(propose(repo).number)
    assert list(repo.bare.branches()) == ["main"]


def test_duplicate_empty_unknown_and_oversized_pull_requests_are_refused(repo, api):
    commit(repo, "work", {"a.md": "x"})
    repo.bare.git("branch", "empty", "main")
    assert "body is too long" in post_pull(api, "work", body="x" * 65_537).text
    assert post_pull(api, "work", body="é" * 65_536).status_code == 201
    for branch, reason in [
        ("work", "already exists"),
        ("empty", "No commits between"),
        ("absent", "invalid"),
    ]:
        reply = post_pull(api, branch)
        assert (reply.status_code, reason in reply.text) == (422, True)
    assert api.post("/issues/1/comments", json={"body": "x" * 65_537}).status_code == 422
    assert len(repo.pulls) == 1


def test_lists_are_paged_and_hold_pull_requests_as_issues(repo, api):
    propose(repo)
    for _ in range(30):
        repo.open_issue("Title", "Body")
    first = api.get("/issues")
    second = api.get(first.links["next"]["url"])
    assert [item["number"] for item in first.json()] == list(range(31, 1, -1))
    assert ["pull_request" in item for item in second.json()] == [True]
    assert "next" not in second.links


def test_the_head_filter_needs_the_owner(repo, api):
    propose(repo, "a")
    propose(repo, "b")
    assert [pull["number"] for pull in api.get("/pulls", params={"head": "owner:a"}).json()] == [1]
    assert len(api.get("/pulls", params={"head": "a"}).json()) == 2


def test_labels_and_permissions(repo, api):
    pull = propose(repo)
    api.post("/issues/1/labels", json={"labels": ["work"]})
    assert pull.labels == [label["name"] for label in api.get("/pulls/1").json()["labels"]] == ["work"]
    repo.collaborators["friend"] = "maintain"
    found = [api.get(f"/collaborators/{who}/permission").json() for who in ("owner", "friend", "stranger")]
    assert [reply["permission"] for reply in found] == ["admin", "write", "none"]


def test_the_api_checks_tokens(hub, repo, api):
    def status(token, method):
        headers = {"Authorization": f"token {token}"}
        return api.request(method, "/issues", json={"title": "Title"}, headers=headers).status_code

    assert [status(token, "GET") for token in ("wrong", hub.read_token)] == [401, 200]
    assert [status(token, "POST") for token in (hub.read_token, hub.owner_token)] == [403, 201]
    assert [issue.by for issue in repo.issues] == ["owner"]


def test_git_checks_tokens(hub, repo, git):
    assert git("fetch", token="wrong", check=False).returncode != 0
    assert git("fetch", token=None, check=False).returncode != 0
    git("fetch", token=hub.read_token)
    git("fetch", repo.clone_url.replace("//", f"//x-access-token:{hub.token}@"), token=None)
    assert "403" in git("push", "origin", "HEAD:new", token=hub.read_token, check=False).stderr
    repo.private = False
    git("fetch", token=None)
    assert git("push", "origin", "HEAD:new", token=None, check=False).returncode != 0
    assert list(repo.bare.branches()) == ["main"]


def test_git_filters_and_fetches_by_sha(repo, git):
    older = commit(repo, "state", {"a.json": "1"})
    commit(repo, "state", {"a.json": "2"})
    git("fetch", "--depth=1", "--filter=blob:none", "origin", older)
    assert "\n?" in git("rev-list", "--objects", "--missing=print", older).stdout
    assert git("show", f"{older}:a.json").stdout == "1"


def test_git_may_compress_a_request(repo, git):
    # Git compresses a request of more than 1 KB, which this many wanted commits make.
    tips = [repo.bare.commit("main^{tree}", ["main"], str(n), "owner") for n in range(25)]
    git("fetch", "origin", *tips)
    assert git("cat-file", "-t", tips[-1]).stdout == "commit\n"


def test_a_chunked_push_takes_effect_though_its_reply_is_lost(hub, repo, git):
    tip = git.write("large.bin", random.Random(0).randbytes(1_500_000))
    hub.fail("POST", "git-receive-pack$", after=True)
    assert git("push", "origin", "main", check=False).returncode != 0
    assert repo.bare.branches()["main"] == tip


def test_a_callback_can_win_the_race_for_a_ref(hub, repo, git):
    git.write("mine.md", b"x")
    hub.before("POST", "git-receive-pack$", lambda: commit(repo, "main", {"theirs.md": "x"}))
    assert git("push", "origin", "main", check=False).returncode != 0
    assert repo.bare.git("ls-tree", "--name-only", "main").split() == ["plan.md", "theirs.md"]


def test_the_workflow_guard(hub, repo, git):
    repo.guard_workflows = True
    git("push", "origin", "HEAD:no-workflows")
    git.write(".github/workflows/a.yml", b"one")
    git("push", "origin", "HEAD:main", token=hub.owner_token)
    git.write("result.md", b"x")
    git("push", "origin", "HEAD:level")
    commit(repo, "main", {".github/workflows/a.yml": "two"})
    refused = git("push", "--porcelain", "origin", "HEAD:behind", check=False)
    assert "(refusing to allow a GitHub App to create or update workflow `.github/workflows/a.yml`" in refused.stdout
    git("push", "origin", ":level")
    assert sorted(repo.bare.branches()) == ["main", "no-workflows"]


def test_failures_come_in_the_order_arranged_and_then_stop(hub, repo, api):
    hub.fail("POST", "/issues$", status=503, times=2)
    hub.fail("POST", "/issues$", after=True)
    statuses = [api.post("/issues", json={"title": str(n)}).status_code for n in range(4)]
    assert statuses == [503, 503, 502, 201]
    assert [issue.title for issue in repo.issues] == ["2", "3"]
    assert hub.requests == [("POST", "/repos/owner/desk/issues")] * 4


def test_a_reply_that_breaks_the_schema_fails_the_test(tmp_path):
    with (
        pytest.raises(AssertionError, match=r"\$\.private: 'yes' is not of type 'boolean'"),
        GitHub(tmp_path) as hub,
    ):
        hub.create("owner/desk").private = "yes"
        httpx.get(f"{hub.url}/repos/owner/desk", headers={"Authorization": f"token {hub.token}"})


def test_a_route_that_the_stand_in_lacks_fails_the_test(tmp_path):
    with pytest.raises(AssertionError, match="no such route"), GitHub(tmp_path) as hub:
        httpx.get(f"{hub.url}/gists")
