"""Each outside system that a role at work may use, tried with one harmless read."""

import json
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from quietdesk.admin.doctor.finding import Finding
from quietdesk.base.errors import ToolError
from quietdesk.base.http.attempt import Attempt
from quietdesk.base.text import count
from quietdesk.context import Context
from quietdesk.desk.load import Desk
from quietdesk.desk.role import Role
from quietdesk.desk.tool_grants import System
from quietdesk.ledger.state import State
from quietdesk.model.tools import VAULT_KEY
from quietdesk.services.command import install
from quietdesk.services.github.tools.api import RepositoryApi
from quietdesk.services.slack.client import SlackClient
from quietdesk.services.toolbox import TIMEOUT

_AT_ONCE = 8
_BEFORE_FIX = re.compile(r"(?<=\.) (?=(?:Check|Correct|Give|Install|Run|Set) )")
"""A tool's error is one text, which often ends in its fix."""


def tools(ctx: Context, desk: Desk, state: State | None) -> Iterator[Finding]:
    used = [(role, system) for role in desk.working for system in role.tool_grants.systems]
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        yield from pool.map(lambda each: _examine(ctx, desk, state, *each), used)
    for role in desk.working if not ctx.github else ():
        for sensor in role.sensors.values():
            if missing := [name for name, must in sensor.variables.items() if must and not ctx.env.get(name)]:
                message = f"The sensor {sensor.name} needs {' and '.join(missing)}."
                yield Finding("tools", "error", message, "Set that wherever the desk runs.")


def _examine(ctx: Context, desk: Desk, state: State | None, role: Role, system: System) -> Finding:
    name = system.name
    if missing := " and ".join(system.lacks(ctx.env)):
        if ctx.github:  # Whether GitHub has them is another check.
            return Finding("tools", "note", f"{name} was not tried, since this shell has no {missing}.")
        return Finding("tools", "error", f"{name} needs {missing}.", "Set that wherever the desk runs.")
    if system.is_connector:
        if desk.settings.isolation == "host":
            return Finding("tools", "note", f"{name} is a connector of your own CLI, which only a run can try.")
        return Finding("tools", "error", f"{name} is not in assistant/mcp.json.", "Add it there.")
    if command := system.command:
        if install.find(command, ctx.env) or command.install:
            return Finding("tools", "ok", f"{name} is installed, or has an install line.")
        fix = f"Give it an install line in {role.tool_grants.file}."
        return Finding("tools", "error", f"{name}: {command.program} is not on PATH.", fix)
    try:
        if system.server and VAULT_KEY in system.variables and (state is None or system.server.name in state.vault):
            return _sign_in(ctx, state, system)
        return Finding("tools", "ok", f"{name} {_try(ctx, desk, role, system)}.")
    except ToolError as error:
        where = ", ".join([*system.variables, "assistant/mcp.json" if system.server else role.tool_grants.file])
        cause, *advice = _BEFORE_FIX.split(str(error), maxsplit=1)
        return Finding("tools", "error", f"{name}: {cause}", "".join(advice) or f"Check {where}.")


def _sign_in(ctx: Context, state: State | None, system: System) -> Finding:
    """Using it could refresh it, after which only a ledger that had been written to would hold a working token."""
    assert system.server
    if state is None or (ctx.github and not ctx.env.get(VAULT_KEY)):
        return Finding("tools", "note", f"{system.name} was not tried, since its sign-in cannot be opened here.")
    if ctx.vault(state.vault).get(system.server.name, system.server.url) is None:
        fix = f"Run `quietdesk connect {system.server.name}`."
        return Finding("tools", "error", f"The sign-in to {system.name} is for another address.", fix)
    return Finding("tools", "ok", f"{system.name} has a sign-in. `quietdesk tools` tries it.")


def _try(ctx: Context, desk: Desk, role: Role, system: System) -> str:
    with closing(ctx.tool_router(desk, role.name, ctx.vault({}))) as tool_router:
        if system.server:
            if not (offered := tool_router.tools(system)):
                raise ToolError(f"The server has none of the tools that {role.tool_grants.file} names.")
            return f"offers {count(len(offered), 'tool')}"
        if system.project:
            tool_router.code().origin()
            return f"can read {system.project.repository}"
    if system.name == "mail":
        from quietdesk.services.mail.tools import MailTools

        with closing(MailTools(ctx.env)) as mail:
            mail.call("mail.folders", {})
        return "signs in"
    if system.name == "calendar":
        _calendars(ctx, desk)
        return "can be read"
    if system.name == "slack":
        SlackClient(ctx.env).call("auth.test")
        return "accepts the token"
    for repository, variable in system.tokens.items():
        if ctx.env.get(variable) and not repository.endswith("*"):
            attempt = Attempt("GitHub", TIMEOUT)
            attempt.run(RepositoryApi(attempt, ctx.env, repository, variable).get)
    return "is ready"


def _calendars(ctx: Context, desk: Desk) -> None:
    from quietdesk.services.calendar.tools import EVENTS, CalendarTools

    today = ctx.clock().date().isoformat()
    reply = CalendarTools(ctx.env, desk.settings.timezone).call(EVENTS.name, {"start": today, "end": today})
    if problems := json.loads(reply).get("problems"):
        raise ToolError(" ".join(problems))
