"""Where each item goes. It takes the place only of a starter file, or of an earlier import that nobody has edited."""

import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import count
from pathlib import PurePosixPath

from quietdesk.admin.importing import record
from quietdesk.admin.importing.documents import SOUL
from quietdesk.admin.importing.import_scan import ImportItem, ImportScan
from quietdesk.admin.importing.record import Proposed
from quietdesk.base.errors import DeskError
from quietdesk.base.files import Files
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.rules.protected_paths import fold_path

_WRITTEN_BY_COWORKER = re.compile(r"coworkers/[^/]+/(?:memory|results|highlights|actions)/.*")
"""What a coworker adds to its folder as it works, which is no part of what was imported."""
_SKILL_FOLDER_VARIABLE = re.compile(rb"\{baseDir\}|\$\{HERMES_SKILL_DIR\}")
_SKILL_REFERENCE = re.compile(r"(?<=the skill `)[\w-]+(?=`)")
AGAIN = "`--again` proposes it anew."
ALREADY_THERE = "in the desk already"
WAITING = "waiting in a pull request"


@dataclass
class Placed:
    """An item whose destination is settled."""

    item: ImportItem
    key: str = ""
    """Names the source and the thing in it, so that the next import knows it again."""
    source_digest: str = ""
    """The digest of its files before any was left out for an error."""
    removed: tuple[str, ...] = ()
    """The files at its destination that it no longer has."""

    @property
    def changes(self) -> dict[str, bytes | None]:
        return {**self.item.paths, **dict.fromkeys(self.removed)}


def digest(files: Mapping[str, bytes]) -> str:
    return hashlib.sha256(repr(sorted(files.items())).encode()).hexdigest()[:20]


class Placer:
    """Finds a destination for each item of one import."""

    def __init__(
        self,
        scan: ImportScan,
        files: Files,
        transaction: LedgerTransaction,
        starter: Mapping[str, str],
        uncommitted: Collection[str],
        *,
        again: bool,
    ) -> None:
        self._kind = scan.kind
        self._files = files
        self._starter = starter
        self._uncommitted = uncommitted
        self._again = again
        self._source_id = f"{scan.kind} {hashlib.sha256(bytes(scan.source.root)).hexdigest()[:12]}"
        self._earlier = record.read(transaction)
        state = transaction.state
        open_commits = [
            *state.pending_commits,
            *(review.pushed[-1].commit for review in state.reviews if review.pushed),
        ]
        self._proposed_paths = {fold_path(path) for commit in open_commits for path in commit.paths}
        self._paths_under = _by_ancestor({*files.modes, *uncommitted})
        self._claimed: set[str] = set()
        self._times_wanted = Counter[str]()
        self.open_runs = {commit.run for commit in open_commits}
        """The runs whose pull requests are open, or about to be."""
        self.moved: dict[str, str] = {}
        """By the destination that an item wanted: the one that it has."""
        self.unchanged = Counter[str]()
        """How many things needed no proposal, by the reason."""

    def place(self, item: ImportItem) -> Placed | None:
        """Return an item at its destination, or None if there is nothing to propose.

        Raise DeskError if the owner should hear why it is not proposed.
        """
        self._times_wanted[item.destination] += 1
        key = f"{self._source_id} {item.destination} {self._times_wanted[item.destination]}"
        item = self._with_references_moved(item)
        earlier = [entry for entry in self._earlier if entry.key == key]
        destination = earlier[-1].home if earlier else self._free_destination(item)
        self._claimed.add(fold_path(destination))
        self.moved[item.destination] = destination

        new = _moved_to(item, destination)
        existing = self._existing(destination)
        if reason := self._why_unchanged(new, existing, earlier):
            self.unchanged[reason] += 1
            return None
        if existing:
            replaced = "an earlier import" if _is_earlier_import(existing, earlier) else "the starter"
            new.remarks.insert(0, f"It takes the place of {replaced}.")
        if destination != item.destination:
            new.remarks.insert(0, _why_moved(item.destination))
        return Placed(new, key, digest(new.paths), tuple(sorted(existing.keys() - new.paths.keys())))

    def _why_unchanged(self, new: ImportItem, existing: dict[str, bytes], earlier: list[Proposed]) -> str | None:
        """Return why an item needs no proposal, or None if it needs one. Raise DeskError if it may not have one."""
        source_digest = digest(new.paths)
        was_merged = any((entry.found, entry.digest) == (source_digest, digest(existing)) for entry in earlier)
        if existing == new.paths or was_merged:
            return ALREADY_THERE
        if self._is_proposed(new.destination):
            return WAITING
        is_same_as_before = bool(earlier) and earlier[-1].found == source_digest
        is_replaceable = _is_earlier_import(existing, earlier) or self._is_starter_or_empty(existing)
        if self._is_uncommitted(new.destination) or not is_replaceable:
            if is_same_as_before:
                return "edited by you since"
            raise DeskError(f"It has changed, but so has your {new.destination}, which is kept.")
        if is_same_as_before and not self._again:
            raise DeskError("It was proposed before, and was turned down, expired or deleted.", AGAIN)
        return None

    def _with_references_moved(self, item: ImportItem) -> ImportItem:
        """Return an item that follows what was renamed: a note its coworker, and a job its rubrics and skills."""
        if item.part == "memory":
            folder, _, rest = item.destination.partition("/memory/")
            return replace(item, destination=f"{self.moved.get(folder, folder)}/memory/{rest}")
        if not item.destination.startswith("jobs/"):
            return item
        _, frontmatter, prompt = item.files[""].decode().split("---\n", 2)
        frontmatter = re.sub(r"(?m)(?<=^evals: ).*", self._moved_rubrics, frontmatter)
        prompt = _SKILL_REFERENCE.sub(lambda skill: self._moved_name(f"assistant/skills/{skill[0]}"), prompt)
        return replace(item, files={"": f"---\n{frontmatter}---\n{prompt}".encode()})

    def _moved_rubrics(self, json_list: re.Match[str]) -> str:
        names = [self._moved_name(f"assistant/evals/{name}.md") for name in json.loads(json_list[0])]
        return json.dumps(names, ensure_ascii=False)

    def _moved_name(self, path: str) -> str:
        return PurePosixPath(self.moved.get(path, path)).stem

    def _free_destination(self, item: ImportItem) -> str:
        return next(path for path in self._candidates(item) if self._is_free(item, path))

    def _candidates(self, item: ImportItem) -> Iterator[str]:
        """Yield the destination that an item wants, and then others without end."""
        yield item.destination
        tag = "imported" if item.part == "coworkers" else self._kind
        stem = re.sub(r"\.\w+$", "", item.destination)
        extension = "".join(re.findall(r"\.\w+$", item.destination))
        stem = f"assistant/context/{tag}-soul" if item.destination == SOUL else f"{stem}-{tag}"
        yield f"{stem}{extension}"
        for number in count(2):
            yield f"{stem}-{number}{extension}"

    def _is_free(self, item: ImportItem, destination: str) -> bool:
        if fold_path(destination) in self._claimed or self._is_uncommitted(destination):
            return False
        existing = self._existing(destination)
        if existing == _moved_to(item, destination).paths:
            return True
        return self._is_starter_or_empty(existing) and not self._is_proposed(destination)

    def _existing(self, destination: str) -> dict[str, bytes]:
        """Return the desk's files at a destination. A link has no content, and so is never equal to anything."""
        paths = self._paths_under.get(fold_path(destination), [])
        if not paths and destination in self._files.modes:
            paths = [destination]
        return dict.fromkeys(paths, b"\0") | self._files.read(paths)

    def _is_starter_or_empty(self, files: Mapping[str, bytes]) -> bool:
        return all(path in self._starter and self._starter[path].encode() == text for path, text in files.items())

    def _is_uncommitted(self, destination: str) -> bool:
        paths = [destination, *self._paths_under.get(fold_path(destination), ())]
        return any(path in self._uncommitted for path in paths)

    def _is_proposed(self, destination: str) -> bool:
        """Return whether an open pull request changes what is at a destination."""
        if fold_path(destination) in self._proposed_paths:
            return True
        prefix = f"{fold_path(destination)}/"
        return any(
            path.startswith(prefix) and not _WRITTEN_BY_COWORKER.fullmatch(path) for path in self._proposed_paths
        )


def _by_ancestor(paths: Collection[str]) -> dict[str, list[str]]:
    """Return these paths, each under its own folded form and under that of every folder above it."""
    paths_under = defaultdict(list)
    for path in paths:
        if _WRITTEN_BY_COWORKER.fullmatch(path):
            continue
        parts = fold_path(path).split("/")
        for depth in range(1, len(parts) + 1):
            paths_under["/".join(parts[:depth])].append(path)
    return paths_under


def _moved_to(item: ImportItem, destination: str) -> ImportItem:
    """Return a copy of an item for a destination. In a skill, that takes the place of the variable for its folder."""
    files = dict(item.files)
    if "/SKILL.md" in files:
        files["/SKILL.md"] = _SKILL_FOLDER_VARIABLE.sub(destination.encode(), files["/SKILL.md"])
    return replace(item, destination=destination, files=files, remarks=list(item.remarks))


def _is_earlier_import(files: Mapping[str, bytes], earlier: list[Proposed]) -> bool:
    return digest(files) in {entry.digest for entry in earlier}


def _why_moved(wanted: str) -> str:
    if wanted == SOUL:
        return f"{SOUL} is already spoken for, so this is only context. Copy over what should reach every run."
    return f"{wanted} is taken, and stays as it is."
