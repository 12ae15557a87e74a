"""What `check` would say of the desk with the imported files in it."""

from pathlib import Path

from quietdesk.admin.importing.import_scan import ImportScan
from quietdesk.admin.importing.placing import Placed
from quietdesk.base.errors import Problem
from quietdesk.base.files import Overlay
from quietdesk.desk.load import Desk, load
from quietdesk.map import build_map
from quietdesk.memory import checks

_SPARE = ("/TOOLS.md", "/SENSORS.json", "/RITUALS.md", "/GOALS.md", "/RESPONSIBILITIES.md")
"""A coworker is safe without these."""


def vetted(scan: ImportScan, desk: Desk, root: Path, placed: list[Placed]) -> tuple[list[Placed], Desk]:
    """Without whatever `check` would call an error, and with its warnings as remarks."""
    while True:
        removed = dict.fromkeys(path for each in placed for path in each.removed)
        written = {path: content for each in placed for path, content in each.item.paths.items()}
        after = load(Overlay(desk.files, removed | written), root)
        problems = list(dict.fromkeys([*after.problems, *build_map(after).problems, *checks.problems(after)]))
        blamed = [(each, problem) for problem in problems for each in placed if problem.file in each.item.paths]
        if not (errors := [pair for pair in blamed if pair[1].severity == "error"]):
            break
        for each, problem in {problem.file: (each, problem) for each, problem in reversed(errors)}.values():
            item, rest = each.item, problem.file.removeprefix(each.item.home)
            if item.part == "coworkers" and rest in _SPARE:
                del item.files[rest]
                if problem.file in desk.files.modes:
                    each.removed += (problem.file,)
                scan.leave(item.part, f"{rest[1:]} of {item.origin}", _said(problem))
            elif each in placed:
                placed = [other for other in placed if other is not each]
                scan.leave(item.part, item.origin, _said(problem))
    for each, problem in blamed:
        each.item.remarks.append(_said(problem))
    for item in (each.item for each in placed if each.item.part == "coworkers"):
        systems = after.roles[item.home.rpartition("/")[2]].tool_grants.systems
        item.remarks += [f"Add {it.name} to assistant/mcp.json for it to use." for it in systems if it.is_connector]
    return placed, after


def _said(problem: Problem) -> str:
    return f"{problem.file.rpartition('/')[2]}, line {problem.line}: {problem.message}"
