"""The verdict on a pre-tool hook event."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from quietdesk.base.text import code
from quietdesk.rules import hook_events, verdict
from quietdesk.rules.boundaries import Rules
from quietdesk.rules.hook_events import HookCall
from quietdesk.rules.matching import commands, globs, shell, tool_names
from quietdesk.rules.matching.touched_files import AgentFileSystem
from quietdesk.rules.protected_paths import why_protected


def for_event(
    rules: Rules, event: dict[str, Any], root: Path, seen_as: Path | None = None, role_folder: str | None = None
) -> str | None:
    """Return the denial of the call in `event`, or None to allow it.

    `root` is the desk on this machine, and `seen_as` is where the agent sees it. `role_folder` is given in a run of
    Quietdesk's own, and not by the gate.
    """
    try:
        call = hook_events.parse(event)
        if role_folder is not None and call.name.startswith("mcp.desk."):
            return None  # The broker checks these itself.
        files = AgentFileSystem(root, seen_as)
        if call.is_outside:
            verdicts = _outside_verdicts(rules, call)
        else:
            verdicts = _local_verdicts(rules, call, files, role_folder)
        return next(filter(None, verdicts), None)
    except (ValueError, OSError) as error:
        return f"Denied, because the call cannot be checked: {error}."


def _outside_verdicts(rules: Rules, call: HookCall) -> Iterator[str | None]:
    for url in call.urls:
        yield verdict.for_url(rules, url)
    arguments = dict(call.arguments)
    if call.urls:
        arguments["url"] = call.urls[0]
    yield verdict.for_tool(rules, call.name, arguments, write=not tool_names.looks_like_a_read(call.name))


def _local_verdicts(
    rules: Rules, call: HookCall, files: AgentFileSystem, role_folder: str | None
) -> Iterator[str | None]:
    """Yield the verdicts on a call of one of the host's own tools: by its name, its script and its files."""
    yield verdict.for_name(rules, call.name, write=False)
    script = shell.commands(call.script) if _apply_to_scripts(rules) else []
    yield from _script_verdicts(rules, script)
    is_write_in_run = role_folder is not None and call.name == tool_names.WRITE_FILE
    if not (is_write_in_run or rules.banned("path")):
        return
    for touched in files.touched_files(call, script):
        yield _absolute_path_verdict(rules, touched.path, files.home)
        relative = files.relative_to_desk(touched.path)
        if relative is not None:
            yield verdict.for_path(rules, relative)
            if is_write_in_run:
                yield _protection_verdict(relative, role_folder or "")
        elif role_folder is None:
            yield _beyond_desk_verdict(rules, touched.path, files.desk)


def _apply_to_scripts(rules: Rules) -> bool:
    """Return whether any rule could deny a shell script, which otherwise need not be parsed."""
    return bool(rules.banned("command") or rules.banned("path") or rules.limits_domains or rules.bans_phrases)


def _script_verdicts(rules: Rules, script: Sequence[shell.ShellCommand]) -> Iterator[str | None]:
    for ban in rules.banned("command"):
        if commands.matches_script(ban.term, script):
            yield ban.entry.denial()
    for command in script:
        if command.program not in ("curl", "wget"):
            continue
        for word in command.words:
            if re.match(r"(?i)https?://", word):
                yield verdict.for_url(rules, word)


def _absolute_path_verdict(rules: Rules, path: str, home: str) -> str | None:
    """Check an absolute path against the bans that begin with `/` or `~`."""
    for ban in rules.banned("path"):
        pattern = ban.term
        if pattern == "~" or pattern.startswith("~/"):
            pattern = home + pattern[1:]
        if pattern.startswith("/") and globs.covers(pattern, path):
            return ban.entry.denial()
    return None


def _protection_verdict(path: str, role_folder: str) -> str | None:
    if why := why_protected(path, role_folder):
        return f"Denied, because {code(path or '.')} {why}."
    return None


def _beyond_desk_verdict(rules: Rules, path: str, desk: str) -> str | None:
    """Check a path outside the desk against the bans that hold at any depth.

    Outside a run the agent has the whole machine. The folders that hold the desk itself do not count.
    """
    shared_folder = posixpath.commonpath([path, desk])
    unpinned = Rules(bans=tuple(ban for ban in rules.bans if not ban.term.startswith("/")))
    return verdict.for_path(unpinned, path[len(shared_folder) :])
