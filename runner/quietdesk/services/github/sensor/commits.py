"""A branch's recent commits, without the runner's own and the merges that bring only those."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, timedelta
from itertools import takewhile
from typing import Any

from quietdesk.base.git import EMAIL, RUN_TRAILER
from quietdesk.services.github.sensor.listing import Listing, is_runners
from quietdesk.services.sensing.sensor import SensorRequest, SourceRecord

_DAYS = 7
_TRAILER = re.compile(rf"^{RUN_TRAILER}: ", re.MULTILINE)
_MERGE = re.compile(r"Merge (pull request #\d+ from [\w-]+/|(remote-tracking )?branch '(\w+/)?)quietdesk/")
_SQUASH = re.compile(r".* \(#\d+\)$", re.MULTILINE)


@dataclass(frozen=True)
class _Commit:
    parents: list[str]
    message: str
    author: Mapping[str, str]
    url: str

    @property
    def is_runners(self) -> bool:
        return self.author.get("email") == EMAIL or bool(_TRAILER.search(self.message))


def commits(look: SensorRequest, listing: Listing) -> list[SourceRecord]:
    start = look.context.now.astimezone(UTC) - timedelta(days=look.options.get("days", _DAYS))
    since = f"{start:%Y-%m-%dT%H:%M:%SZ}"
    branch = {"sha": look.options["branch"]} if "branch" in look.options else {}
    history = {each["sha"]: _commit(look, each) for each in listing.every("commits", since=since, **branch)}
    squashed: set[str] = set()
    if listing.is_desk and any(_SQUASH.match(commit.message) for commit in history.values()):
        closed = listing.every("pulls", whole=False, state="closed", sort="updated", direction="desc")
        recent = takewhile(lambda pull: pull["updated_at"] >= since, closed)
        squashed = {pull["merge_commit_sha"] for pull in recent if pull["merged_at"] and is_runners(pull)}
    return [
        SourceRecord(sha, commit.message.partition("\n")[0], _fields(commit))
        for sha, commit in reversed(history.items())
        if not (_brings_nothing(look, commit, history) if commit.parents[1:] else commit.is_runners or sha in squashed)
    ]


def _commit(look: SensorRequest, record: Any) -> _Commit:
    message = record["commit"]["message"]
    look.spend(len(message))
    parents = [parent["sha"] for parent in record["parents"]]
    return _Commit(parents, message, record["commit"]["author"] or {}, record["html_url"])


def _fields(commit: _Commit) -> dict[str, Any]:
    author = commit.author
    return {"by": author.get("name"), "date": author.get("date"), "url": commit.url, "message": commit.message}


def _brings_nothing(look: SensorRequest, merge: _Commit, history: Mapping[str, _Commit]) -> bool:
    look.left()
    brought = _ancestry(merge.parents[1:], history) - _ancestry(merge.parents[:1], history)
    written = [history[sha] for sha in brought if len(history[sha].parents) < 2]
    # Where all that it brings is older than the sensor looks, only its message can tell.
    return all(commit.is_runners for commit in written) if written else bool(_MERGE.match(merge.message))


def _ancestry(tips: Iterable[str], history: Mapping[str, _Commit]) -> set[str]:
    found, waiting = set(), list(tips)
    while waiting:
        if (sha := waiting.pop()) in history and sha not in found:
            found.add(sha)
            waiting += history[sha].parents
    return found
