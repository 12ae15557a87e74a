"""Finding a declared program: the one on PATH, or else the one that the owner's install line put in the cache."""

import fcntl
import hashlib
import os
import shutil
import time
from collections.abc import Mapping
from pathlib import Path
from typing import IO

from quietdesk.base import process
from quietdesk.base.errors import ToolError
from quietdesk.base.paths import cache_dir
from quietdesk.base.secrets import Secrets
from quietdesk.base.text import code
from quietdesk.model.tools import Command

INSTALL_TIMEOUT = 600.0
_MIRRORS = ("npm_config_registry", "pip_index_url", "pip_cert", "uv_index_url", "uv_default_index", "goproxy")


def find(command: Command, env: Mapping[str, str]) -> Path | None:
    found = shutil.which(command.program, path=env.get("PATH", os.defpath))
    if found:
        return Path(found).absolute()
    prefix = _prefix(command)
    return _within(prefix, command) if (prefix / "ready").exists() else None


def install(command: Command, env: Mapping[str, str]) -> None:
    """Runs the install line, unless another process does so first."""
    if not command.install:
        raise ToolError(f"{command.program} is not on PATH. Install it, or give it an install line in TOOLS.md.")
    prefix = _prefix(command)
    deadline = time.monotonic() + INSTALL_TIMEOUT
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with prefix.with_name(f"{prefix.name}.lock").open("w") as lock:
            _take(lock, command, deadline)
            if not find(command, env):
                shutil.rmtree(prefix, ignore_errors=True)
                (prefix / "bin").mkdir(parents=True, exist_ok=True)
                _run_line(command, env, prefix, deadline - time.monotonic())
                (prefix / "ready").touch()
    except OSError as error:
        raise ToolError(f"{command.program} could not be installed: {error}. Check the cache folder.") from None


def _run_line(command: Command, env: Mapping[str, str], prefix: Path, timeout: float) -> None:
    ended = process.run(["/bin/sh", "-c", command.install], _installer_env(command, env, prefix), prefix, timeout)
    line = f"The install line of {command.program}, {code(command.install)},"
    if ended.stopped or ended.code:
        how = {"slow": "took too long", "huge": "printed too much"}.get(ended.stopped or "", "failed")
        said = process.last_words(ended.errors or ended.output, Secrets(env, command.secrets))
        raise ToolError(f"{line} {how}. Check it in TOOLS.md.\n{said}".strip())
    if not _within(prefix, command):
        raise ToolError(f"{line} ran, but left no {command.program} in $PREFIX/bin. Check it in TOOLS.md.")


def _installer_env(command: Command, env: Mapping[str, str], prefix: Path) -> dict[str, str]:
    """Points the usual installers at `prefix`. A mirror whose address holds a login is a secret, and is left out."""
    mirrors = {name: value for name, value in env.items() if name.lower() in _MIRRORS and "@" not in value}
    kept = {name: value for name, value in (process.plain_env(env) | mirrors).items() if name not in command.secrets}
    return (
        kept
        | dict.fromkeys(("HOME", "PREFIX", "npm_config_prefix", "CARGO_INSTALL_ROOT"), str(prefix))
        | dict.fromkeys(("PIPX_BIN_DIR", "UV_TOOL_BIN_DIR", "GOBIN"), str(prefix / "bin"))
        | {"PIPX_HOME": str(prefix / "pipx")}
    )


def _take(lock: IO[str], command: Command, deadline: float) -> None:
    while time.monotonic() < deadline:
        try:
            return fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.05)
    raise ToolError(f"Another process is still installing {command.program}. Try again later.")


def _prefix(command: Command) -> Path:
    """Named after the line, so that a changed line installs afresh."""
    digest = hashlib.sha256(command.install.encode()).hexdigest()[:12]
    return cache_dir().absolute() / "commands" / f"{Path(command.program).name}-{digest}"


def _within(prefix: Path, command: Command) -> Path | None:
    found = shutil.which(command.program, path=f"{prefix / 'bin'}{os.pathsep}{prefix / '.local/bin'}")
    return Path(found) if found else None
