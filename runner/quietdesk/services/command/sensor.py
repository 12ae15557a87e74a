"""A read of a program that TOOLS.md declares."""

import math
import shlex
from collections.abc import Iterable

from quietdesk.base.errors import ToolError
from quietdesk.model.tools import Command
from quietdesk.rules.matching import tool_names
from quietdesk.services.command.tools import CommandTools
from quietdesk.services.sensing import paging, records
from quietdesk.services.sensing.sensor import SensorRequest, SourceRecord


def see(request: SensorRequest) -> Iterable[SourceRecord]:
    role = request.context.role
    program, *words = shlex.split(request.options["command"])
    command = _declared_command(request, program)
    subcommand = _longest_subcommand(command, words) if command else None
    if not (command and subcommand):
        raise ToolError(f"{role.folder}/TOOLS.md does not declare `{program} {words[0]}`. List it there under Reads.")
    tool = f"cli.{command.program}.{'_'.join(subcommand)}"
    arguments = {"args": words[len(subcommand) :]}
    request.require_allowed_read(tool, arguments)

    # The tool router would hold the output to what a model can read at once, and a backlog is longer.
    output = CommandTools(command, request.context.env, math.ceil(request.seconds_left())).call(tool, arguments)
    document = records.decode_json(output)
    if document is None:
        return records.passages(output, request)
    items = records.find_records(document, request.options.get("items"))
    if paging.find_next_page(document):
        raise ToolError(f"{program} printed only the first page. Add its option for printing everything.")
    return records.source_records(items, request)


def _declared_command(request: SensorRequest, program: str) -> Command | None:
    """Return what the role's TOOLS.md says of `program`."""
    wanted = tool_names.key(f"cli.{program}")
    for system in request.context.role.tool_grants.systems:
        if tool_names.key(system.name) == wanted:
            return system.command
    return None


def _longest_subcommand(command: Command, words: list[str]) -> list[str] | None:
    """Return the longest declared subcommand with which `words` begin."""
    declared = [subcommand.split() for subcommand in (*command.reads, *command.writes)]
    matching = [subcommand for subcommand in declared if words[: len(subcommand)] == subcommand]
    return max(matching, key=len, default=None)
