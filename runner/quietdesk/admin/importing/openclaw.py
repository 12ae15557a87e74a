"""OpenClaw: its state folder, ~/.openclaw, or a workspace alone."""

import json
import sqlite3
import tempfile
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from quietdesk.admin.importing import documents, entries, jobs, schedules
from quietdesk.admin.importing.import_scan import SERVER, ImportScan
from quietdesk.admin.importing.jobs import Draft
from quietdesk.admin.importing.source import name_of, table
from quietdesk.base import schedule
from quietdesk.base.errors import DeskError
from quietdesk.base.schedule.once import Once
from quietdesk.base.text import count

TITLE = "OpenClaw"
SIGNS = ("openclaw.json", "workspace", "SOUL.md", "IDENTITY.md", "MEMORY.md", "cron/jobs.json")
_DATABASE, _STORE = "state/openclaw.sqlite", "cron/jobs.json"
_STAGGER = timedelta(minutes=5)
_REST = {
    "workspace-.*": "It is another agent's workspace. Import that folder by itself.",
    r"openclaw\.json\..*": "It is a copy of the settings, which can hold keys.",
    "extensions|hooks|plugins": "It is code for OpenClaw to run.",
    r"BOOT(STRAP)?\.md": "It is for OpenClaw's start-up.",
    r"agents|logs|media|identity|devices|sandboxes|browser|canvas|memory|telegram|.*\.json": (
        "It is OpenClaw's own sign-ins, history or running state."
    ),
}


def read(scan: ImportScan) -> None:
    source, config = scan.source, scan.settings("openclaw.json")
    for agent in source.children("agents"):
        source.listing(f"{agent}/agent")  # For the keys in it.
    for name in table(config, "mcp", "servers"):
        scan.leave(None, f"the MCP server {name}", SERVER)
    defaults = table(config, "agents", "defaults")
    named = name_of(str(defaults.get("workspace") or "workspace").rstrip("/"))
    workspace = next((each for each in (named, "workspace") if each and scan.enter(None, each)), "")
    inside = f"{workspace}/".lstrip("/")
    if defaults.get("workspace") and workspace != named:
        scan.leave(None, f"the workspace {defaults['workspace']}", "It is outside this folder. Import it by itself.")
    source.listing(workspace)
    documents.soul(scan, [f"{inside}IDENTITY.md", f"{inside}SOUL.md"])
    for name in ("AGENTS.md", "TOOLS.md"):
        documents.instructions(scan, inside + name)
    off = [name for name, each in table(config, "skills", "entries").items() if table(each).get("enabled") is False]
    for folder in dict.fromkeys([f"{inside}skills", "skills"]):
        documents.skills(scan, folder, off)
    for number, job in enumerate(_stored(scan), 1):
        with scan.trying("jobs", origin := jobs.label(job, number)):
            _job(scan, origin, job, defaults.get("userTimezone"))
    _heartbeat(scan, f"{inside}HEARTBEAT.md", table(defaults, "heartbeat"))
    _memory(scan, inside)
    for folder in dict.fromkeys([workspace, ""]):
        scan.rest(folder, _REST)


def _memory(scan: ImportScan, inside: str) -> None:
    entries.split(scan, f"{inside}USER.md", about="The owner")
    entries.split(scan, f"{inside}MEMORY.md")
    folder, days = f"{inside}memory", 0
    for path in scan.source.walk(folder) if scan.enter("memory", folder) else ():
        if name_of(path)[:10].replace("-", "").isdecimal():
            days += 1
        elif path.endswith(".md"):
            entries.split(scan, path, about=name_of(path).removesuffix(".md").replace("-", " ").capitalize())
        else:
            scan.leave("memory", path, "It is not Markdown.")
    if days:
        why = "They are a log, and what lasts of it is in MEMORY.md. To keep them, copy them to assistant/context/."
        scan.leave("memory", f"{count(days, 'daily note')} in {folder}/", why)


def _stored(scan: ImportScan) -> list[Any]:
    """Since 2026.6.1 the jobs are in the database, and a file beside it is older."""
    source, found = scan.source, []
    has_file = scan.enter("jobs", "cron") and source.exists(_STORE)
    if has_database := scan.enter("jobs", "state") and source.exists(_DATABASE):
        with scan.trying("jobs", _DATABASE):
            found = jobs.listed(_rows(scan))
    if found and has_file:
        scan.leave("jobs", _STORE, "The jobs in the database are newer.")
    elif has_file:
        with scan.trying("jobs", _STORE):
            found = jobs.listed(source.data(_STORE))
    elif not (has_database or source.exists("openclaw.json")):
        scan.leave("jobs", "any scheduled jobs", "They are not kept in a workspace. Import ~/.openclaw to bring them.")
    if source.is_folder("cron") and source.exists(stale := f"{_STORE}.migrated"):
        scan.leave("jobs", stale, "It is a stale copy, from before the jobs moved to the database.")
    return found


def _rows(scan: ImportScan) -> list[Any]:
    """From a copy, since even a reader of SQLite writes files beside the database."""
    with tempfile.TemporaryDirectory(prefix="quietdesk-import-") as folder:
        for suffix in (each for each in ("", "-wal") if scan.source.exists(_DATABASE + each)):
            scan.source.copy(_DATABASE + suffix, Path(folder, f"copy{suffix}"))
        try:
            with closing(sqlite3.connect(Path(folder, "copy"))) as database:
                database.row_factory = sqlite3.Row
                rows = database.execute("SELECT * FROM cron_jobs LIMIT ?", [jobs.MAX_JOBS + 1]).fetchall()
        except sqlite3.Error as error:
            fix = f"Save the output of `openclaw automations list --all --json` as {_STORE} in a copy of the folder."
            raise DeskError(f"Its jobs cannot be read: {error}.", fix) from None
    found = []
    for number, row in enumerate(map(dict, rows), 1):
        with scan.trying("jobs", jobs.label(row, number)):
            found.append({"state": json.loads(row.get("state_json") or "{}"), **json.loads(row["job_json"])})
    return found


def _job(scan: ImportScan, origin: str, stored: dict[str, Any], owners_zone: object) -> None:
    payload, when = stored["payload"], stored["schedule"]
    if payload["kind"] in ("command", "script") or table(stored, "trigger").get("script"):
        fix = "A command sensor can wake a job when a program's output changes."
        raise DeskError("It runs a command or a script on OpenClaw's machine.", fix)
    if payload["kind"] == "heartbeat":
        fix = "`openclaw automations scratch` prints its checklist, which you can put in a job."
        raise DeskError("Here a role wakes when its sensors have news, and not on a heartbeat.", fix)
    if payload["kind"] not in ("agentTurn", "systemEvent"):
        raise DeskError("It is part of OpenClaw's own upkeep.")
    name, prompt = str(stored.get("name") or stored.get("id") or ""), payload.get("message") or payload.get("text")
    job = Draft(scan, origin, name, prompt or "", bool(stored.get("enabled", True)))
    if when["kind"] == "at":
        job.runs_once(_instant(when.get("at") or when["atMs"]))
    else:
        with job.scheduling():
            _repeating(job, stored, owners_zone)
    if payload.get("timeoutSeconds"):
        job.keys["timeout"] = f"{int(payload['timeoutSeconds'])}s"
    job.unpinned(payload.get("model"))
    if stored.get("agentId") not in (None, "main"):
        job.remarks.append(f"There the agent {stored['agentId']} ran it. Here the assistant does.")
    if stored.get("sessionTarget", "isolated") != "isolated":
        job.remarks.append("There it ran inside a conversation. Here it starts afresh.")
    if stored.get("pacing"):
        job.remarks.append("There it could set its own pace. Here it keeps to its schedule.")
    if payload.get("toolsAllow"):
        job.remarks.append("There it had only some tools. Here it has all in TOOLS.md, unless you add `tools`.")
    job.add()


def _repeating(job: Draft, stored: dict[str, Any], owners_zone: object) -> None:
    when, now, expected = stored["schedule"], job.scan.now, table(stored, "state").get("nextRunAtMs")
    if when["kind"] == "every":
        length = timedelta(milliseconds=float(when["everyMs"]))
        anchor = next(
            (each for each in (when.get("anchorMs"), expected) if each is not None), stored.get("createdAtMs")
        )
        if anchor is None:
            raise DeskError(f"It runs every {schedule.spoken(length)}, but there is no record of from when.")
        job.runs(schedules.every(length, _instant(anchor), now))
        return
    if when["kind"] != "cron":
        raise DeskError(f'It waits for an event ("{when["kind"]}"). Give it a sensor to wake on.')
    guess = schedule.zone(str(owners_zone)) if owners_zone and not when.get("tz") else None
    job.runs(found := schedules.cron(when["expr"], job.zone(when.get("tz"), guess), "croner", now))
    first = found.schedules[0]
    if isinstance(first, Once):
        return
    minute, hour = first.cron.split()[:2]
    usual = _STAGGER if minute == "0" and "*" in hour else timedelta()
    if stagger := timedelta(milliseconds=when["staggerMs"]) if "staggerMs" in when else usual:
        job.remarks.append(f"OpenClaw put each run off by up to {schedule.spoken(stagger)}. Here it is not put off.")
    if expected and not when.get("tz"):
        earliest = _instant(expected) - stagger - timedelta(minutes=1)
        if all(next(each.after(earliest)) > _instant(expected) for each in found.schedules):
            job.doubt(_instant(expected))


def _instant(value: str | int) -> datetime:
    time = datetime.fromisoformat(value) if isinstance(value, str) else datetime.fromtimestamp(value / 1000, UTC)
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def _heartbeat(scan: ImportScan, path: str, config: dict[str, Any]) -> None:
    if not scan.source.exists(path):
        return
    with scan.trying("jobs", path):
        if documents.is_blank(text := scan.source.text(path)):
            raise DeskError("It says nothing.")
        job = Draft(scan, path, "heartbeat", f"{text.strip()}\n\nIf nothing needs the owner, call `noop`.")
        why = f"A heartbeat has no set times, only an interval ({config.get('every', '30m')}), and each beat costs a "
        with job.scheduling():
            raise DeskError(why + "model run.", "Give it `sensors`, so that it runs only on news, or a schedule.")
        job.add()
