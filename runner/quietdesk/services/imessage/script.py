"""Asking the Messages app to send. The text is an argument, so it is never read as AppleScript."""

import subprocess
from collections.abc import Mapping

from quietdesk.base.text import one_line
from quietdesk.services.channel import ChannelError

_SECONDS = 60
_SCRIPT = """\
on run {theHandle, theText}
    tell application "Messages"
        set theAccount to first account whose service type is iMessage
        send theText to participant theHandle of theAccount
    end tell
end run"""
_FIXES = {
    "(-1743)": "In System Settings under Privacy & Security, Automation, let Quietdesk's program control Messages.",
    "(-1719)": "Open Messages and sign in to iMessage.",
    "(-1728)": "Sign in to Messages, and send one message to that handle by hand.",
}
"""By the code with which AppleScript's error ends."""


def send(handle: str, text: str, env: Mapping[str, str]) -> None:
    try:
        result = subprocess.run(
            ["osascript", "-e", _SCRIPT, "--", handle, text],
            env={name: env[name] for name in ("PATH", "HOME", "TMPDIR") if name in env},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SECONDS,
        )
    except subprocess.TimeoutExpired:
        fault = ChannelError(f"Messages did not answer in {_SECONDS} seconds.", "Look for a prompt on the Mac.")
    except OSError:
        fault = ChannelError("osascript could not be run.", "On a Mac, put /usr/bin on PATH.", lasting=True)
    else:
        if result.returncode == 0:
            return
        fault = _refusal(result.stderr.decode(errors="replace").strip())
    raise fault


def _refusal(stderr: str) -> ChannelError:
    cause = f"Messages did not send it: {one_line(stderr, 200)}"
    for code, fix in _FIXES.items():
        if stderr.endswith(code):
            return ChannelError(cause, fix, lasting=True)
    return ChannelError(cause)
