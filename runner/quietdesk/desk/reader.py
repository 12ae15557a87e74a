"""Reading the owner's files so that a bad one is noted, and the rest go on."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from quietdesk.base.errors import DeskError, Problem
from quietdesk.base.files import Files
from quietdesk.desk.fields import decode


class Reader:
    """Fetches every file that will be parsed in one go, and gathers what is wrong with them.

    `patterns` match the whole paths of those files.
    """

    def __init__(self, files: Files, patterns: Sequence[re.Pattern[str]]) -> None:
        self.paths = sorted(files.modes)
        self.problems: list[Problem] = []
        self._contents = files.read(path for pattern in patterns for path in self.matching(pattern))

    def matching(self, pattern: re.Pattern[str]) -> list[str]:
        return list(filter(pattern.fullmatch, self.paths))

    def text(self, path: str) -> str:
        if path not in self._contents:
            raise DeskError("This is a link, and links are not followed.", "Put the file itself here.", file=path)
        return decode(path, self._contents[path])

    def texts(self, pattern: re.Pattern[str]) -> dict[str, str]:
        """Return the text of each matching file by path. One that cannot be read is noted as a problem."""
        texts = {}
        for path in self.matching(pattern):
            with self.noting_errors():
                texts[path] = self.text(path)
        return texts

    def warn(self, path: str, message: str, line: int = 1) -> None:
        self.problems.append(Problem(path, line, "warning", message))

    @contextmanager
    def noting_errors(self) -> Iterator[None]:
        """Note a DeskError in the block as a problem, and go on after the block."""
        try:
            yield
        except DeskError as error:
            self.problems.append(error.problem())
