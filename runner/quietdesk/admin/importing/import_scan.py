"""What was found in a source: what can come across, and what cannot, with the reason."""

import re
import unicodedata
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal
from zoneinfo import ZoneInfo

from quietdesk.admin.importing import source_secrets
from quietdesk.admin.importing.source import Source, name_of, table
from quietdesk.base.errors import DeskError

MAX_FILES = 2_000
MAX_TOTAL = 20_000_000
KEYS = "It holds keys, and those are never copied."
SETTINGS = "Settings are not copied, since they can hold keys. Set up chat and tools afresh."
SERVER = "It can hold keys. Add it to assistant/mcp.json, with its keys as variables."
_UNKNOWN = "Nothing in a desk takes its place. If runs should read it, copy it to assistant/context/."
Part = Literal["identity", "jobs", "skills", "coworkers", "memory"]
"""Each comes as pull requests of its own."""


class SourceTooLarge(DeskError):
    """The source is past a limit, so none of it is imported."""


@dataclass
class ImportItem:
    """A file or a folder, which comes whole or not at all."""

    part: Part
    origin: str
    home: str
    """Its path in the desk."""
    files: dict[str, bytes]
    """By what follows `home` in their paths: nothing for a lone file, and "/SKILL.md" in a folder."""
    remarks: list[str] = field(default_factory=list)
    executable: set[str] = field(default_factory=set)
    text: str = ""
    """For a fact, its sentence."""

    @property
    def paths(self) -> dict[str, bytes]:
        return {self.home + rest: content for rest, content in self.files.items()}


@dataclass(frozen=True)
class MemoryEntry:
    """One thing that the other assistant remembered."""

    origin: str
    folder: str
    """That of the role whose memory it is."""
    about: str
    text: str


@dataclass(frozen=True)
class SkippedItem:
    part: Part | None
    what: str
    why: str


@dataclass
class ImportScan:
    kind: str
    title: str
    source: Source
    now: datetime
    desk_zone: ZoneInfo
    given_zone: ZoneInfo | None
    """The zone of the machine that ran the source, if the owner named it."""
    items: list[ImportItem] = field(default_factory=list)
    entries: list[MemoryEntry] = field(default_factory=list)
    left: list[SkippedItem] = field(default_factory=list)
    _seen: set[str] = field(default_factory=set)
    _files: int = 0
    _bytes: int = 0

    def add(self, item: ImportItem) -> None:
        self._files += len(item.files)
        self._bytes += sum(map(len, item.files.values()))
        if self._files > MAX_FILES or self._bytes > MAX_TOTAL:
            cause = f"There are more than {MAX_FILES:,} files or {MAX_TOTAL // 10**6} MB to bring."
            raise SourceTooLarge(cause, "Import a copy of the folder with less in it.")
        self.items.append(item)

    def leave(self, part: Part | None, what: str, why: str) -> None:
        self._seen.add(what)
        self.left.append(SkippedItem(part, what, why))

    @contextmanager
    def trying(self, part: Part | None, what: str) -> Iterator[None]:
        """A fault leaves this one thing behind, and nothing else."""
        self._seen.add(what)
        try:
            yield
        except SourceTooLarge:
            raise
        except DeskError as error:
            self.leave(part, what, (f"Line {error.line}: " if error.line > 1 else "") + error.message)
        except (TypeError, ValueError, KeyError, AttributeError, OverflowError, OSError):
            self.leave(part, what, f"A value in it is missing, or is not of the kind that {self.title} writes.")

    def enter(self, part: Part | None, folder: str) -> bool:
        """Whether there is such a folder to look into."""
        if self.source.is_link(folder):
            self.leave(part, folder, "It is a link, and links are not followed.")
        elif self.source.is_folder(folder):
            self._seen.add(folder)
        return self.source.is_folder(folder)

    def settings(self, path: str) -> dict[str, Any]:
        if self.source.exists(path):
            with self.trying(None, path):
                found = table(self.source.data(path))
                self.leave(None, path, SETTINGS)
                return found
        return {}

    def rest(self, folder: str, reasons: Mapping[str, str], part: Part | None = None) -> None:
        """List whatever else is in a folder. `reasons` are by a pattern of names."""
        for path in (each for each in self.source.children(folder) if each not in self._seen):
            known = (why for pattern, why in reasons.items() if re.fullmatch(pattern, name_of(path)))
            is_folder = self.source.is_folder(path)
            if source_secrets.is_holder(path):
                self.leave(part, path + ("/" if is_folder else ""), KEYS)
            elif not is_folder or self.source.children(path):
                self.leave(part, path + ("/" if is_folder else ""), next(known, _UNKNOWN))

    def slug(self, name: str, fallback: str, longest: int = 40) -> str:
        """A name with no Latin letters gets a digest, so that it is the same at the next import."""
        letters = unicodedata.normalize("NFKD", self.source.keys.without(name).lower()).encode("ascii", "ignore")
        fallback += f"-{zlib.crc32(name.encode(errors='replace')):08x}"
        return "-".join(re.findall(r"[a-z0-9_]+", letters.decode()))[:longest].strip("-_") or fallback
