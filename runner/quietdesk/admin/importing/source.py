"""Another assistant's folder. It is only ever read, and no link in it is followed."""

import json
import os
import re
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import yaml

from quietdesk.admin.importing import source_secrets
from quietdesk.admin.importing.source_secrets import SourceSecrets
from quietdesk.base.errors import DeskError
from quietdesk.desk.fields import MAX_BYTES, decode

MAX_DATA = 5_000_000
MAX_DATABASE = 500_000_000
MAX_DEPTH = 12
_LITTER = {"__pycache__", "node_modules", "venv", "Thumbs.db", "desktop.ini"}
_JSON5 = re.compile(r"""("(?:\\.|[^"\\])*")|'((?:\\.|[^'\\])*)'|//.*|/\*(?s:.*?)\*/|\b([A-Za-z_]\w*)(?=\s*:)""")


class Source:
    """Paths are relative to its top, with slashes."""

    def __init__(self, root: Path, known: SourceSecrets) -> None:
        self.root, self.keys = root.resolve(), known
        self._listings: dict[str, list[str]] = {}
        self.listing("")

    def exists(self, path: str) -> bool:
        """A link exists, so that reading it can say why it was left."""
        return bool(self._mode(path))

    def is_folder(self, path: str) -> bool:
        return stat.S_ISDIR(self._mode(path))

    def is_link(self, path: str) -> bool:
        return stat.S_ISLNK(self._mode(path))

    def is_executable(self, path: str) -> bool:
        return bool(self._mode(path) & stat.S_IXUSR)

    def listing(self, folder: str) -> list[str]:
        """What is directly in a folder, hidden or not. The secrets in its key files are learned on the way."""
        if folder not in self._listings:
            names = sorted(each.name for each in self._entries(folder))
            self._listings[folder] = [f"{folder}/{name}".lstrip("/") for name in names if name not in _LITTER]
            for path in self._listings[folder]:
                if self.is_folder(path) and source_secrets.is_holder(f"{path}/x") and path.count("/") < MAX_DEPTH:
                    self.listing(path)
                elif source_secrets.is_telling(path):
                    with suppress(DeskError):
                        self.keys.learn(self.read(path).decode(errors="replace"))
        return self._listings[folder]

    def children(self, folder: str) -> list[str]:
        """Hidden files are passed over, unless they hold keys: the owner will want to hear that those stayed."""
        return [
            each for each in self.listing(folder) if not name_of(each).startswith(".") or source_secrets.is_holder(each)
        ]

    def walk(self, folder: str) -> Iterator[str]:
        """Everything beneath a folder. A folder that is too deep or cannot be listed is given as if it were a file."""
        for path in self.children(folder):
            if self.is_folder(path) and path.count("/") < MAX_DEPTH and os.access(self.root / path, os.R_OK | os.X_OK):
                yield from self.walk(path)
            else:
                yield path

    def read(self, path: str, limit: int = MAX_BYTES) -> bytes:
        with self._opening(path, limit) as file:
            return file.read_bytes()

    def copy(self, path: str, to: Path) -> None:
        with self._opening(path, MAX_DATABASE) as file:
            shutil.copyfile(file, to)

    def text(self, path: str) -> str:
        return decode(path, self.read(path))

    def data(self, path: str) -> Any:
        """JSON, with the comments and bare keys of JSON5, or else YAML. An error never quotes it."""
        try:
            text = self.read(path, MAX_DATA).decode("utf-8-sig")
            if path.endswith((".yaml", ".yml")):
                return yaml.safe_load(text)
            strict = re.sub(r'("(?:\\.|[^"\\])*")|,(?=\s*[}\]])', r"\1", _JSON5.sub(_strict, text))
            return json.loads(strict, strict=False)
        except UnicodeDecodeError:
            raise DeskError("The file is not UTF-8 text.", "Save it as UTF-8.") from None
        except (ValueError, yaml.YAMLError, RecursionError) as error:
            mark = getattr(error, "problem_mark", None)
            line = mark.line + 1 if mark else getattr(error, "lineno", 1)
            raise DeskError(f"It cannot be parsed, near line {line}.") from None

    @contextmanager
    def _opening(self, path: str, limit: int) -> Iterator[Path]:
        if self.is_link(path):
            raise DeskError("It is a link, and links are not followed.")
        if not stat.S_ISREG(self._mode(path)):
            raise DeskError("It is not a plain file, or cannot be reached.")
        try:
            if (self.root / path).stat().st_size > limit:
                raise DeskError(f"It is larger than {limit // 1000:,} kB.")
            yield self.root / path
        except OSError as error:
            raise DeskError(f"It cannot be read: {error.strerror}.") from None

    def _entries(self, folder: str) -> list[Path]:
        with suppress(OSError):
            return list((self.root / folder).iterdir()) if self.is_folder(folder) else []
        return []

    def _mode(self, path: str) -> int:
        """Nothing for what is missing. What lies behind a link is taken for that link."""
        here, mode = self.root, stat.S_IFDIR
        for part in filter(None, path.split("/")):
            if stat.S_ISLNK(mode):
                break
            try:
                mode = 0 if part == ".." else (here := here / part).lstat().st_mode
            except (OSError, ValueError):
                mode = 0
            if not mode:
                break
        return mode


def name_of(path: str) -> str:
    return path.rpartition("/")[2]


def _strict(found: re.Match[str]) -> str:
    if found[2] is not None:
        return '"' + re.sub(r"""\\.|\"""", lambda each: {"\\'": "'", '"': '\\"'}.get(each[0], each[0]), found[2]) + '"'
    return found[1] or (f'"{found[3]}"' if found[3] else "\n" * found[0].count("\n"))


def table(value: object, *keys: str) -> dict[str, Any]:
    """What lies under these keys, or nothing if that is not a table."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}
