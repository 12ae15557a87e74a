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
    """Returns the plugin's folder."""
    folder, settings = home / "plugins" / NAME, home / "config.yaml"
    # -I keeps Hermes's own Python settings, and the agent's folder, off the gate's module path.
    command = [sys.executable, "-I", "-c", _START, str(Path(__file__).resolve().parents[3])]
    try:
        before = settings.read_bytes().decode() if settings.exists() else ""
        folder.mkdir(parents=True, exist_ok=True)
        _replace(folder / plugin.COMMAND, json.dumps(command))
        _replace(folder / "__init__.py", Path(plugin.__file__).read_text(encoding="utf-8"))
        _replace(folder / "plugin.yaml", _MANIFEST)
        if (after := config.enabling(NAME, before, str(settings))) != before:
            _replace(settings, after)
    except UnicodeDecodeError:
        raise DeskError("The file is not UTF-8 text.", "Save it as UTF-8.", file=str(settings)) from None
    except OSError as error:
        raise DeskError(f"The plugin could not be installed: {error}.", "Check HERMES_HOME.") from None
    return folder


def _replace(path: Path, text: str) -> None:
    """All at once, through any link, and with the file's permissions: config.yaml can hold keys."""
    path = path.resolve()
    handle, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(handle, "wb") as fresh:
            fresh.write(text.encode())
        if path.exists():
            shutil.copymode(path, name)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)
