"""Holds Hermes to a BOUNDARIES.md by putting each tool call to `quietdesk gate`.

`quietdesk hermes install` copies this file into Hermes, which pins its own libraries. So it uses the standard
library alone. Hermes lets a call through when a hook raises, so every fault is turned into a block.
"""

import json
import logging
import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

RULES = "BOUNDARIES.md"
COMMAND = "command.json"
"""Beside the installed plugin: the words that start Quietdesk."""

_TIMEOUT = 20
_log = logging.getLogger("quietdesk")


def register(ctx: Any) -> None:
    ctx.register_hook("pre_tool_call", pre_tool_call)
    ctx.register_hook("on_session_start", on_session_start)


def pre_tool_call(tool_name: object = None, args: object = None, **rest: Any) -> dict[str, str] | None:
    """Return None to let a call through, or the verdict that blocks it."""
    try:
        rules = rules_file(os.environ)
        if rules is None:
            return None
        event = {"tool_name": tool_name, "tool_input": args or {}, "cwd": _cwd(rest.get("task_id"))}
        gate = _run_gate(rules, stdin=json.dumps(event, default=str))
        if gate.returncode == 0:
            return None
        if gate.returncode == 2 and gate.stderr.strip():
            return _block(gate.stderr.strip())
        return _block(_fault(f"exit {gate.returncode}: {gate.stderr[-300:]}"))
    except Exception as error:
        return _block(_fault(repr(error)))


def on_session_start(**_: Any) -> None:
    """Tell the owner what is enforced."""
    try:
        report = _describe_rules()
    except Exception as error:
        report = f"every tool call will be blocked. {_fault(repr(error))}"
    _log.info("%s", report.strip())
    print(f"Quietdesk: {report.strip()}", file=sys.stderr)


def _describe_rules() -> str:
    rules = rules_file(os.environ)
    if rules is None:
        return f"warning: there is no {RULES} in $HERMES_HOME, the current folder or ~/.hermes. Nothing is blocked."
    gate = _run_gate(rules, "--list")
    if gate.returncode:
        return f"every tool call will be blocked. {gate.stderr}"
    return gate.stdout


def hermes_home(env: Mapping[str, str]) -> Path:
    return Path(env.get("HERMES_HOME", "").strip() or "~/.hermes").expanduser().absolute()


def rules_file(env: Mapping[str, str]) -> Path | None:
    """Return the first BOUNDARIES.md that exists. A broken link or a closed folder is a fault, and not an absence."""
    named = [hermes_home(env)] if env.get("HERMES_HOME") else []
    for folder in (*named, Path.cwd(), hermes_home({})):
        try:
            (folder / RULES).lstat()
        except FileNotFoundError:
            continue
        return folder / RULES
    return None


def _run_gate(rules: Path, *options: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
    start = json.loads(Path(__file__).with_name(COMMAND).read_bytes())
    command = [*start, "gate", "--boundaries", str(rules), *options]
    return subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8", timeout=_TIMEOUT)


def _cwd(task: object) -> str:
    """Return where Hermes resolves a relative path. After a `cd` in its terminal, that is not this process's folder."""
    terminal_tool = sys.modules.get("tools.terminal_tool")
    session_cwd = getattr(terminal_tool, "get_session_cwd", lambda _: None)
    recorded = session_cwd(task)
    configured = Path(os.environ.get("TERMINAL_CWD", "")).expanduser()
    if recorded:
        return str(recorded)
    if configured.is_absolute():
        return str(configured)
    return str(Path.cwd())


def _block(message: str) -> dict[str, str]:
    return {"action": "block", "message": message}


def _fault(cause: str) -> str:
    return f"Denied, because Quietdesk's gate failed ({cause}). The owner can run `quietdesk hermes install` again."
