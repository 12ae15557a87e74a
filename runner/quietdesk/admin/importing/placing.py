"""Where each item goes. It takes the place only of a starter file, or of an earlier import that nobody has edited."""

import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import PurePosixPath

from quietdesk.admin.importing import record, source_secrets
from quietdesk.admin.importing.documents import SOUL
from quietdesk.admin.importing.import_scan import ImportItem, ImportScan
from quietdesk.base.errors import DeskError
from quietdesk.base.files import Files
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.rules.protected_paths import folded

_GROWN = re.compile(r"coworkers/[^/]+/(?:memory|results|highlights|actions)/.*")
_OWN_FOLDER = re.compile(rb"\{baseDir\}|\$\{HERMES_SKILL_DIR\}")
_USED = re.compile(r"(?<=the skill `)[\w-]+(?=`)")
AGAIN = "`--again` proposes it anew."


@dataclass
class Placed:
    item: ImportItem
    key: str = ""
    found: str = ""
    removed: tuple[str, ...] = ()

    @property
    def changes(self) -> dict[str, bytes | None]:
        return {**self.item.paths, **dict.fromkeys(self.removed)}


def digest(files: Mapping[str, bytes]) -> str:
    return hashlib.sha256(repr(sorted(files.items())).encode()).hexdigest()[:20]


class Placer:
    def __init__(
        self,
        scan: ImportScan,
        files: Files,
        transaction: LedgerTransaction,
        starter: Mapping[str, str],
        dirty: Collection[str],
        *,
        again: bool,
    ) -> None:
        self._scan, self._files, self._starter, self._dirty, self._again = scan, files, starter, dirty, again
        self._source = f"{scan.kind} {hashlib.sha256(bytes(scan.source.root)).hexdigest()[:12]}"
        self._earlier = record.read(transaction)
        effects = [
            *transaction.state.pending_commits,
            *(each.pushed[-1].commit for each in transaction.state.reviews if each.pushed),
        ]
        self.open_runs = {each.run for each in effects}
        self._proposed = {folded(path) for each in effects for path in each.paths}
        self._under = defaultdict[str, list[str]](list)
        for path in (each for each in {*files.modes, *dirty} if not _GROWN.fullmatch(each)):
            parts = folded(path).split("/")
            for depth in range(len(parts)):
                self._under["/".join(parts[: depth + 1])].append(path)
        self._claimed: set[str] = set()
        self._wanted = Counter[str]()
        self.moved: dict[str, str] = {}
        """By the path that an item wanted: the one that it has."""
        self.tally = Counter[str]()

    def place(self, item: ImportItem) -> Placed | None:
        """None if there is nothing to propose. Raises DeskError if the owner should hear why."""
        self._wanted[item.home] += 1
        key = f"{self._source} {item.home} {self._wanted[item.home]}"
        item = self._following(item)
        earlier = [each for each in self._earlier if each.key == key]
        home = earlier[-1].home if earlier else next(each for each in self._homes(item) if self._is_free(item, each))
        self._claimed.add(folded(home))
        self.moved[item.home] = home
        new, there = self._at(item, home), self._there(home)
        found = digest(new.paths)
        if there == new.paths or any((it.found, it.digest) == (found, digest(there)) for it in earlier):
            self.tally["in the desk already"] += 1
            return None
        if self._is_proposed(home):
            self.tally["waiting in a pull request"] += 1
            return None
        same = bool(earlier) and earlier[-1].found == found
        is_ours = digest(there) in {each.digest for each in earlier}
        if self._is_dirty(home) or not (is_ours or self._is_starter(there)):
            if same:
                self.tally["edited by you since"] += 1
                return None
            raise DeskError(f"It has changed, but so has your {home}, which is kept.")
        if same and not self._again:
            raise DeskError("It was proposed before, and was turned down, expired or deleted.", AGAIN)
        if there:
            new.remarks.insert(0, f"It takes the place of {'an earlier import' if is_ours else 'the starter'}.")
        if home != item.home:
            new.remarks.insert(0, _why_moved(item.home))
        return Placed(new, key, found, tuple(sorted(there.keys() - new.paths.keys())))

    def _following(self, item: ImportItem) -> ImportItem:
        """Under a new name, a coworker keeps its notes, and a job its rubrics and skills."""
        if item.part == "memory":
            folder, _, rest = item.home.partition("/memory/")
            return replace(item, home=f"{self.moved.get(folder, folder)}/memory/{rest}")
        if not item.home.startswith("jobs/"):
            return item

        def name(path: str) -> str:
            return PurePosixPath(self.moved.get(path, path)).stem

        def rubrics(found: re.Match[str]) -> str:
            return json.dumps([name(f"assistant/evals/{each}.md") for each in json.loads(found[0])], ensure_ascii=False)

        _, head, prompt = item.files[""].decode().split("---\n", 2)
        head = re.sub(r"(?m)(?<=^evals: ).*", rubrics, head)
        prompt = _USED.sub(lambda found: name(f"assistant/skills/{found[0]}"), prompt)
        return replace(item, files={"": f"---\n{head}---\n{prompt}".encode()})

    def _homes(self, item: ImportItem) -> Iterator[str]:
        yield item.home
        kind = "imported" if item.part == "coworkers" else self._scan.kind
        stem, suffix = re.sub(r"\.\w+$", "", item.home), "".join(re.findall(r"\.\w+$", item.home))
        stem = f"assistant/context/{kind}-soul" if item.home == SOUL else f"{stem}-{kind}"
        for number in count(1):
            yield f"{stem}{f'-{number}' if number > 1 else ''}{suffix}"

    def _is_free(self, item: ImportItem, home: str) -> bool:
        if folded(home) in self._claimed or self._is_dirty(home):
            return False
        there = self._there(home)
        return there == self._at(item, home).paths or (self._is_starter(there) and not self._is_proposed(home))

    def _there(self, home: str) -> dict[str, bytes]:
        """A link has no content, and so is never equal to anything."""
        paths = self._under.get(folded(home)) or ([home] if home in self._files.modes else [])
        return dict.fromkeys(paths, b"\0") | self._files.read(paths)

    def _is_starter(self, there: Mapping[str, bytes]) -> bool:
        """Or nothing at all."""
        return all(path in self._starter and self._starter[path].encode() == text for path, text in there.items())

    def _is_dirty(self, home: str) -> bool:
        return any(path in self._dirty for path in [home, *self._under.get(folded(home), ())])

    def _is_proposed(self, home: str) -> bool:
        inside = (each for each in self._proposed if each.startswith(f"{folded(home)}/"))
        return folded(home) in self._proposed or any(not _GROWN.fullmatch(each) for each in inside)

    @staticmethod
    def _at(item: ImportItem, home: str) -> ImportItem:
        files = dict(item.files)
        if "/SKILL.md" in files:
            files["/SKILL.md"] = _OWN_FOLDER.sub(home.encode(), files["/SKILL.md"])
        return replace(item, home=home, files=files, remarks=list(item.remarks))


def _why_moved(wanted: str) -> str:
    if wanted == SOUL:
        return f"{SOUL} is already spoken for, so this is only context. Copy over what should reach every run."
    return f"{wanted} is taken, and stays as it is."


def without_secrets(scan: ImportScan, item: ImportItem) -> ImportItem:
    """Done last, when the key files of every folder have been seen."""
    files, remarks = {}, [scan.source.keys.without(each) for each in item.remarks]
    for rest, content in item.files.items():
        files[rest] = content
        with suppress(UnicodeDecodeError):
            files[rest] = scan.source.keys.without(content.decode()).encode()
        if files[rest] == content and scan.source.keys.are_in(content.decode(errors="replace")):
            raise DeskError(f"There is a secret in {rest.lstrip('/') or 'it'}.")
        if lines := [
            n for n, line in enumerate(files[rest].split(b"\n"), 1) if source_secrets.REMOVED.encode() in line
        ]:
            where = f"line {', '.join(map(str, lines[:10]))} of {(item.home + rest).rpartition('/')[2]}"
            remarks.append(f"What looked like a secret was taken out of {where}.")
    return replace(item, origin=scan.source.keys.without(item.origin), files=files, remarks=remarks)
