"""The owner's own token, for the commands that they run by hand."""

import shutil
import subprocess
from collections.abc import Mapping
from urllib.parse import urlsplit

from quietdesk.base.errors import DeskError
from quietdesk.services.github.conventions import api_url


def find_token(env: Mapping[str, str]) -> str:
    """Return GITHUB_TOKEN, or else the GitHub CLI's token."""
    token = env.get("GITHUB_TOKEN", "").strip() or _from_gh(env)
    if token:
        return token
    raise DeskError(
        "There is no token for GitHub.",
        "Run `gh auth login --scopes workflow`, or set GITHUB_TOKEN to a token with the scopes `repo` and `workflow`.",
    )


def _from_gh(env: Mapping[str, str]) -> str:
    """Return the token that the GitHub CLI is signed in with, or an empty string."""
    program = shutil.which("gh", path=env.get("PATH"))
    if not program:
        return ""
    # The host is named, so that the token for github.com is never sent to another.
    host = urlsplit(api_url(env)).netloc.removeprefix("api.")
    command = [program, "auth", "token", "--hostname", host]
    try:
        result = subprocess.run(command, env=env, input="", capture_output=True, text=True, timeout=30, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    if result.returncode:
        return ""
    return result.stdout.strip()
