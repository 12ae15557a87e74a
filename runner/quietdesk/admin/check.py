"""What is wrong with the desk as it stands in the working tree, and how its rules and its map were understood."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

from quietdesk.base.errors import DeskError, Problem, ToolError
from quietdesk.context import Context
from quietdesk.desk import sensors, workflow_secrets
from quietdesk.desk.fields import decode
from quietdesk.desk.load import Desk
from quietdesk.desk.role import Role
from quietdesk.desk.tool_grants import System
from quietdesk.map import build_map
from quietdesk.map.builder import LineReading
from quietdesk.memory import checks
from quietdesk.model.task import ASSISTANT
from quietdesk.model.tools import VAULT_KEY
from quietdesk.rules.boundaries import RuleEntry
from quietdesk.rules.matching import tool_names

_OWN_CLI = "is not in assistant/mcp.json. Add it there, unless it is a connector of your own signed-in CLI"


@dataclass(frozen=True)
class Findings:
    desk: Desk
    problems: list[Problem]
    rules: list[RuleEntry]
    map: Sequence[LineReading]

    @property
    def failed(self) -> bool:
        return any(problem.severity == "error" for problem in self.problems)


def check(ctx: Context) -> Findings:
    desk = ctx.on_disk()
    roles = [role for role in desk.roles.values() if role.name == ASSISTANT or not role.is_off]
    chart = build_map(desk)
    problems = {*desk.problems, *chart.problems}
    problems |= set(checks.problems(desk))
    for job in desk.jobs.values():
        problems.update(job.passed(ctx.clock()))
    for role in roles:
        problems |= {*_unpassed(desk, role), *_without_effect(desk, role), *_unknown_tools(ctx, desk, role)}
    ordered = sorted(problems, key=lambda problem: (problem.file, problem.line, problem.message))
    entries = [each for role in roles for part in (role.rules, role.authority, role.rituals) for each in part.entries]
    return Findings(desk, ordered, list(dict.fromkeys(entries)), chart.readings)


def _unpassed(desk: Desk, role: Role) -> Iterator[Problem]:
    for path, content in desk.files.read([workflow_secrets.PATH]).items():
        try:
            passed = workflow_secrets.passed(decode(path, content))
        except DeskError as error:
            yield error.problem()
            return
        for name, (user, file, line) in role.secrets.items():
            if name not in passed:
                message = f"{user} uses {name}, which the workflow does not pass. Run `quietdesk secrets`."
                yield Problem(file, line, "warning", message)


def _without_effect(desk: Desk, role: Role) -> Iterator[Problem]:
    for sensor in role.sensors.values():
        if (tool := sensors.tool_of(sensor)) and not role.offers(None, tool):
            yield Problem(
                sensor.file, sensor.line, "warning", f"This needs {tool}. List it in {role.tool_grants.file}."
            )
    for system in role.tool_grants.systems:
        if system.is_connector and desk.settings.isolation != "host":
            yield Problem(
                role.tool_grants.file, system.line, "warning", f'{system.name} {_OWN_CLI} with isolation = "host".'
            )
        if system.name == "code" and desk.settings.isolation == "host":
            yield Problem(role.tool_grants.file, system.line, "warning", 'Coding needs isolation = "sandbox".')
        if system.offers("web.search") and role.rules.limits_domains:
            message = "The provider's own search is off, since it cannot be held to the rules on domains."
            yield Problem(role.tool_grants.file, system.line, "warning", message)


def _unknown_tools(ctx: Context, desk: Desk, role: Role) -> Iterator[Problem]:
    """A rule with a mistyped name would look enforced, and never match."""
    named = [
        (name, each.file, each.line)
        for name, each in (*role.rules.tools_named, *role.authority.alone, *role.authority.escalated)
    ]
    for system in role.tool_grants.systems:
        named += [
            (name, role.tool_grants.file, system.line) for name in (*system.offered, *system.reads, *system.writes)
        ]
    known: dict[str, list[str] | None] = {}
    for name, file, line in named:
        # The assistant's rules bind every role, so they may name any role's tools.
        users = desk.roles.values() if file.lower() == "assistant/boundaries.md" else [role]
        systems = [
            each
            for user in users
            for each in user.tool_grants.systems
            if tool_names.matches(tool_names.server(name), each.name)
        ]
        for system in systems:
            if not tool_names.matches(name, system.name) and system.name not in known:
                known[system.name] = _tools_of(ctx, desk, role, system)
        lists = [None if tool_names.matches(name, system.name) else known[system.name] for system in systems]
        if not any(tools is None or any(tool_names.matches(name, tool) for tool in tools) for tools in lists):
            message = f"No configured system has a tool named {name}. `quietdesk tools` lists the names."
            yield Problem(file, line, "warning", message)


def _tools_of(ctx: Context, desk: Desk, role: Role, system: System) -> list[str] | None:
    """None where that cannot be known here, as for a server whose key this machine lacks."""
    if system.command:  # Asking the toolbox would install the program.
        return [
            f"{system.name}.{each.replace(' ', '_')}"
            for each in ("help", *system.command.reads, *system.command.writes)
        ]
    try:
        signs_in = VAULT_KEY in system.variables and ctx.env.get(VAULT_KEY)
        vault = ctx.vault(ctx.ledger.read().state.vault if signs_in else {})
        with closing(ctx.tool_router(desk, role.name, vault)) as tool_router:
            try:
                listed = [tool.name for tool in tool_router.catalogue(system)]
                return [*listed, "web.search"] if system.name == "web" else listed
            finally:
                ctx.keep(vault)
    except (ToolError, DeskError):
        return None
