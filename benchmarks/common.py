"""What the benchmarks share: the tests' rig, and an environment with nothing of the user's in it."""

import os
import statistics
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from quietdesk.backends import BACKENDS, install
from rig.machine import REAL_ENV, tool_cache


@contextmanager
def workshop():
    """A temporary folder, which is also HOME, with the pinned Claude Code in its `bin`."""
    with tempfile.TemporaryDirectory(prefix="quietdesk-benchmark-") as name:
        folder, package = Path(name), BACKENDS["claude"].PACKAGE
        (folder / "bin").mkdir()
        (folder / "bin" / package.program).symlink_to(
            install.pinned_node_modules(package, REAL_ENV, tool_cache()) / ".bin" / package.program
        )
        os.environ.clear()
        os.environ.update(PATH=REAL_ENV["PATH"], HOME=name, LANG="C.UTF-8", GIT_CONFIG_NOSYSTEM="1")
        yield folder


def summary(seconds):
    return f"median {statistics.median(seconds):.2f} s, from {min(seconds):.2f} to {max(seconds):.2f}"
