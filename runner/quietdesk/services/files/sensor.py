"""The sensor for the desk's own files."""

import hashlib
import re
from collections.abc import Iterator

from quietdesk.base.files import EXECUTABLE, REGULAR
from quietdesk.rules import verdict
from quietdesk.rules.boundaries import Rules
from quietdesk.rules.matching import globs
from quietdesk.services.sensing.sensor import SensorRequest, SourceRecord

_WRITTEN_BY_RUNS = re.compile(r"(assistant|coworkers/[^/]+)/(results|highlights|actions)/", re.IGNORECASE)
_BATCH = 200


def see(request: SensorRequest) -> Iterator[SourceRecord]:
    files = request.context.files
    pattern = globs.pattern(request.options["files"]) or ""
    matching = [
        path for path, mode in files.modes.items() if mode in (REGULAR, EXECUTABLE) and globs.covers(pattern, path)
    ]
    paths = sorted(path for path in matching if not _is_hidden(path, request.context.role.rules))
    request.check_item_count(len(paths))
    for start in range(0, len(paths), _BATCH):
        for path, content in sorted(files.read(paths[start : start + _BATCH]).items()):
            request.count_bytes(len(content))
            yield SourceRecord(path, path, hashlib.sha256(content).hexdigest(), _as_text(content))


def _is_hidden(path: str, rules: Rules) -> bool:
    return bool(_WRITTEN_BY_RUNS.match(path) or path.endswith(".gitkeep") or verdict.for_path(rules, path))


def _as_text(content: bytes) -> str:
    if b"\0" in content:
        return f"{len(content):,} bytes, not text."
    return content.decode(errors="replace")
