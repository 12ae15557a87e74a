"""Writing the plugin into a Hermes home."""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from quietdesk.admin.hermes import config, plugin
from quietdesk.base.errors import DeskError

NAME = "quietdesk"
_MANIFEST = f"""\
name: {NAME}
version: "1"
description: Enforces BOUNDARIES.md on every tool call.
provides_hooks: [pre_tool_call, on_session_start]
"""
_START = "import sys; sys.path.insert(0, sys.argv.pop(1)); from quietdesk.cli import main; main()"


def install(home: Path) -> Path:
    """Write the plugin, enable it, and return its folder."""
    folder = home / "plugins" / NAME
    settings = home / "config.yaml"
    package_parent = Path(__file__).resolve().parents[3]
    # -I keeps Hermes's own Python settings, and the agent's folder, off the gate's module path.
    command = [sys.executable, "-I", "-c", _START, str(package_parent)]
    try:
        before = settings.read_bytes().decode() if settings.exists() else ""
        folder.mkdir(parents=True, exist_ok=True)
        _write_atomically(folder / plugin.COMMAND, json.dumps(command))
        _write_atomically(folder / "__init__.py", Path(plugin.__file__).read_text(encoding="utf-8"))
        _write_atomically(folder / "plugin.yaml", _MANIFEST)
        after = config.with_plugin_enabled(NAME, before, str(settings))
        if after != before:
            _write_atomically(settings, after)
    except UnicodeDecodeError:
        raise DeskError("The file is not UTF-8 text.", "Save it as UTF-8.", file=str(settings)) from None
    except OSError as error:
        raise DeskError(f"The plugin could not be installed: {error}.", "Check HERMES_HOME.") from None
    return folder


def _write_atomically(path: Path, text: str) -> None:
    """Replace a file all at once, through any link, and keep its permissions: config.yaml can hold keys."""
    path = path.resolve()
    handle, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(text.encode())
        if path.exists():
            shutil.copymode(path, name)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)
