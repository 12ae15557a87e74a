"""Collect text under headings, take out what differs from run to run, and compare it with `expected/`."""

import difflib
import os
import re
from collections import defaultdict
from pathlib import Path

import pytest

EXPECTED = Path(__file__).parent / "expected"
REWRITE = "PYTEST_REWRITE_SNAPSHOTS"
_VARYING = [
    (r"127\.0\.0\.1:\d+", "127.0.0.1:<port>"),
    (r"(\d{4}-?\d\d-?\d\d-\d{4})-[0-9a-f]{8}\b", r"\1-<run>"),
    (r"(?m)^  [0-9a-f]{8}  ", "  <run>     "),
    (r"\b[0-9a-f]{64}\b", "<sha256>"),
    (r"\b[0-9a-f]{40}\b", "<commit>"),
    (r"\b[0-9a-f]{32}\b", "<hex32>"),
    (r"\b[0-9a-f]{16}\b", "<hex16>"),
    (r"\br[0-9a-f]{16}\b", "<token>"),
    (r"\b[0-9a-f]{12}\b", "<hex12>"),
    (r"(?<=[a-z]-)[0-9a-f]{6}\b", "<fact>"),
    (r"(the local desk) [0-9a-f]{8}", r"\1 <name>"),
    (r'"seconds": \d+', '"seconds": <seconds>'),
    (r"(?m)(^  Used .*\$[\d.]+)(, \d+ s)?$", r"\1, <seconds>"),
    # Editors and `git diff` hide or strip these, and a reader must see them.
    ("\u2060", "<word joiner>"),
    (r"(?m)(?<=[ \t])$", "<end>"),
]


class Snapshots:
    def __init__(self, scratch):
        self._scratch = scratch
        self._sections = defaultdict(list)

    def add(self, file, heading, text):
        """Append a section to what `expected/<file>.txt` should hold."""
        self._sections[file].append(self.normalised(f"======== {heading}\n{text.removesuffix(chr(10))}\n"))

    def normalised(self, text):
        text = text.replace(str(self._scratch), "<tmp>")
        for pattern, replacement in _VARYING:
            text = re.sub(pattern, replacement, text)
        return text

    def check(self):
        """Fail with the diff of every file that differs, or rewrite the files if that was asked for."""
        diff = []
        for file, sections in self._sections.items():
            path, actual = EXPECTED / f"{file}.txt", "\n".join(sections)
            if os.environ.get(REWRITE):
                path.parent.mkdir(exist_ok=True)
                path.write_text(actual, "utf-8")
            expected = path.read_text("utf-8") if path.exists() else ""
            diff += difflib.unified_diff(
                expected.split("\n"), actual.split("\n"), f"expected/{file}.txt", "actual", lineterm=""
            )
        if diff:
            advice = f"If this change is meant, run: {REWRITE}=1 tests/dev pytest tests/snapshots"
            pytest.fail("\n".join([*diff, "", advice]), pytrace=False)
