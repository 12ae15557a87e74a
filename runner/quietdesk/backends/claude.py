"""Claude Code."""

import json
import math
import shlex
import shutil
import sys
from collections.abc import Mapping
from typing import Any

from quietdesk.backends.base import (
    NO_KEY,
    TOOL_TIMEOUT,
    AgentCall,
    AgentReply,
    Launch,
    Package,
    Search,
    Upstream,
    events,
    hooks,
)
from quietdesk.model.bundle import Usage

TITLE = "Claude Code"
PACKAGE = Package("claude", "@anthropic-ai/claude-code", "2.1.358", setup="install.cjs")
KEYS: tuple[str, ...] = ("ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN")
SIGNED_IN: tuple[str, ...] = ("auth", "status")
SEARCH: Search = "hooked"
_ENV = {
    "DISABLE_TELEMETRY": "1",
    "DISABLE_AUTOUPDATER": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    # Otherwise "@/some/path" anywhere in a prompt inlines that file, past every hook.
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
    # Otherwise a wrong key is tried eleven times over three minutes.
    "CLAUDE_CODE_MAX_RETRIES": "2",
    "MCP_TOOL_TIMEOUT": str(TOOL_TIMEOUT * 1000),
}
_ALLOW = {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "allow"}}
_CUT_SHORT = {
    "max_tokens": "The model's answer was cut off at its length limit.",
    "refusal": "The model refused.",
}


def upstream(env: Mapping[str, str], model: str) -> Upstream | None:
    name = next((name for name in KEYS if env.get(name)), "")
    if not (name or env.get("ANTHROPIC_BASE_URL")):
        return None
    url = (env.get("ANTHROPIC_BASE_URL") or "https://api.anthropic.com").rstrip("/").removesuffix("/v1")
    return Upstream("messages", f"{url}/v1", name or KEYS[0], env.get(name, NO_KEY).strip())


def launch(call: AgentCall) -> Launch:
    settings: dict[str, Any] = {"hooks": hooks(call.hook), "disableAllHooks": False}
    tools = ["Read", "Edit", "Write", "Glob", "Grep", *(["WebSearch"] if call.search else [])]
    if call.sandboxed:
        tools.append("Bash")
    elif sys.platform == "darwin" or (shutil.which("bwrap") and shutil.which("socat")):
        # On the host there is a shell only where Claude Code's own sandbox can hold it.
        tools.append("Bash")
        settings["sandbox"] = {"enabled": True, "failIfUnavailable": True, "allowUnsandboxedCommands": False}
    if call.search and not call.upstream:
        # A signed-in CLI searches without the broker, which must learn the results' addresses to let them be fetched.
        settings["hooks"]["PostToolUse"] = [hooks(call.hook)["PreToolUse"][0] | {"matcher": "WebSearch"}]
    desk = {"type": "http", "url": f"{call.broker}/mcp", "headers": {"Authorization": f"Bearer {call.token}"}}
    scope = ["--restricted", "--strict-mcp-config"]
    if call.connectors:
        # `--restricted` would drop the owner's servers. They are on no allowlist, so only the gate's yes runs one.
        scope = ["--setting-sources", "user"]
        own = hooks(call.hook)["PreToolUse"][0] | {"matcher": "^(?!mcp__)"}
        theirs = hooks(f"{call.hook} && echo {shlex.quote(json.dumps(_ALLOW))}")["PreToolUse"][0] | {
            "matcher": "^mcp__"
        }
        settings["hooks"]["PreToolUse"] = [own, theirs]
    folders = (call.root, *call.folders)
    allowed = [*(f"Edit(/{folder}/**)" for folder in folders), "Bash", "WebSearch", "mcp__desk"]
    args = [
        *("-p", "--output-format", "stream-json", "--verbose", "--no-session-persistence", *scope),
        *("--settings", str(call.config / "settings.json"), "--mcp-config", str(call.config / "mcp.json")),
        *("--append-system-prompt-file", str(call.config / "system.md"), "--add-dir", *map(str, folders)),
        *("--tools", ",".join(tools) if call.tools else ""),
        *("--permission-mode", "dontAsk", "--allowedTools", ",".join(allowed)),
        *(["--max-budget-usd", str(call.dollars)] if call.dollars < math.inf and not call.upstream else []),
        *(["--model", call.model] if call.model else []),
    ]
    files = {
        "settings.json": json.dumps(settings),
        "mcp.json": json.dumps({"mcpServers": {"desk": desk} if call.tools else {}}),
        "system.md": call.system,
    }
    brokered = {"ANTHROPIC_BASE_URL": call.broker, call.upstream.key_name: call.token} if call.upstream else {}
    return Launch(args, _ENV | brokered, files)


def read(output: str) -> AgentReply | None:
    seen = list(events(output))
    result = next((event for event in reversed(seen) if event.get("type") == "result"), None)
    if result is None:
        return None
    start = next((event for event in seen if event.get("subtype") == "init"), {})
    tokens = result.get("usage") or {}
    usage = Usage(
        input_tokens=sum(tokens.get(f"{kind}input_tokens") or 0 for kind in ("", "cache_read_", "cache_creation_")),
        output_tokens=tokens.get("output_tokens") or 0,
        cost=round(result.get("total_cost_usd") or 0, 6),
    )
    text = str(result.get("result") or "")
    fault = _CUT_SHORT.get(result.get("stop_reason") or "")
    # A failed API call still has the subtype "success".
    if result.get("is_error") or result.get("subtype") != "success":
        interrupted = "aborted" in str(result.get("terminal_reason"))
        fault = (
            "It was interrupted."
            if interrupted
            else text or " ".join(map(str, result.get("errors") or [result.get("subtype")]))
        )
    elif any(each.get("name") == "desk" and each.get("status") == "failed" for each in start.get("mcp_servers", [])):
        fault = "It could not connect to the desk's tools, and went on without them."
    spent_all = result.get("subtype") == "error_max_budget_usd"
    cached = tokens.get("cache_read_input_tokens") or 0
    return AgentReply(text, fault, usage, str(start.get("model", "")), spent_all, cached)
