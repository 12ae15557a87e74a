"""A read of a program that TOOLS.md declares."""

import math
import shlex
from collections.abc import Iterable

from quietdesk.base.errors import ToolError
from quietdesk.rules.matching import tool_names
from quietdesk.services.command.tools import CommandTools
from quietdesk.services.sensing import paging, records
from quietdesk.services.sensing.sensor import SensorRequest, SourceRecord


def see(look: SensorRequest) -> Iterable[SourceRecord]:
    role = look.context.role
    program, *words = shlex.split(look.options["command"])
    systems = (
        system for system in role.tool_grants.systems if tool_names.key(system.name) == tool_names.key(f"cli.{program}")
    )
    command = next((system.command for system in systems), None)
    declared = map(str.split, (*command.reads, *command.writes) if command else ())
    subcommand = max((each for each in declared if words[: len(each)] == each), key=len, default=None)
    if not (command and subcommand):
        raise ToolError(f"{role.folder}/TOOLS.md does not declare `{program} {words[0]}`. List it there under Reads.")
    tool, arguments = f"cli.{command.program}.{'_'.join(subcommand)}", {"args": words[len(subcommand) :]}
    look.permit(tool, arguments)
    # The bench would hold the output to what a model can read at once, and a backlog is longer.
    text = CommandTools(command, look.context.env, math.ceil(look.left())).call(tool, arguments)
    if (reply := records.decoded(text)) is None:
        return records.passages(text, look)
    found = records.listed(reply, look.options.get("items"))
    if paging.following(reply):
        raise ToolError(f"{program} printed only the first page. Add its option for printing everything.")
    return records.things(found, look)
