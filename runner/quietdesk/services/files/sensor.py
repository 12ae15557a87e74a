"""Files of the desk."""

import hashlib
import re
from collections.abc import Iterator

from quietdesk.base.files import EXECUTABLE, REGULAR
from quietdesk.rules import verdict
from quietdesk.rules.matching import globs
from quietdesk.services.sensing.sensor import SensorRequest, SourceRecord

_WRITTEN_BY_RUNS = re.compile(r"(assistant|coworkers/[^/]+)/(results|highlights|actions)/", re.IGNORECASE)
_BATCH = 200


def see(look: SensorRequest) -> Iterator[SourceRecord]:
    files, rules = look.context.files, look.context.role.rules
    pattern = globs.pattern(look.options["files"]) or ""
    paths = sorted(
        path
        for path, mode in files.modes.items()
        if mode in (REGULAR, EXECUTABLE)
        and globs.covers(pattern, path)
        and not (_WRITTEN_BY_RUNS.match(path) or path.endswith(".gitkeep") or verdict.for_path(rules, path))
    )
    look.admit(len(paths))
    for start in range(0, len(paths), _BATCH):
        for path, content in sorted(files.read(paths[start : start + _BATCH]).items()):
            look.spend(len(content))
            text = f"{len(content):,} bytes, not text." if b"\0" in content else content.decode(errors="replace")
            yield SourceRecord(path, path, hashlib.sha256(content).hexdigest(), text)
