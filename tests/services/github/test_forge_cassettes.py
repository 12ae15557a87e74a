"""GitHubForge against recorded traffic: paging, rate limits and errors.

The cassettes are replayed by default. Each says under `recorded_against` where it came from.
To record them again from the stand-in:

    QUIETDESK_RECORD=stand-in pytest tests/services/github/test_forge_cassettes.py

To record them from github.com:

    QUIETDESK_RECORD=live QUIETDESK_RECORD_REPOSITORY=you/scratch QUIETDESK_RECORD_TOKEN=... \\
        pytest tests/services/github/test_forge_cassettes.py

Live recording needs a throwaway repository with issues switched off and three open pull requests from
branches under `quietdesk/`, and a token that may write its pull requests and issues. It changes nothing
there. The live path has not been run yet.

The tests that take `provoke` are skipped when recording live, and their cassettes are left alone: nobody can
order an outage, hitting a rate limit on purpose is abuse, and the two refusals need a workflow's own token.

The API's address becomes api.github.test and the repository's name owner/desk. Tokens are removed, and only
the headers that the client reads are kept. Read a live cassette before committing it: it names accounts.
"""

import os
import re
from contextlib import ExitStack

import pytest
import vcr
import yaml
from vcr.serializers import yamlserializer

from quietdesk.base.errors import DeskError
from quietdesk.services.forge import PullRequestsForbidden
from quietdesk.services.github.forge import GitHubForge
from rig.checkout import PROJECT
from rig.github import GitHub, commit

CASSETTES = PROJECT / "tests/cassettes"
# Read at import, because each test runs with a cleared environment.
RECORD = os.environ.get("QUIETDESK_RECORD", "")
LIVE_REPOSITORY = os.environ.get("QUIETDESK_RECORD_REPOSITORY", "")
LIVE_TOKEN = os.environ.get("QUIETDESK_RECORD_TOKEN", "")

API, REPOSITORY = "https://api.github.test", "owner/desk"
SOURCES = {"stand-in": "the stand-in in tests/rig/github", "live": "api.github.com"}
KEPT_HEADERS = {"content-type", "link", "retry-after", "x-ratelimit-remaining", "x-ratelimit-reset"}


class Scrubber:
    """A vcrpy serializer that labels a cassette and makes it independent of where it was recorded."""

    deserialize = staticmethod(yamlserializer.deserialize)

    def __init__(self, api_url, repository, token):
        owner = repository.split("/")[0]
        self._replacements = {
            token: "TOKEN",
            api_url: API,
            repository: REPOSITORY,
            f"={owner}%3A": "=owner%3A",
        }
        self._replacements[f'"login":"{owner}"'] = '"login":"owner"'

    def serialize(self, cassette):
        for interaction in cassette["interactions"]:
            for message in interaction.values():
                headers = message["headers"].items()
                message["headers"] = {name: value for name, value in headers if name.lower() in KEPT_HEADERS}
        labelled = {"recorded_against": SOURCES[RECORD], **self._scrub(cassette)}
        return yaml.safe_dump(labelled, sort_keys=False, width=110)

    def _scrub(self, value):
        if isinstance(value, dict):
            return {key: self._scrub(part) for key, part in value.items()}
        if isinstance(value, list):
            return [self._scrub(part) for part in value]
        if isinstance(value, str):
            for old, new in self._replacements.items():
                value = value.replace(old, new)
        return value


@pytest.fixture
def hub(tmp_path):
    """The stand-in, set up like the live repository. None unless it is being recorded."""
    assert RECORD in ("", *SOURCES), "QUIETDESK_RECORD must be stand-in or live"
    if RECORD != "stand-in":
        yield None
        return
    with GitHub(tmp_path) as hub:
        repo = hub.create(REPOSITORY)
        repo.has_issues = False
        commit(repo, "main", {"plan.md": "Plan\n"})
        for name in ("one", "two", "three"):
            commit(repo, f"quietdesk/{name}", {f"{name}.md": "Result\n"})
            repo.open_pull(f"quietdesk/{name}", name.title())
        yield hub


@pytest.fixture
def provoke(hub):
    """`provoke(arrange)` calls `arrange(hub)` when the stand-in is being recorded."""
    if RECORD == "live":
        pytest.skip("cannot be provoked on the live service")
    return lambda arrange: hub and arrange(hub)


@pytest.fixture
def connect(request, hub):
    """Makes a forge whose traffic goes through the cassette that is named after the test."""
    path = CASSETTES / f"{request.node.name.removeprefix('test_')}.yaml"
    with ExitStack() as stack:

        def connect(token=None):
            if RECORD == "live":
                assert LIVE_REPOSITORY and LIVE_TOKEN, "set QUIETDESK_RECORD_REPOSITORY and _TOKEN"
                target = ("https://api.github.com", LIVE_REPOSITORY, token or LIVE_TOKEN)
            elif hub:
                target = (hub.url, REPOSITORY, token or hub.token)
            else:
                target = (API, REPOSITORY, "unused")
            if RECORD:
                path.unlink(missing_ok=True)
            recorder = vcr.VCR(record_mode="all" if RECORD else "none", decode_compressed_response=True)
            recorder.register_serializer("scrubbed", Scrubber(*target))
            cassettes.append(stack.enter_context(recorder.use_cassette(str(path), serializer="scrubbed")))
            return GitHubForge(*target)

        cassettes = []
        yield connect
        assert RECORD or cassettes[0].all_played, "the forge made fewer requests than were recorded"


def test_paging(connect, monkeypatch):
    # Pages of a hundred would make a cassette of a megabyte.
    monkeypatch.setattr("quietdesk.services.github.pygithub_client.PAGE_SIZE", 2)
    numbers = [pull.number for pull in connect().waiting()]
    assert len(numbers) == 3
    assert numbers == sorted(set(numbers))


def test_bad_token(connect):
    with pytest.raises(DeskError, match=r"rejected the token\. Set GITHUB_TOKEN"):
        connect(token="not-a-real-token").is_public()


def test_unknown_pull_request(connect):
    with pytest.raises(DeskError, match="read pull request #999999: GitHub found no such thing"):
        connect().get(999_999)


def test_unknown_branch(connect):
    with pytest.raises(DeskError, match="head is invalid"):
        connect().open("quietdesk/absent", "Title", "Body")


def test_issues_disabled(connect):
    with pytest.raises(DeskError, match="issues switched off"):
        connect().report("A job is broken.", "")


def test_primary_rate_limit(provoke, connect):
    provoke(lambda hub: hub.rate_limit("GET", ""))
    with pytest.raises(DeskError, match=r"rate limit is used up\. Try again after \d\d:\d\d UTC"):
        connect().is_public()


def test_secondary_rate_limit(provoke, connect):
    provoke(lambda hub: hub.rate_limit("POST", "/pulls$", seconds=60, secondary=True))
    with pytest.raises(DeskError, match=r"rate limit is used up\. Try again in 60 seconds"):
        connect().open("quietdesk/four", "Title", "Body")


def test_outage(provoke, connect):
    provoke(lambda hub: hub.fail("PATCH", "/pulls/1$", 503))
    with pytest.raises(DeskError, match=r"having trouble \(HTTP 503\)"):
        connect().edit(1, "Title", "Body")


def test_missing_permission(provoke, connect):
    token = provoke(lambda hub: hub.read_token)
    with pytest.raises(DeskError, match="Give it `pull-requests: write`"):
        connect(token).edit(1, "Title", "Body")


def test_pull_requests_forbidden(provoke, connect):
    provoke(lambda hub: setattr(hub.repositories[REPOSITORY], "allow_pull_requests", False))
    with pytest.raises(PullRequestsForbidden, match="owner/desk/settings/actions"):
        connect().open("quietdesk/four", "Title", "Body")


@pytest.mark.skipif(bool(RECORD), reason="the cassettes are being rewritten")
def test_every_cassette_is_labelled_scrubbed_and_used():
    paths = list(CASSETTES.iterdir())
    assert paths
    for path in paths:
        text = path.read_text(encoding="utf-8")
        assert text.partition("\n")[0].removeprefix("recorded_against: ") in SOURCES.values()
        assert not re.search(r"(?i)authorization|cookie|gh[opsu]_|github_pat_|127\.0\.0\.1", text), path.name
        assert f"test_{path.stem}" in globals()
