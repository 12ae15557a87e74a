"""Push: an assistant's repository, with SOUL.md, context/, evals/, skills/ and jobs/."""

from quietdesk.admin.importing import documents, schedules
from quietdesk.admin.importing.import_scan import SETTINGS, ImportScan
from quietdesk.admin.importing.jobs import Draft, listed
from quietdesk.admin.importing.source import name_of
from quietdesk.base import schedule
from quietdesk.desk import frontmatter

TITLE = "Push"
SIGNS = ("SOUL.md", "jobs", "context")
_KEYS = ("version", "timeout", "backend", "evals", "triggers", "workdir")
_REST = {r"config\.toml": SETTINGS, r"README\.md|CLAUDE\.md": "It is about Push's own repository."}


def read(scan: ImportScan) -> None:
    documents.soul(scan, ["SOUL.md"])
    documents.instructions(scan, "AGENTS.md")
    documents.each_file(scan, "identity", "context", "assistant/context")
    documents.skills(scan, "skills")
    documents.each_file(scan, "jobs", "evals", "assistant/evals")
    if scan.enter("jobs", "jobs"):
        for path in listed([each for each in scan.source.children("jobs") if each.endswith(".md")]):
            with scan.trying("jobs", path):
                _job(scan, path)
        scan.rest("jobs", {".*": "Push does not read it as a job."}, "jobs")
    scan.rest("", _REST)


def _job(scan: ImportScan, path: str) -> None:
    fields, prompt = frontmatter.split(path, scan.source.text(path))
    job = Draft(scan, path, name_of(path).removesuffix(".md"), prompt)
    job.keys = {key: fields.text(key) for key in ("timeout", "backend") if fields.text(key)}
    job.keys |= {"evals": list(fields.names("evals"))} if fields.names("evals") else {}
    if (workdir := fields.text("workdir", ".")) != ".":
        job.remarks.append(f"It worked in {workdir}. Here it sees only the desk, so copy in what it needs.")
    job.remarks += [f'Its "{key}" has no meaning here, and is left out.' for key in fields if key not in _KEYS]
    for trigger in fields.tables("triggers"):
        with job.scheduling():
            trigger.choice("kind", ["cron"], "cron")
            zone = trigger.parsed("timezone", schedule.zone) if "timezone" in trigger else job.zone(None)
            when = schedules.cron(trigger.text("schedule"), zone, "push", scan.now)
            job.runs(when, enabled=trigger.flag("enabled", True))
    job.add()
