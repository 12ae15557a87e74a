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
from quietdesk.rules.matching.touched_files import View
from quietdesk.rules.protected_paths import protection


def for_event(
    rules: Rules, event: dict[str, Any], root: Path, seen_as: Path | None = None, role_folder: str | None = None
) -> str | None:
    """`root` is the desk on this machine, and `seen_as` where the agent sees it. A `role_folder` marks a run."""
    try:
        call = hook_events.call(event)
        if role_folder is not None and call.name.startswith("mcp.desk."):
            return None  # The broker checks these itself.
        return next(filter(None, _verdicts(rules, call, View(root, seen_as), role_folder)), None)
    except (ValueError, OSError) as error:
        return f"Denied, because the call cannot be checked: {error}."


def _verdicts(rules: Rules, call: HookCall, view: View, role_folder: str | None) -> Iterator[str | None]:
    if call.outside:
        write = not tool_names.looks_like_a_read(call.name)
        yield from (verdict.for_url(rules, url) for url in call.urls)
        arguments = {**call.arguments, "url": call.urls[0]} if call.urls else call.arguments
        yield verdict.for_tool(rules, call.name, arguments, write=write)
        return
    yield verdict.for_name(rules, call.name, write=False)
    reads_scripts = rules.banned("command") or rules.banned("path") or rules.limits_domains or rules.bans_phrases
    script = shell.commands(call.script) if reads_scripts else []
    yield from _by_script(rules, script)
    is_guarded = role_folder is not None and call.name == tool_names.WRITE_FILE
    for touch in view.touches(call, script) if is_guarded or rules.banned("path") else ():
        inner = view.inside(touch.path)
        yield _by_absolute_path(rules, touch.path, view.home)
        if inner is not None:
            yield verdict.for_path(rules, inner)
            if is_guarded and (why := protection(inner, role_folder or "")):
                yield f"Denied, because {code(inner or '.')} {why}."
        elif role_folder is None:
            # Outside a run the agent has the whole machine. The folders that hold the desk itself do not count.
            shared = posixpath.commonpath([touch.path, view.top])
            floating = Rules(bans=tuple(ban for ban in rules.bans if not ban.term.startswith("/")))
            yield verdict.for_path(floating, touch.path[len(shared) :])


def _by_script(rules: Rules, script: Sequence[shell.ShellCommand]) -> Iterator[str | None]:
    for ban in rules.banned("command"):
        if commands.runs(ban.term, script):
            yield ban.entry.denial()
    for command in script:
        if command.program in ("curl", "wget"):
            yield from (verdict.for_url(rules, word) for word in command.words if re.match(r"(?i)https?://", word))


def _by_absolute_path(rules: Rules, path: str, home: str) -> str | None:
    for ban in rules.banned("path"):
        pattern = home + ban.term[1:] if f"{ban.term}/".startswith("~/") else ban.term
        if pattern.startswith("/") and globs.covers(pattern, path):
            return ban.entry.denial()
    return None
