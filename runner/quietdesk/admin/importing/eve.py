"""Eve: a project with an agent/ folder, or that folder itself."""

import re

from quietdesk.admin.importing import documents, schedules
from quietdesk.admin.importing.import_scan import ImportItem, ImportScan
from quietdesk.admin.importing.jobs import JobDraft, job_list
from quietdesk.admin.importing.source import join, name_of
from quietdesk.base import schedule
from quietdesk.base.errors import DeskError
from quietdesk.desk import frontmatter

TITLE = "Eve"
MARKERS = ("agent", "agents", "instructions.md", "instructions")
_CODE = "It is TypeScript, which a desk does not run."
_CODE_FOLDERS = {
    "tools": f"{_CODE} Offer the same through an MCP server or a program in TOOLS.md.",
    "connections": f"{_CODE} Add the server to assistant/mcp.json.",
    "channels": f"{_CODE} Set up chat afresh.",
    "memory": f"{_CODE} What it stored is not in this folder.",
}
_STRING = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`(?:\\.|\$(?!\{)|[^`\\$])*`"""
_PAIR = re.compile(rf"\s*(\w+)\s*:\s*({_STRING})\s*(?:,|(?=\}}))")
_DEFINITION = re.compile(rf"export\s+default\s+defineSchedule\(\s*\{{((?:{_PAIR.pattern})+\s*\}})\s*\)")
_ESCAPE = re.compile(r"\\(?:u\{(\w+)\}|u(\w{4})|x(\w\w)|(.))", re.DOTALL)


def read(scan: ImportScan) -> None:
    agent = _agent_folder(scan)
    scan.source.learn_secrets(agent)
    _add_identity(scan, join(agent, "instructions"))
    _add_skills(scan, join(agent, "skills"))
    _add_jobs(scan, join(agent, "schedules"))
    for path in scan.children("coworkers", join(agent, "subagents")):
        with scan.skip_on_error("coworkers", path):
            _add_subagent(scan, path)
    for name, reason in _CODE_FOLDERS.items():
        for path in scan.walk(None, join(agent, name)):
            scan.skip(None, path, reason)
    scan.skip_rest(agent, {r"hooks|extensions|sandbox|instrumentation|lib|.*\.[cm]?[jt]s": _CODE})
    if agent == "agent":
        scan.skip_rest("", {"evals": _CODE, ".*": "It belongs to the app around the agent."})


def _agent_folder(scan: ImportScan) -> str:
    if scan.enter_folder(None, "agent"):
        return "agent"
    members = [path for path in scan.source.children("agents") if scan.source.is_folder(f"{path}/agent")]
    if len(members) > 1:
        raise DeskError("It has several agents.", f"Name the folder of one: {', '.join(members)}.")
    return f"{members[0]}/agent" if members else ""


def _add_identity(scan: ImportScan, folder: str) -> None:
    """Add instructions.md, and the Markdown in the folder of the same name, as SOUL.md."""
    pieces = [path for path in scan.walk("identity", folder) if path.endswith(".md")]
    documents.add_soul(scan, [f"{folder}.md", *pieces])
    scan.skip_rest(folder, {".*": _CODE}, "identity")


def _add_skills(scan: ImportScan, folder: str) -> None:
    documents.add_skills(scan, folder)
    for path in scan.source.children(folder):
        if path.endswith(".md"):
            documents.add_skill(scan, path)
    scan.skip_rest(folder, {".*": _CODE}, "skills")


def _add_jobs(scan: ImportScan, folder: str) -> None:
    for path in job_list(list(scan.walk("jobs", folder))):
        name = path.removeprefix(f"{folder}/").rpartition(".")[0].replace("/", "-")
        with scan.skip_on_error("jobs", path):
            _add_job(scan, path, name)


def _add_job(scan: ImportScan, path: str, name: str) -> None:
    text = scan.source.text(path)
    if path.endswith(".md"):
        fields, prompt = frontmatter.split(path, text)
        values = {key: fields.text(key) for key in ("cron", "timezone")}
    else:
        values = _typescript_values(text)
        prompt = values.get("content") or values.get("markdown", "")
    job = JobDraft(scan, path, name, prompt)
    with job.scheduling():
        # Vercel's clock is UTC. A server of the owner's own goes by its own zone.
        zone = job.zone(values.get("timezone"), schedule.zone("UTC"))
        job.add_schedule(schedules.cron(values.get("cron", ""), zone, "croner", scan.now))
    job.remarks.append("Eve discarded its reply. Here the reply is its result.")
    job.finish()


def _typescript_values(text: str) -> dict[str, str]:
    """Return the values of a schedule in TypeScript. Only one of plain strings can be read without running it."""
    without_comments = re.sub(rf"({_STRING})|//.*|/\*(?s:.*?)\*/", r"\1", text)
    definition = _DEFINITION.search(without_comments)
    if not definition:
        raise DeskError("It has a handler or computes its values, and a desk does not run TypeScript.")
    return {key: _ESCAPE.sub(_unescaped, value[1:-1]) for key, value in _PAIR.findall(definition[1])}


def _unescaped(escape: re.Match[str]) -> str:
    character = escape[4]
    if character is None:
        return chr(int(escape[1] or escape[2] or escape[3], 16))
    return {"n": "\n", "t": "\t", "r": "", "\n": ""}.get(character, character)


def _add_subagent(scan: ImportScan, folder: str) -> None:
    instructions = f"{folder}/instructions.md"
    if not (scan.source.is_folder(folder) and scan.source.exists(instructions)):
        raise DeskError("It has no instructions.md, and a desk does not run TypeScript.")
    name = scan.slug(name_of(folder), "subagent", 28)
    with scan.skip_on_error("coworkers", instructions):
        files = {"/ROLE.md": scan.source.text(instructions).encode()}
        remark = "For the assistant to hand it work, name it in assistant/RELATIONSHIPS.md."
        scan.add(ImportItem("coworkers", folder, f"coworkers/{name}", files, [remark]))
    scan.skip_rest(folder, {r"tools|connections|.*\.[cm]?[jt]s": _CODE}, "coworkers")
