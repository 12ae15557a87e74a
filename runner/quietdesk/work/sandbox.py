"""Bubblewrap: no network, no other process, and of the file system only what is listed here."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from quietdesk.backends import codex, install
from quietdesk.base.errors import DeskError
from quietdesk.base.text import one_line

ROOT, CONFIG, HOME = Path("/desk"), Path("/run/quietdesk"), "/home/agent"
CODE = Path("/code")
PORT = 4100
SOCKET = "broker.sock"
PYTHON = Path(sys.executable).resolve()
ENV = {"HOME": HOME, "PATH": f"{CONFIG}/bin:/usr/local/bin:/usr/bin:/bin", "LANG": "C.UTF-8", "USER": "agent"}
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/etc/alternatives")
_SYSTEM_FILES = ("/etc/ld.so.cache", "/etc/passwd", "/etc/group", "/etc/ssl/certs", "/etc/ssl/openssl.cnf")
_ALONE = ("--unshare-all", "--unshare-user", "--uid", "1000", "--gid", "1000", "--cap-drop", "ALL")
_INSTALLERS = ("npm", "npx", "pnpm", "yarn", "uv")
"""Shown beside a checkout, wherever on PATH they are."""
_SCRATCH = str(2**30)
_USE_HOST = 'set isolation = "host" in assistant/settings.toml, which is weaker.'


def bubblewrap(env: Mapping[str, str]) -> Path:
    """A bubblewrap that was seen to work."""
    if sys.platform != "linux":
        raise DeskError("The sandbox needs Linux.", f"On this machine, {_USE_HOST}")
    found = shutil.which("bwrap", path=env.get("PATH"))
    # Codex's package carries one, which spares a new machine the need for root.
    program = Path(found) if found else next(install.pinned(codex.PACKAGE, env).rglob("bwrap"))
    trial = [str(program), *_ALONE, "--ro-bind", "/", "/", "--proc", "/proc", str(PYTHON), "-V"]
    tried = subprocess.run(trial, env={}, capture_output=True, text=True, check=False)
    if tried.returncode:
        raise DeskError(
            f"The sandbox cannot start here ({one_line(tried.stderr)}).",
            f"On Ubuntu, run `sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0`. Otherwise {_USE_HOST}",
        )
    return program


def wrap(
    command: Sequence[str],
    env: Mapping[str, str],
    *,
    root: Path,
    workdir: str,
    config: Path,
    private: Sequence[Path],
    code: Path | None = None,
) -> list[str]:
    """`command`, run with `root` as /desk, `code` as /code, and a relay to the broker's socket in `config`."""
    cli = Path(command[0]).resolve()
    args = _walls(env, config, private, list(_installation(cli)), code)
    args += ["--bind", str(root), str(ROOT), "--chdir", str(ROOT / workdir)]
    return [*args, "--remount-ro", "/", "--", *_relay(config), str(cli), *command[1:]]


def shell(
    line: str,
    env: Mapping[str, str],
    *,
    code: Path,
    config: Path,
    private: Sequence[Path],
    network: Sequence[Path] | None,
) -> list[str]:
    """`line`, run in /code with no desk and no broker.

    With `network`, the files needed for that, a relay leads to the socket in `config`.
    """
    args = _walls(env, config, private, network or (), code)
    relay = [] if network is None else _relay(config)
    return [*args, "--chdir", str(CODE), "--remount-ro", "/", "--", *relay, "/bin/sh", "-c", f"exec 2>&1\n{line}"]


def _relay(config: Path) -> list[str]:
    """Put the relay in `config`, and return the words that run a command with PORT leading to SOCKET."""
    shutil.copy(Path(__file__).parent / "inside" / "relay.py", config)
    return [str(PYTHON), "-IS", str(CONFIG / "relay.py"), str(PORT), str(CONFIG / SOCKET)]


def _walls(
    env: Mapping[str, str], config: Path, private: Sequence[Path], shown: Sequence[Path], code: Path | None
) -> list[str]:
    found = {name: shutil.which(name, path=env.get("PATH")) for name in ("node", *(_INSTALLERS if code else ()))}
    programs = {"python3": PYTHON} | {name: Path(path).resolve() for name, path in found.items() if path}
    (config / "bin").mkdir()
    for name, path in programs.items():
        (config / "bin" / name).symlink_to(path)
    needed = [*programs.values(), Path(sys.base_prefix).resolve() / "lib", *shown]
    needed += [path for name in _INSTALLERS if name in programs for path in _installation(programs[name])]
    if "node" in programs and any((libraries := programs["node"].parents[1] / "lib").glob("libnode.so*")):
        needed.append(libraries)
    args = [str(bubblewrap(env)), *_ALONE, "--die-with-parent", "--new-session", "--proc", "/proc", "--dev", "/dev"]
    for path in map(Path, (*_SYSTEM, *_SYSTEM_FILES)):
        args += ["--ro-bind-try", str(path), str(path)]
    for path in private:  # A desk or a home can lie inside a system folder, as in /usr/src/app.
        if path.is_dir() and any(Path(folder) in path.parents for folder in _SYSTEM):
            args += ["--tmpfs", str(path)]
    args += ["--size", _SCRATCH, "--tmpfs", "/tmp", "--size", _SCRATCH, "--tmpfs", HOME]
    for path in dict.fromkeys(needed):
        args += ["--ro-bind-try", str(path), str(path)]
    return [*args, "--ro-bind", str(config), str(CONFIG), *(["--bind", str(code), str(CODE)] if code else [])]


def _installation(program: Path) -> Iterator[Path]:
    """What a program needs in order to run: its packages or its one file, and a script's interpreter."""
    yield next((folder for folder in reversed(program.parents) if folder.name == "node_modules"), program)
    with program.open("rb") as file:
        first = file.readline(256)
    if first.startswith(b"#!/") and not first.startswith((b"#!/usr/", b"#!/bin/")):
        yield Path(os.fsdecode(first[2:].split()[0]))
