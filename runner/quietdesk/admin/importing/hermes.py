"""Hermes Agent: its home, ~/.hermes, or one of the profiles in it."""

import hashlib
import re
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from quietdesk.admin.importing import documents, entries, jobs, schedules
from quietdesk.admin.importing.import_scan import SERVER, ImportScan
from quietdesk.admin.importing.jobs import Draft
from quietdesk.admin.importing.source import MAX_DATA, name_of, table
from quietdesk.base import schedule
from quietdesk.base.errors import DeskError
from quietdesk.base.text import count

TITLE = "Hermes"
SIGNS = ("config.yaml", "memories", "cron/jobs.json", "SOUL.md")
_STORE = "cron/jobs.json"
_REST = {
    "scripts|plugins|hooks": "It is code for Hermes to run. Declare a program in TOOLS.md, or as a command sensor.",
    "profiles": "Each profile is an assistant of its own. Import its folder by itself.",
    r"sessions|logs|state\.db.*|.*cache.*|hermes-agent|bin|sandboxes|checkpoints|pairing|gateway.*|channel_directory.*"
    r"|.*\.(lock|pid|db|log)": "It is Hermes's own program, history or running state.",
}


def read(scan: ImportScan) -> None:
    config = scan.settings("config.yaml")
    zone = _zone_variable(scan) or config.get("timezone")
    for name in table(config, "mcp_servers"):
        scan.leave(None, f"the MCP server {name}", SERVER)
    if _has_default_soul(scan):
        scan.leave("identity", "SOUL.md", "It is the one that comes with Hermes.")
    else:
        documents.soul(scan, ["SOUL.md"])
    documents.instructions(scan, "AGENTS.md")
    _skills(scan, config)
    if scan.enter("jobs", "cron") and scan.source.exists(_STORE):
        with scan.trying("jobs", _STORE):
            for number, job in enumerate(jobs.listed(scan.source.data(_STORE)), 1):
                with scan.trying("jobs", origin := jobs.label(job, number)):
                    _job(scan, origin, job, zone)
    for folder in ("memories/", "") if scan.enter("memory", "memories") else ("",):
        entries.split(scan, f"{folder}USER.md", about="The owner")
        entries.split(scan, f"{folder}MEMORY.md")
    scan.rest("", _REST)


def _zone_variable(scan: ImportScan) -> str | None:
    with suppress(DeskError):
        found = re.search(r"""(?m)^(?:export +)?HERMES_TIMEZONE *= *["']?([\w/+-]+)""", scan.source.text(".env"))
        return found[1] if found else None
    return None


def _has_default_soul(scan: ImportScan) -> bool:
    with suppress(DeskError):
        text = scan.source.text("SOUL.md").strip()
        return text.startswith("You are Hermes Agent,") and text.endswith("investigations.") and len(text) < 520
    return False


def _skills(scan: ImportScan, config: dict[str, Any]) -> None:
    """Hermes copies its own skills in among the owner's, and lists them with a digest of each."""
    bundled, digests = 0, set()
    with suppress(DeskError):
        digests = {line.partition(":")[2].strip() for line in scan.source.text("skills/.bundled_manifest").split("\n")}
    off = table(config, "skills").get("disabled")
    for path in documents.skill_folders(scan, "skills"):
        if digests and _digest(scan, path) in digests:
            bundled += 1
        else:
            documents.skill(scan, path, off if isinstance(off, list) else [str(off)])
    if bundled:
        scan.leave("skills", f"{count(bundled, 'skill')} from Hermes itself", "You have not changed them.")


def _digest(scan: ImportScan, folder: str) -> str | None:
    def files(path: str) -> list[str]:
        return [file for each in scan.source.listing(path) for file in files(each)] if is_folder(path) else [path]

    is_folder, digest = scan.source.is_folder, hashlib.md5(usedforsecurity=False)
    with suppress(DeskError, UnicodeError):
        for path in files(folder):
            digest.update(path.removeprefix(f"{folder}/").encode() + scan.source.read(path, MAX_DATA))
        return digest.hexdigest()
    return None


def _job(scan: ImportScan, origin: str, stored: dict[str, Any], zone: object) -> None:
    if stored.get("script"):
        fix = "A command sensor can wake a job when a program's output changes."
        raise DeskError(f"It runs the script {name_of(stored['script'])} on Hermes's machine.", fix)
    repeat = table(stored, "repeat")
    remaining = int(repeat["times"]) - int(repeat.get("completed") or 0) if repeat.get("times") else None
    if stored.get("state") == "completed" or (remaining is not None and remaining <= 0):
        raise DeskError("It has finished.")
    skills = stored.get("skills") or stored.get("skill") or []
    skills = [scan.slug(name_of(each), "skill") for each in ([skills] if isinstance(skills, str) else skills)]
    prompt = "\n\n".join([*(f"Read and follow the skill `{each}`." for each in skills), stored.get("prompt") or ""])
    enabled = bool(stored.get("enabled", True)) and stored.get("state") != "paused"
    job = Draft(scan, origin, str(stored.get("name") or stored.get("id") or ""), prompt, enabled)
    _schedule(job, stored, zone)
    if remaining and stored["schedule"]["kind"] != "once":
        job.stop_after(remaining)
    here = {each.home for each in scan.items}
    missing = [each for each in skills if f"assistant/skills/{each}" not in here]
    job.remarks += [f"It uses the skill {each}, which did not come across." for each in missing]
    job.unpinned(stored.get("model"))
    for key, remark in {
        "context_from": "There it was given other jobs' output. Here it can open their results, once merged.",
        "workdir": f"It worked in {stored.get('workdir')}. Here it sees only the desk, so copy in what it needs.",
        "enabled_toolsets": "There it had only some tools. Here it has all in TOOLS.md, unless you add `tools`.",
    }.items():
        job.remarks += [remark] if stored.get(key) else []
    job.add()


def _schedule(job: Draft, stored: dict[str, Any], named: object) -> None:
    def instant(text: str) -> datetime:
        time = datetime.fromisoformat(text)
        return time if time.tzinfo else time.replace(tzinfo=job.zone(named))

    when, now, expected = stored["schedule"], job.scan.now, stored.get("next_run_at")
    if when["kind"] == "once":
        job.runs_once(instant(when["run_at"]))
        return
    with job.scheduling():
        if when["kind"] == "cron":
            # A variable outranks Hermes's settings, and --timezone stands for one that was set outside its folder.
            zone = job.scan.given_zone or job.zone(named)
            job.runs(schedules.cron(when["expr"], zone, "croniter", now))
            if (
                not named
                and expected
                and instant(expected).utcoffset() != instant(expected).astimezone(zone).utcoffset()
            ):
                job.doubt(instant(expected))
        elif when["kind"] == "interval":
            length = timedelta(minutes=float(when["minutes"]))
            anchor = expected or stored.get("last_run_at") or stored.get("created_at")
            if not anchor:
                raise DeskError(f"It runs every {schedule.spoken(length)}, but there is no record of from when.")
            job.runs(schedules.every(length, instant(anchor), now))
            job.remarks.append("Hermes counts an interval from the last run, so it drifts. Here it keeps these times.")
        else:
            raise DeskError(f'There is no schedule of the kind "{when["kind"]}" here.')
