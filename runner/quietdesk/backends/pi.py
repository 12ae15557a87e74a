"""Pi, with an Anthropic or an OpenAI model."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from quietdesk.backends import claude, codex
from quietdesk.backends.base import (
    HOOK_TIMEOUT,
    TOOL_TIMEOUT,
    AgentCall,
    AgentReply,
    Launch,
    Package,
    Search,
    Upstream,
    events,
)
from quietdesk.model.bundle import Usage

TITLE = "Pi"
PACKAGE = Package("pi", "@earendil-works/pi-coding-agent", "1.10.0", node=(22, 19))
KEYS: tuple[str, ...] = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY")
SIGNED_IN: tuple[str, ...] = ()
SEARCH: Search = None
_MODELS = {"messages": "claude-sonnet-5-5", "responses": "gpt-6.2-sol"}
_CUT_SHORT = {"length": "The model's answer was cut off at its length limit.", "aborted": "It was interrupted."}


def upstream(env: Mapping[str, str], model: str) -> Upstream | None:
    # A Claude subscription is for Anthropic's own programs.
    anthropic = claude.upstream(
        {name: value for name, value in env.items() if name != "CLAUDE_CODE_OAUTH_TOKEN"}, model
    )
    openai = codex.upstream(env, model)
    if model.startswith(("claude", "gpt")):
        return anthropic if model.startswith("claude") else openai
    return (openai or anthropic) if model else (anthropic or openai)


def launch(call: AgentCall) -> Launch:
    desk: dict[str, Any] = {
        "hook": call.hook,
        "timeout": HOOK_TIMEOUT * 1000,
        "root": str(call.root),
        "sandboxed": call.sandboxed,
    }
    model = call.model
    if call.upstream:
        name, messages = model or _MODELS[call.upstream.api], call.upstream.api == "messages"
        free = dict.fromkeys(("input", "output", "cacheRead", "cacheWrite"), 0)  # The broker does the pricing.
        about = {
            "reasoning": False,
            "input": ["text", "image"],
            "cost": free,
            "contextWindow": 200_000,
            "maxTokens": 32_000,
        }
        desk["provider"] = {
            "baseUrl": call.broker if messages else f"{call.broker}/v1",
            "api": "anthropic-messages" if messages else "openai-responses",
            "apiKey": call.token,
            "models": [{"id": name, "name": name, **about}],
        }
        model = f"desk/{name}"
    if call.tools:
        headers = {"Authorization": f"Bearer {call.token}"}
        desk["server"] = {
            "url": f"{call.broker}/mcp",
            "headers": headers,
            "exposure": "direct",
            "timeout": TOOL_TIMEOUT,
        }
    # Pi has no sandbox of its own, so on the host it gets no shell.
    tools = ["read", "write", "edit", "bash" if call.sandboxed else "ls", "mcp__desk__*"]
    args = [
        *("--print", "--mode", "json", "--no-session", "--no-approve", "--no-context-files", "--no-skills"),
        *("--no-prompt-templates", "--no-extensions", "-e", "builtin:mcp", "-e", str(call.config / "desk.mjs")),
        *("--append-system-prompt", str(call.config / "system.md")),
        *(["--tools", ",".join(tools)] if call.tools else ["--no-tools"]),
        *(["--model", model] if model else []),
    ]
    extension = Path(__file__).with_suffix(".mjs").read_text("utf-8")
    files = {"desk.mjs": extension, "desk.json": json.dumps(desk), "system.md": call.system}
    return Launch(args, {"PI_OFFLINE": "1", "PI_TELEMETRY": "0"}, files)


def read(output: str) -> AgentReply | None:
    ends = [event["message"] for event in events(output) if event.get("type") == "message_end"]
    said = [message for message in ends if message.get("role") == "assistant"]
    if not said or said[-1].get("stopReason") == "toolUse":
        return None
    last, used = said[-1], [message.get("usage") or {} for message in said]
    usage = Usage(
        input_tokens=sum(each.get(kind, 0) for each in used for kind in ("input", "cacheRead", "cacheWrite")),
        output_tokens=sum(each.get("output", 0) for each in used),
        cost=round(sum(each.get("cost", {}).get("total", 0) for each in used), 6),
    )
    # In JSON mode Pi exits 0 after a failed request.
    fault = (
        str(last.get("errorMessage")) if last.get("stopReason") == "error" else _CUT_SHORT.get(last.get("stopReason"))
    )
    text = "".join(block["text"] for block in last.get("content", []) if block.get("type") == "text")
    cached = sum(tokens.get("cacheRead", 0) for tokens in used)
    return AgentReply(text, fault, usage, str(last.get("model", "")), cached_tokens=cached)
