"""Eve: a project with an agent/ folder, or that folder itself."""

import re

from quietdesk.admin.importing import documents, schedules
from quietdesk.admin.importing.import_scan import ImportItem, ImportScan
from quietdesk.admin.importing.jobs import Draft, listed
from quietdesk.admin.importing.source import name_of
from quietdesk.base import schedule
from quietdesk.base.errors import DeskError
from quietdesk.desk import frontmatter

TITLE = "Eve"
SIGNS = ("agent", "agents", "instructions.md", "instructions")
_CODE = "It is TypeScript, which a desk does not run."
_FOLDERS = {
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
    source = scan.source
    agent = _agent(scan)
    inside = f"{agent}/".lstrip("/")
    source.listing(agent)
    pieces = list(source.walk(folder)) if scan.enter("identity", folder := f"{inside}instructions") else []
    documents.soul(scan, [f"{inside}instructions.md", *(each for each in pieces if each.endswith(".md"))])
    scan.rest(folder, {".*": _CODE}, "identity")
    documents.skills(scan, folder := f"{inside}skills")
    for path in (each for each in source.children(folder) if each.endswith(".md")):
        documents.skill(scan, path)
    scan.rest(folder, {".*": _CODE}, "skills")
    for path in listed(list(source.walk(folder))) if scan.enter("jobs", folder := f"{inside}schedules") else ():
        with scan.trying("jobs", path):
            _job(scan, path, path.removeprefix(f"{folder}/").rpartition(".")[0].replace("/", "-"))
    for path in source.children(folder) if scan.enter("coworkers", folder := f"{inside}subagents") else ():
        with scan.trying("coworkers", path):
            _subagent(scan, path)
    for name, why in _FOLDERS.items():
        for path in source.walk(inside + name) if scan.enter(None, inside + name) else ():
            scan.leave(None, path, why)
    scan.rest(agent, {r"hooks|extensions|sandbox|instrumentation|lib|.*\.[cm]?[jt]s": _CODE})
    if agent == "agent":
        scan.rest("", {"evals": _CODE, ".*": "It belongs to the app around the agent."})


def _agent(scan: ImportScan) -> str:
    if scan.enter(None, "agent"):
        return "agent"
    members = [each for each in scan.source.children("agents") if scan.source.is_folder(f"{each}/agent")]
    if len(members) > 1:
        raise DeskError("It has several agents.", f"Name the folder of one: {', '.join(members)}.")
    return f"{members[0]}/agent" if members else ""


def _job(scan: ImportScan, path: str, name: str) -> None:
    text = scan.source.text(path)
    if path.endswith(".md"):
        fields, prompt = frontmatter.split(path, text)
        keys = {key: fields.text(key) for key in ("cron", "timezone")}
    else:
        keys = _literals(text)
        prompt = keys.get("content") or keys.get("markdown", "")
    job = Draft(scan, path, name, prompt)
    with job.scheduling():
        # Vercel's clock is UTC. A server of the owner's own goes by its own zone.
        zone = job.zone(keys.get("timezone"), schedule.zone("UTC"))
        job.runs(schedules.cron(keys.get("cron", ""), zone, "croner", scan.now))
    job.remarks.append("Eve discarded its reply. Here the reply is its result.")
    job.add()


def _literals(text: str) -> dict[str, str]:
    """A schedule in TypeScript can be read without running it only if it is all plain strings."""
    bare = re.sub(rf"({_STRING})|//.*|/\*(?s:.*?)\*/", r"\1", text)
    if not (found := _DEFINITION.search(bare)):
        raise DeskError("It has a handler or computes its values, and a desk does not run TypeScript.")
    return {key: _ESCAPE.sub(_unescaped, value[1:-1]) for key, value in _PAIR.findall(found[1])}


def _unescaped(found: re.Match[str]) -> str:
    if found[4] is None:
        return chr(int(found[1] or found[2] or found[3], 16))
    return {"n": "\n", "t": "\t", "r": "", "\n": ""}.get(found[4], found[4])


def _subagent(scan: ImportScan, path: str) -> None:
    if not (scan.source.is_folder(path) and scan.source.exists(file := f"{path}/instructions.md")):
        raise DeskError("It has no instructions.md, and a desk does not run TypeScript.")
    name = scan.slug(name_of(path), "subagent", 28)
    with scan.trying("coworkers", file):
        remark = "For the assistant to hand it work, name it in assistant/RELATIONSHIPS.md."
        scan.add(
            ImportItem("coworkers", path, f"coworkers/{name}", {"/ROLE.md": scan.source.text(file).encode()}, [remark])
        )
    scan.rest(path, {r"tools|connections|.*\.[cm]?[jt]s": _CODE}, "coworkers")
