"""Reading the owner's JSON files, with errors that name the line."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

from quietdesk.base.errors import DeskError
from quietdesk.base.text import with_plain_punctuation


class JsonObject(dict[str, Any]):
    """An object that remembers which of its keys were set twice."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        counts = Counter(key for key, _ in pairs)
        self.repeated_keys = [key for key, count in counts.items() if count > 1]


class JsonFile:
    """A parsed file. `example` says how to write one, and is the fix for a value that is too large to read."""

    def __init__(self, path: str, text: str, example: str, *, accept_curly_quotes: bool = False) -> None:
        self._text = text
        self.repeated_keys: list[str] = []
        """The keys that were set twice, in any object of the file."""
        try:
            self.value = self._decode(accept_curly_quotes)
        except json.JSONDecodeError as error:
            fix = "Use straight double quotes, with no comments and no comma after a last item."
            raise DeskError(f"This is not valid JSON: {error.msg}.", fix, file=path, line=error.lineno) from None
        except (RecursionError, ValueError):
            raise DeskError("A value is too long or nested too deeply.", example, file=path) from None

    def line_of(self, name: str) -> int:
        """Return the line on which a quoted name first appears, or 1 if it does not."""
        position = max(0, self._text.find(f'"{name}"'))
        return self._text.count("\n", 0, position) + 1

    def numbered_entries(self) -> Iterator[tuple[int, Any]]:
        """Yield each entry of a file that is a list, after the line on which it starts."""
        decoder = json.JSONDecoder()
        position = self._text.find("[") + 1
        counted_to = 0
        line = 1
        for entry in self.value:
            while self._text[position] in ", \t\r\n":
                position += 1
            line += self._text.count("\n", counted_to, position)
            counted_to = position
            yield line, entry
            _, position = decoder.raw_decode(self._text, position)

    def _decode(self, accept_curly_quotes: bool) -> Any:
        try:
            return json.loads(self._text, object_pairs_hook=self._make_object)
        except json.JSONDecodeError:
            if not accept_curly_quotes:
                raise
        self._text = with_plain_punctuation(self._text)
        self.repeated_keys.clear()
        return json.loads(self._text, object_pairs_hook=self._make_object)

    def _make_object(self, pairs: list[tuple[str, Any]]) -> JsonObject:
        json_object = JsonObject(pairs)
        self.repeated_keys += json_object.repeated_keys
        return json_object
