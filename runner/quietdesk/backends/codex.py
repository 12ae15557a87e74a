"""Codex."""

import json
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

TITLE = "Codex"
PACKAGE = Package("codex", "@openai/codex", "0.177.3")
KEYS: tuple[str, ...] = ("OPENAI_API_KEY",)
SIGNED_IN: tuple[str, ...] = ("login", "status")
SEARCH: Search = "unhooked"
_TOKEN = "QUIETDESK_BROKER_TOKEN"
_CONFIG: dict[str, Any] = {
    "approval_policy": "never",
    "check_for_update_on_startup": False,
    "project_doc_max_bytes": 0,
    "skills.include_instructions": False,
    "analytics.enabled": False,
    "agents.enabled": False,
    # What is typed into an open terminal passes no hook.
    "features.unified_exec_tty": False,
    # Otherwise a refused connection is tried again for ever.
    "features.unbounded_connection_retries": False,
    "features.plugins": False,
    "features.image_generation": False,
    "features.goals": False,
    "shell_environment_policy.inherit": "core",
    "sandbox_workspace_write": {"exclude_slash_tmp": True, "exclude_tmpdir_env_var": True},
}


def upstream(env: Mapping[str, str], model: str) -> Upstream | None:
    if not (env.get(KEYS[0]) or env.get("OPENAI_BASE_URL")):
        return None
    url = (env.get("OPENAI_BASE_URL") or "https://api.openai.com").rstrip("/")
    return Upstream(
        "responses", url if url.count("/") > 2 else f"{url}/v1", KEYS[0], (env.get(KEYS[0]) or NO_KEY).strip()
    )


def launch(call: AgentCall) -> Launch:
    """All settings are arguments. A file would have to lie in CODEX_HOME, which on the host is the owner's."""
    config = _CONFIG | {"hooks": hooks(call.hook), "web_search": "cached" if call.search else "disabled"}
    config["features.apps"] = call.connectors
    if call.tools:
        config["mcp_servers.desk"] = {
            "url": f"{call.broker}/mcp",
            "bearer_token_env_var": _TOKEN,
            "required": True,
            "default_tools_approval_mode": "approve",
            "tool_timeout_sec": TOOL_TIMEOUT,
        }
    if call.upstream:
        provider = {
            "name": "desk",
            "base_url": f"{call.broker}/v1",
            "env_key": _TOKEN,
            "wire_api": "responses",
        }
        habits = {"request_max_retries": 1, "stream_max_retries": 1, "supports_standalone_web_search": call.search}
        config |= {"model_provider": "desk", "model_providers.desk": provider | habits}
    args = [
        *("exec", "--json", "--strict-config", "--ignore-user-config", "--ignore-rules", "--ephemeral"),
        *("--skip-git-repo-check", "--dangerously-bypass-hook-trust", "--add-dir", str(call.root)),
        *("--sandbox", "danger-full-access" if call.sandboxed else "workspace-write"),
        *(f"--config={key}={_toml(value)}" for key, value in config.items()),
        *(["--model", call.model] if call.model else []),
        "-",
    ]
    # An argument holds 128 kB at most, and others on the host can read it, so the role's docs go on stdin.
    return Launch(args, {_TOKEN: call.token}, {}, preamble=f"{call.system}\n\n")


def read(output: str) -> AgentReply | None:
    answer, broken = "", None
    for event in events(output):
        item = event.get("item") or {}
        if event.get("type") == "item.completed" and item.get("type") == "agent_message":
            answer = str(item.get("text", ""))
        elif item.get("type") in ("command_execution", "file_change", "mcp_tool_call"):
            answer = ""  # What it said before using a tool was commentary.
            if item.get("exit_code") and str(item.get("aggregated_output")).startswith("bwrap: "):
                broken = f"Its own sandbox does not work here, so it could run no command: {item['aggregated_output']}"
        elif event.get("type") == "turn.failed":
            return AgentReply(fault=str((event.get("error") or {}).get("message")))
        elif event.get("type") == "turn.completed":
            tokens = event.get("usage") or {}
            usage = Usage(input_tokens=tokens.get("input_tokens", 0), output_tokens=tokens.get("output_tokens", 0))
            return AgentReply(answer, broken, usage, cached_tokens=tokens.get("cached_input_tokens") or 0)
    return None


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}={_toml(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False)
