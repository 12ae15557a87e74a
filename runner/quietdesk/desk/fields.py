"""Typed values from a block of keys, with errors that name the line."""

import re
import tomllib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from typing import TypeVar

from quietdesk.base.errors import DeskError, Problem
from quietdesk.base.text import one_line, plain

T = TypeVar("T")
MAX_BYTES = 200_000
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def decode(file: str, content: bytes) -> str:
    if len(content) > MAX_BYTES:
        fix = "Move the detail to assistant/context/, where a run reads it when needed."
        raise DeskError(f"The file is larger than {MAX_BYTES // 1000} kB.", fix, file=file)
    try:
        return content.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise DeskError("The file is not UTF-8 text.", "Save it as UTF-8.", file=file, line=line) from None


def parse_toml(file: str, text: str, first_line: int = 1) -> dict[str, object]:
    try:
        return tomllib.loads(re.sub(r"(?m)^[^\"'\n]*", lambda head: plain(head[0]), text))
    except tomllib.TOMLDecodeError as error:
        found = re.search(r" \(at line (\d+).*|$", str(error))
        line = int(found[1]) if found and found[1] else len(text.splitlines())
        cause = str(error).partition(" (at ")[0].replace("Cannot overwrite a value", "A key is set twice")
        fix = 'Write each key once, as key = "value", with text in double quotes and true or false in lower case.'
        raise DeskError(f"This is not valid TOML: {cause}.", fix, file=file, line=first_line + line - 1) from None
    except RecursionError:
        raise DeskError("The values are nested too deeply.", "Flatten them.", file=file) from None


class Fields:
    """`values` were parsed from the file whose text is `source`, at or after line `start`."""

    def __init__(self, file: str, source: str, values: Mapping[str, object], start: int = 1) -> None:
        self.file = file
        self._source = source
        self._start = start
        self._written = list(values)
        self._values: dict[str, object] = {}
        for key, value in values.items():
            if _spelled(key) in self._values:
                raise self.error(key, f'"{key}" is set twice.', "Keep one of them.")
            self._values[_spelled(key)] = value

    def __contains__(self, key: str) -> bool:
        return key in self._values

    def __iter__(self) -> Iterator[str]:
        """The keys as they were written."""
        return iter(self._written)

    def _lines(self, pattern: str) -> list[int]:
        lines = enumerate(self._source.split("\n"), 1)
        return [n for n, text in lines if n >= self._start and re.match(pattern, text, re.IGNORECASE)]

    def line(self, key: str) -> int:
        name = re.escape(key).replace("_", "[-_ ]")
        return next(iter(self._lines(rf"""[\s\-\["']*{name}["']?\s*[:=\].]""")), self._start)

    def error(self, key: str, cause: str, fix: str) -> DeskError:
        return DeskError(one_line(cause), fix, file=self.file, line=self.line(key))

    def warning(self, key: str, message: str) -> Problem:
        return Problem(self.file, self.line(key), "warning", message)

    @contextmanager
    def at(self, key: str) -> Iterator[None]:
        """Blame `key` for an error that does not know where it is."""
        try:
            yield
        except DeskError as error:
            raise DeskError(one_line(error.message, 600), file=self.file, line=self.line(key)) from None

    def only(self, *known: str) -> None:
        for key in self._values:
            if key not in known:
                near = get_close_matches(key, known, 1)
                fix = f'Did you mean "{near[0]}"?' if near else f"Use only: {', '.join(known)}."
                raise self.error(key, f'"{key}" is not a known key.', fix)

    def text(self, key: str, default: str = "") -> str:
        value = self._values.get(key, default)
        if isinstance(value, list | dict):
            raise self.error(key, f'"{key}" takes one value, not several.', "Write one value, in quotes.")
        return plain(str(value)).strip().strip("\"'") or default

    def parsed(self, key: str, parse: Callable[[str], T], default: str = "") -> T:
        text = self.text(key, default)
        with self.at(key):
            return parse(text)

    def choice(self, key: str, options: Collection[str], default: str) -> str:
        value = self.text(key, default).lower()
        if value != default and value not in options:
            raise self.error(key, f'"{key}" cannot be "{value}".', f"Use one of: {', '.join(options)}.")
        return value

    def flag(self, key: str, default: bool) -> bool:
        if key in self and not self.text(key):
            raise self.error(key, f'"{key}" has no value.', "Write true or false.")
        return _FLAGS[self.choice(key, _FLAGS, str(default).lower())]

    def names(self, key: str) -> tuple[str, ...]:
        value = self._values.get(_spelled(key), [])
        items = value if isinstance(value, list) else self.text(key).split(",")
        return tuple(name for item in items if (name := plain(str(item)).strip().strip("\"'")))

    def table(self, key: str) -> "Fields":
        value = self._values.get(key, {})
        if not isinstance(value, dict):
            raise self.error(key, f'"{key}" must be a section.', f"Write [{key}] with its keys below it.")
        return Fields(self.file, self._source, value, self.line(key))

    def tables(self, key: str) -> list["Fields"]:
        value = self._values.get(key, [])
        if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
            fix = f'Begin each entry with [[{key}]] in TOML, or with "- " in YAML.'
            raise self.error(key, f'"{key}" must be a list of entries.', fix)
        starts = [n for n in self._lines(rf"\s*(\[\[\s*{key}|- |\{{)") if n >= self.line(key)]
        starts += [self.line(key)] * len(value)
        return [Fields(self.file, self._source, item, n) for item, n in zip(value, starts, strict=False)]


def _spelled(key: str) -> str:
    return re.sub("[- ]", "_", key.strip().lower())
