// Everything that Pi needs in order to work at a desk: its model, the desk's tools, and the gate.
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { resolve, sep } from "node:path";

const desk = JSON.parse(readFileSync(new URL("desk.json", import.meta.url), "utf8"));

// Pi would wait for ever on a handler that hangs, so the hook gets a deadline. Anything but a clear yes denies.
function denial(event) {
  const options = { input: JSON.stringify(event), encoding: "utf8", timeout: desk.timeout, killSignal: "SIGKILL" };
  const result = spawnSync("/bin/sh", ["-c", `exec ${desk.hook}`], options);
  return result.status === 0 ? null : result.stderr || "Denied, because the gate did not answer.";
}

// Pi has no sandbox of its own. It also expands "~", "@" and "file:" at the start of a path.
function isOutsideDesk(path) {
  return /^\s*([~@]|file:)/i.test(path) || !(resolve(path) + sep).startsWith(desk.root + sep);
}

export default function (pi) {
  if (desk.provider) pi.registerProvider("desk", desk.provider);
  if (desk.server) pi.registerMcpServer("desk", desk.server);
  pi.on("session_start", () => void denial({ hook_event_name: "SessionStart" }));
  pi.on("tool_call", ({ toolName, input }) => {
    const onHost = !desk.sandboxed && !toolName.startsWith("mcp__");
    const event = { hook_event_name: "PreToolUse", tool_name: toolName, tool_input: input, cwd: process.cwd() };
    if (onHost && isOutsideDesk(input.path ?? ".")) return { block: true, reason: "That path is outside the desk." };
    const reason = denial(event);
    return reason ? { block: true, reason } : undefined;
  });
}
