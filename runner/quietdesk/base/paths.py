"""Where things are kept on the machine that runs a desk."""

import os
from pathlib import Path


def cache_dir() -> Path:
    """Holds what can be installed again: the agent CLIs and the launcher's Python environments."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "quietdesk"
