"""What a run needs of this machine: the CLI, a key and the sandbox. Nothing is installed and no model is called."""

import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from quietdesk.admin import needs
from quietdesk.admin.doctor.finding import Finding, failed
from quietdesk.backends import BACKENDS, codex, install, probe
from quietdesk.backends.base import Backend, Package
from quietdesk.base.errors import DeskError
from quietdesk.base.paths import cache_dir
from quietdesk.base.text import one_line
from quietdesk.desk import settings
from quietdesk.desk.load import Desk
from quietdesk.work.sandbox import bubblewrap

Env = Mapping[str, str]


def clis(desk: Desk, env: Env) -> Iterator[Finding]:
    for name in dict.fromkeys(model.backend for model in needs.models(desk)):
        try:
            yield _cli(BACKENDS[name], env)
        except DeskError as error:
            yield failed("cli", error)


def keys(desk: Desk, env: Env) -> Iterator[Finding]:
    tried = set()
    for model in needs.models(desk):
        backend = BACKENDS[model.backend]
        upstream, fix = backend.upstream(env, model.name), f"Set {' or '.join(model.keys)}."
        if upstream is None and desk.settings.isolation == "host":
            yield _sign_in(backend, env, fix)
        elif upstream is None:
            yield Finding("key", "error", f"There is no key for {model.title}.", fix)
        elif upstream not in tried:
            tried.add(upstream)
            what = upstream.key_name if env.get(upstream.key_name) else needs.ENDPOINTS[upstream.key_name]
            try:
                if probe.accepts(upstream, env):
                    yield Finding("key", "ok", f"{what} works.")
                else:
                    yield Finding("key", "note", f"{what} is set. Only a run can show whether it works.")
            except DeskError as error:
                yield failed("key", error)


def sandbox(desk: Desk, env: Env) -> Iterator[Finding]:
    if desk.settings.isolation == "host":
        return
    if sys.platform == "linux" and not (shutil.which("bwrap", path=env.get("PATH")) or _is_cached(codex.PACKAGE)):
        if shutil.which("npm", path=env.get("PATH")):
            yield Finding("sandbox", "note", "bubblewrap is not installed, so the first run fetches Codex's copy.")
        else:
            yield Finding("sandbox", "error", "bubblewrap is not installed.", "Install the package bubblewrap.")
        return
    try:
        bubblewrap(env)
        yield Finding("sandbox", "ok", "bubblewrap starts.")
    except DeskError as error:
        yield failed("sandbox", error)


def isolation(desk: Desk) -> Iterator[Finding]:
    if desk.settings.isolation == "host":
        yield Finding(
            "sandbox",
            "warning",
            'isolation = "host" is weaker than the sandbox: the agent can read your files and sign-ins, and a write '
            "through one of your CLI's own connectors is not queued for review.",
            f'On Linux or GitHub, set a key, and isolation = "sandbox" in {settings.PATH}. See docs/security.md.',
        )


def _cli(backend: Backend, env: Env) -> Finding:
    package = backend.PACKAGE
    install.require_node(package, env)
    pin = f"npm install -g {package.name}@{package.version}"
    if not (program := _installed(package, env)):
        if shutil.which("npm", path=env.get("PATH")):
            return Finding("cli", "ok", f"{backend.TITLE} {package.version} will be installed by the first run.")
        return Finding("cli", "error", f"{backend.TITLE} is not installed, and there is no npm.", "Install Node.js.")
    with tempfile.TemporaryDirectory(prefix="quietdesk-doctor-") as home:
        code, said = _ask([str(program), "--version"], {"PATH": env.get("PATH", ""), "HOME": home})
    if code or not (version := re.search(r"\d+\.\d+\.\d+", said)):
        message = f"{backend.TITLE} at {program} does not start ({one_line(said, 200) or 'it says nothing'})."
        return Finding("cli", "error", message, f"Remove it, or run `{pin}`.")
    if version[0] == package.version:
        return Finding("cli", "ok", f"{backend.TITLE} {version[0]}, the tested version.")
    message = f"{backend.TITLE} is {version[0]}, and its hooks and failures were tested with {package.version}."
    if _numbers(version[0]) > _numbers(package.version):
        return Finding("cli", "note", message, f"If runs fail, take it off PATH or run `{pin}`.")
    return Finding("cli", "warning", message, f"Take it off PATH, so that the desk installs its own, or run `{pin}`.")


def _sign_in(backend: Backend, env: Env, fix: str) -> Finding:
    if not (backend.SIGNED_IN and (program := _installed(backend.PACKAGE, env))):
        return Finding("key", "note", f"There is no key, so {backend.TITLE} has to be signed in.")
    if _ask([str(program), *backend.SIGNED_IN], env)[0]:
        message = f"There is no key, and {backend.TITLE} is not signed in."
        return Finding("key", "error", message, f"{fix} Or run `{backend.PACKAGE.program}`, and sign in.")
    return Finding("key", "ok", f"{backend.TITLE} is signed in.")


def _installed(package: Package, env: Env) -> Path | None:
    there = shutil.which(package.program, path=env.get("PATH")) or _is_cached(package)
    return install.program(package, env) if there else None


def _is_cached(package: Package) -> bool:
    return (cache_dir() / f"{package.program}-{package.version}" / "ready").exists()


def _ask(command: list[str], env: Env) -> tuple[int, str]:
    try:
        done = subprocess.run(command, env=env, input=b"", capture_output=True, timeout=30, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        return 1, str(error)
    return done.returncode, (done.stdout + done.stderr).decode(errors="replace")


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]
