"""Finding an agent CLI: the one on PATH, or else the pinned one, installed from npm into the cache."""

import fcntl
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from quietdesk.backends.base import Package
from quietdesk.base.errors import DeskError
from quietdesk.base.paths import cache_dir
from quietdesk.base.text import one_line

_FOR_NPM = ("path", "home", "npm_", "node_", "ssl_", "http_proxy", "https_proxy", "no_proxy", "tmpdir")


def require_node(package: Package, env: Mapping[str, str]) -> None:
    if package.node and _node_version(env) < package.node:
        needed = ".".join(map(str, package.node))
        raise DeskError(f"{package.program} needs Node.js {needed} or later.", "Put such a one first on PATH.")


def program(package: Package, env: Mapping[str, str]) -> Path:
    require_node(package, env)
    found = shutil.which(package.program, path=env.get("PATH"))
    return Path(found).absolute() if found else pinned(package, env) / ".bin" / package.program


def pinned(package: Package, env: Mapping[str, str], cache: Path | None = None) -> Path:
    """The node_modules folder that holds the pinned version."""
    folder = (cache or cache_dir()) / f"{package.program}-{package.version}"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "ready").exists():
            print(f"Installing {package.name} {package.version}, once. It is a few hundred MB.", file=sys.stderr)
            shutil.rmtree(folder / "node_modules", ignore_errors=True)
            options = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-save", "--loglevel=error"]
            _run(
                ["npm", "install", "--prefix", str(folder), *options, f"{package.name}@{package.version}"],
                folder,
                env,
            )
            if package.setup:
                _run(["node", package.setup], folder / "node_modules" / package.name, env)
            (folder / "ready").touch()
    return folder / "node_modules"


def _node_version(env: Mapping[str, str]) -> tuple[int, ...]:
    node = shutil.which("node", path=env.get("PATH"))
    said = (
        subprocess.run([node, "--version"], env={}, capture_output=True, text=True, check=False).stdout if node else ""
    )
    return tuple(map(int, re.findall(r"\d+", said)))


def _run(command: list[str], cwd: Path, env: Mapping[str, str]) -> None:
    keyless = {name: value for name, value in env.items() if name.lower().startswith(_FOR_NPM)}
    fix = "Check the network, or install the CLI yourself and put it on PATH."
    try:
        subprocess.run(command, cwd=cwd, env=keyless, capture_output=True, text=True, timeout=600, check=True)
    except FileNotFoundError:
        raise DeskError(f"The agent CLI is not installed, and there is no {command[0]}.", "Install Node.js.") from None
    except (subprocess.CalledProcessError, subprocess.TimeoutExpired) as error:
        raise DeskError(f"The agent CLI could not be installed: {one_line(str(error.stderr or error))}", fix) from None
