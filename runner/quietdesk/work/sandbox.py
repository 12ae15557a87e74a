"""Bubblewrap: no network, no other process, and of the file system only what is listed here."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from quietdesk.backends import codex, install
from quietdesk.base.errors import DeskError
from quietdesk.base.text import one_line

# As seen from inside the sandbox.
ROOT = Path("/desk")
CODE = Path("/code")
CONFIG = Path("/run/quietdesk")
HOME = "/home/agent"
PORT = 4100
SOCKET = "broker.sock"
PYTHON = Path(sys.executable).resolve()
ENV = {"HOME": HOME, "PATH": f"{CONFIG}/bin:/usr/local/bin:/usr/bin:/bin", "LANG": "C.UTF-8", "USER": "agent"}
_SYSTEM_FOLDERS = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/etc/alternatives")
_SYSTEM_FILES = ("/etc/ld.so.cache", "/etc/passwd", "/etc/group", "/etc/ssl/certs", "/etc/ssl/openssl.cnf")
_UNSHARE = ("--unshare-all", "--unshare-user", "--uid", "1000", "--gid", "1000", "--cap-drop", "ALL")
_INSTALLERS = ("npm", "npx", "pnpm", "yarn", "uv")
"""Shown beside a checkout, wherever on PATH they are."""
_TMPFS_BYTES = str(2**30)
_USE_HOST = 'set isolation = "host" in assistant/settings.toml, which is weaker.'


def find_bubblewrap(env: Mapping[str, str]) -> Path:
    """Return the path of a bubblewrap that was seen to work here. Raises DeskError if there is none."""
    if sys.platform != "linux":
        raise DeskError("The sandbox needs Linux.", f"On this machine, {_USE_HOST}")
    on_path = shutil.which("bwrap", path=env.get("PATH"))
    # Codex's package carries one, which spares a new machine the need for root.
    program = Path(on_path) if on_path else next(install.pinned_node_modules(codex.PACKAGE, env).rglob("bwrap"))
    trial = [str(program), *_UNSHARE, "--ro-bind", "/", "/", "--proc", "/proc", str(PYTHON), "-V"]
    tried = subprocess.run(trial, env={}, capture_output=True, text=True, check=False)
    if tried.returncode:
        raise DeskError(
            f"The sandbox cannot start here ({one_line(tried.stderr)}).",
            f"On Ubuntu, run `sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0`. Otherwise {_USE_HOST}",
        )
    return program


def agent_command(
    command: Sequence[str],
    env: Mapping[str, str],
    *,
    root: Path,
    workdir: str,
    config: Path,
    private: Sequence[Path],
    code: Path | None = None,
) -> list[str]:
    """Return `command` in a sandbox with `root` as /desk, `code` as /code, and a relay to the socket in `config`."""
    cli = Path(command[0]).resolve()
    args = _bubblewrap_command(env, config, private, list(_installation(cli)), code)
    args += ["--bind", str(root), str(ROOT), "--chdir", str(ROOT / workdir)]
    return [*args, "--remount-ro", "/", "--", *_relay(config), str(cli), *command[1:]]


def shell_command(
    line: str,
    env: Mapping[str, str],
    *,
    code: Path,
    config: Path,
    private: Sequence[Path],
    network: Sequence[Path] | None,
) -> list[str]:
    """Return a command that runs the shell's `line` in /code, with no desk and no broker.

    With `network`, the files needed for that, a relay leads to the socket in `config`.
    """
    args = _bubblewrap_command(env, config, private, network or (), code)
    relay = [] if network is None else _relay(config)
    return [*args, "--chdir", str(CODE), "--remount-ro", "/", "--", *relay, "/bin/sh", "-c", f"exec 2>&1\n{line}"]


def _relay(config: Path) -> list[str]:
    """Put the relay in `config`, and return the words that run a command with PORT leading to SOCKET."""
    shutil.copy(Path(__file__).parent / "inside" / "relay.py", config)
    return [str(PYTHON), "-IS", str(CONFIG / "relay.py"), str(PORT), str(CONFIG / SOCKET)]


def _bubblewrap_command(
    env: Mapping[str, str], config: Path, private: Sequence[Path], shown: Sequence[Path], code: Path | None
) -> list[str]:
    """Return bubblewrap and the options that every sandbox has. It hides `private`, and may read `shown`."""
    programs = _find_programs(env, with_installers=code is not None)
    (config / "bin").mkdir()
    for name, path in programs.items():
        (config / "bin" / name).symlink_to(path)
    python_library = Path(sys.base_prefix).resolve() / "lib"
    needed = [*programs.values(), python_library, *shown, *_support_files(programs)]

    args = [
        str(find_bubblewrap(env)),
        *_UNSHARE,
        "--die-with-parent",
        "--new-session",
        "--proc",
        "/proc",
        "--dev",
        "/dev",
    ]
    args += _read_only(map(Path, (*_SYSTEM_FOLDERS, *_SYSTEM_FILES)))
    for path in private:  # A desk or a home can lie inside a system folder, as in /usr/src/app.
        if path.is_dir() and any(Path(folder) in path.parents for folder in _SYSTEM_FOLDERS):
            args += ["--tmpfs", str(path)]
    args += ["--size", _TMPFS_BYTES, "--tmpfs", "/tmp", "--size", _TMPFS_BYTES, "--tmpfs", HOME]
    args += _read_only(dict.fromkeys(needed))
    args += ["--ro-bind", str(config), str(CONFIG)]
    if code:
        args += ["--bind", str(code), str(CODE)]
    return args


def _read_only(paths: Iterable[Path]) -> list[str]:
    """Return the options that show each of `paths` at its own place, if it exists."""
    args = []
    for path in paths:
        args += ["--ro-bind-try", str(path), str(path)]
    return args


def _find_programs(env: Mapping[str, str], *, with_installers: bool) -> dict[str, Path]:
    """Return the programs to put on the sandbox's PATH, by name, leaving out any that this machine lacks."""
    names = ["node"]
    if with_installers:
        names += _INSTALLERS
    programs = {"python3": PYTHON}
    for name in names:
        if path := shutil.which(name, path=env.get("PATH")):
            programs[name] = Path(path).resolve()
    return programs


def _support_files(programs: Mapping[str, Path]) -> list[Path]:
    """Return what the installers and Node.js need besides their own executables."""
    paths: list[Path] = []
    for name in _INSTALLERS:
        if name in programs:
            paths += _installation(programs[name])
    if "node" in programs:
        libraries = programs["node"].parents[1] / "lib"
        if any(libraries.glob("libnode.so*")):
            paths.append(libraries)
    return paths


def _installation(program: Path) -> Iterator[Path]:
    """Yield what a program needs in order to run: its packages or its one file, and a script's interpreter."""
    package_folders = [folder for folder in program.parents if folder.name == "node_modules"]
    yield package_folders[-1] if package_folders else program
    with program.open("rb") as file:
        first_line = file.readline(256)
    if first_line.startswith(b"#!/") and not first_line.startswith((b"#!/usr/", b"#!/bin/")):
        yield Path(os.fsdecode(first_line[2:].split()[0]))
