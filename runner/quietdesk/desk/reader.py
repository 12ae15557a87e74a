"""Reading the owner's files so that a bad one is noted, and the rest go on."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from quietdesk.base.errors import DeskError, Problem
from quietdesk.base.files import Files
from quietdesk.desk.fields import decode


class Reader:
    """Fetches every file that will be parsed in one go, and gathers what is wrong with them."""

    def __init__(self, files: Files, kinds: Sequence[re.Pattern[str]]) -> None:
        self.paths = sorted(files.modes)
        self.problems: list[Problem] = []
        self._contents = files.read(path for kind in kinds for path in self.matching(kind))

    def matching(self, kind: re.Pattern[str]) -> list[str]:
        return list(filter(kind.fullmatch, self.paths))

    def text(self, path: str) -> str:
        if path not in self._contents:
            raise DeskError("This is a link, and links are not followed.", "Put the file itself here.", file=path)
        return decode(path, self._contents[path])

    def texts(self, kind: re.Pattern[str]) -> dict[str, str]:
        found = {}
        for path in self.matching(kind):
            with self.noting():
                found[path] = self.text(path)
        return found

    @contextmanager
    def noting(self) -> Iterator[None]:
        try:
            yield
        except DeskError as error:
            self.problems.append(error.problem())
