"""ai-coworkers: a checkout, its coworkers/ folder, or one coworker. Each becomes a coworker here."""

import calendar
import json
from typing import Any

from quietdesk.admin.importing import documents, entries
from quietdesk.admin.importing.import_scan import ImportItem, ImportScan
from quietdesk.admin.importing.source import name_of
from quietdesk.base.errors import DeskError
from quietdesk.desk import sensors

TITLE = "ai-coworkers"
SIGNS = ("",)
_RULES = ("ROLE", "AUTHORITY", "BOUNDARIES")
_DOCS = ("RESPONSIBILITIES", "GOALS", "WORKSPACE", "RELATIONSHIPS", "RITUALS", "TOOLS")
_SPANS = {"reflect": "week", "journal": "day"}
_STATE = "It is the coworker's history or running state."
_REST = {
    r"WEBHOOKS\.json": "A desk accepts no inbound connection. A sensor can look for the same events.",
    r"config\.json": "Its settings have no meaning here.",
}


def read(scan: ImportScan) -> None:
    source = scan.source
    beside = source.children("coworkers" if scan.enter("coworkers", "coworkers") else "")
    folders = [""] if source.exists("role") else [each for each in beside if source.exists(f"{each}/role")]
    if not folders:
        raise DeskError("There is no coworker in it.", "Name the folder that has coworkers/, or one that has role/.")
    for folder in folders:
        with scan.trying("coworkers", folder or source.root.name):
            _coworker(scan, folder)


def _coworker(scan: ImportScan, folder: str) -> None:
    source, inside = scan.source, f"{folder}/".lstrip("/")
    name, role = scan.slug(name_of(folder) or source.root.name, "coworker", 28), f"{inside}role"
    if not scan.enter("coworkers", role):
        return
    source.listing(folder)
    item = ImportItem("coworkers", folder or source.root.name, f"coworkers/{name}", {})
    for doc in (each for each in (*_RULES, *_DOCS) if each == "ROLE" or source.exists(f"{role}/{each}.md")):
        with scan.trying("coworkers", path := f"{role}/{doc}.md"):
            item.files[f"/{doc}.md"] = source.text(path).encode()
        if doc in _RULES and f"/{doc}.md" not in item.files:
            raise DeskError(f"It must not work without its {doc}.md.")
    if source.exists(path := f"{role}/SENSORS.json"):
        with scan.trying("coworkers", path):
            item.files["/SENSORS.json"] = _sensors(scan, path)
    if "/RITUALS.md" in item.files:
        item.remarks.append(
            "There the times in RITUALS.md were advice to the model. Here each is a schedule, in the desk's time zone "
            "unless it names another."
        )
    bullets = []
    for path in source.children(rituals) if scan.enter("coworkers", rituals := f"{role}/rituals") else ():
        with scan.trying("coworkers", path):
            bullets.append(_bullet(source.data(path)))
    if bullets:
        parts = [item.files.get("/RITUALS.md", b"").decode().strip(), "# Looking back", "\n".join(bullets)]
        item.files["/RITUALS.md"] = "\n\n".join(filter(None, parts)).encode() + b"\n"
    scan.add(item)
    scan.rest(role, _REST, "coworkers")
    if scan.enter("memory", state := f"{inside}state"):
        if scan.enter("memory", f"{state}/memory"):
            entries.split(scan, f"{state}/memory/MEMORY.md", item.home)
        documents.each_file(scan, "memory", f"{state}/entities", f"{item.home}/memory")
        for each in (f"{state}/memory", state):
            scan.rest(each, {".*": _STATE}, "coworkers")
    scan.rest(folder, _REST, "coworkers")


def _sensors(scan: ImportScan, path: str) -> bytes:
    """Those that work here. Each is read afresh, so none has a cache."""
    kept, found = [], scan.source.data(path)
    if not isinstance(found, list):
        raise DeskError("It is not a list of sensors.")
    for number, entry in enumerate(found, 1):
        with scan.trying("coworkers", f"sensor {number} in {path}"):
            sensor = {key: value for key, value in entry.items() if key != "cacheMs"}
            if problems := [each for each in sensors.parse(path, json.dumps([sensor]))[1] if each.severity == "error"]:
                raise DeskError(problems[0].message)
            kept.append(sensor)
    return json.dumps(kept, indent=2, ensure_ascii=False).encode(errors="replace") + b"\n"


def _bullet(ritual: dict[str, Any]) -> str:
    when = ritual["cadence"]
    if ritual["action"] not in _SPANS:
        raise DeskError("It is upkeep for ai-coworkers' own runtime.")
    if when["kind"] not in ("daily", "weekly"):
        raise DeskError("It counts from its last run, and so has no set times. Write it as a bullet in RITUALS.md.")
    # A weekly one goes by the hour alone, and counts its days from Sunday.
    hour, minute = when["hourUTC"], when.get("minuteUTC", 0) if when["kind"] == "daily" else 0
    if hour not in range(24) or minute not in range(60) or when.get("weekdayUTC", 0) not in range(7):
        raise DeskError("It names a time that never comes.")
    day = "Daily" if when["kind"] == "daily" else calendar.day_name[(when["weekdayUTC"] - 1) % 7]
    return f"- {day} {hour:02}:{minute:02} UTC: Reflect on the {_SPANS[ritual['action']]}"
