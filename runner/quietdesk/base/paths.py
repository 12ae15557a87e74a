"""Where things are kept on the machine that runs a desk."""

import os
from pathlib import Path


def cache_dir() -> Path:
    """Return the folder for what can be installed again: agent CLIs, programs, models and Python environments."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "quietdesk"
