"""Runs the command in a process forked from one that has its imports loaded, which are most of what a command costs."""

import atexit
import multiprocessing
import os
import sys
import tempfile
from contextlib import nullcontext
from multiprocessing import forkserver
from pathlib import Path
from unittest import mock

from rig import memory_mirror

_PRELOADED = f"{__package__}.preloaded"
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload([_PRELOADED])


def run(args, env, stdin):
    """Returns the exit status, the output and the errors."""
    # The fork server takes its import path from the environment alone, which the tests have cleared.
    with mock.patch.dict(os.environ, PYTHONPATH=os.pathsep.join(sys.path)):
        forkserver.ensure_running()
    with tempfile.TemporaryDirectory() as name:
        files = [Path(name) / each for each in ("in", "out", "err")]
        for file, text in zip(files, (stdin, "", ""), strict=True):
            file.write_text(text)
        process = _FORKS.Process(target=_main, args=(args, env, files, memory_mirror.is_in_use()))
        process.start()
        process.join(180)
        process.kill()
        return process.exitcode, files[1].read_text(), files[2].read_text()


def _main(args, env, files, in_memory):
    from quietdesk.cli import main

    for number, file in enumerate(files):
        os.dup2(os.open(file, os.O_RDWR | os.O_APPEND), number)
    assert _PRELOADED in sys.modules, f"The fork server hid an ImportError. Import {_PRELOADED} to see it."
    os.environ.clear()
    os.environ.update(env)
    sys.argv, sys.stdin, tempfile.tempdir = ["quietdesk", *args], os.fdopen(0, closefd=False), None
    try:
        with memory_mirror.in_use() if in_memory else nullcontext():
            main()
    finally:
        atexit._run_exitfuncs()
