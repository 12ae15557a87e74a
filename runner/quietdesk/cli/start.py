"""`start` and `demo`: the first commands that a newcomer runs."""

import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import click

from quietdesk import tick
from quietdesk.admin import demo as demonstration
from quietdesk.admin.scaffold import create, require_empty
from quietdesk.backends import BACKENDS
from quietdesk.cli import display, options, reporting
from quietdesk.cli.init import ask_owner
from quietdesk.cli.reviews import print_pull_request
from quietdesk.context import Context


@click.command()
@click.argument("directory", metavar="[DIR]", default="my-desk", type=click.Path(path_type=Path))
@click.pass_context
def start(context: click.Context, directory: Path) -> None:
    """Make a desk and run its first job; with no key, play the demo."""
    with_key = [name for name, backend in BACKENDS.items() if backend.upstream(os.environ, "")]
    usable = with_key or list(filter(_is_signed_in, BACKENDS))
    if not usable:
        _play_demo_instead(context)
        return
    if not (directory / "assistant").is_dir():
        _make_desk(directory, usable, has_key=bool(with_key))
    _run_first_job(directory)


def _play_demo_instead(context: click.Context) -> None:
    keys = ", ".join(dict.fromkeys(key for backend in BACKENDS.values() for key in backend.KEYS))
    display.say(f"There is no key ({keys}) and no signed-in CLI, so here is the demo instead.\n")
    context.invoke(demo)
    display.say("For a desk of your own, set a key and run this again. See docs/getting-started.md.")


def _make_desk(directory: Path, backends: list[str], *, has_key: bool) -> None:
    """Make a desk that uses one of `backends`. With no key it relies on a sign-in, and so has no sandbox."""
    require_empty(directory)
    if not has_key:
        display.say(
            f"There is no key, so this desk will use your signed-in {BACKENDS[backends[0]].TITLE} with "
            'isolation = "host". That is weaker than the sandbox: see docs/security.md.'
        )
        if sys.stdin.isatty():
            click.confirm("Go on?", default=True, abort=True)
    owner = ask_owner(None)
    if owner.backend not in backends:
        owner = replace(owner, backend=backends[0])
    if not has_key:
        owner = replace(owner, isolation="host")
    create(directory, owner)


def _run_first_job(directory: Path) -> None:
    display.say(f"Running daily-focus in {directory}, with the real model.")
    with Context(directory, os.environ, options.clock()) as ctx:
        report = tick.try_job(ctx, "daily-focus")
        reporting.print_report(ctx, report)
        if report.runs[0].outcome in ("failed", "blocked"):
            sys.exit(1)
        if waiting := ctx.forge.waiting():
            pull = waiting[-1]
            print_pull_request(pull)
            display.say(f"\nTo keep it: cd {shlex.quote(str(directory))} && ./quietdesk accept {pull.number}")
        if not ctx.github:
            display.say("To put the desk on GitHub, run `./quietdesk setup` there. See docs/getting-started.md.")


@click.command()
def demo() -> None:
    """Play a desk's morning against a scripted model, at no cost."""
    display.say("SCRIPTED DEMO. Claude Code, git and the runner are real; the model's words are a script.\n")
    desk, pull = demonstration.play(os.environ, display.say)
    display.say("")
    print_pull_request(pull)
    display.say(f"\nThat result was scripted. The desk is in {desk}; there, `./quietdesk accept 1` merges it.")


def _is_signed_in(name: str) -> bool:
    """Return whether a backend's CLI is on this machine and says that it is signed in."""
    backend = BACKENDS[name]
    program = shutil.which(backend.PACKAGE.program)
    if not backend.SIGNED_IN or not program:
        return False
    try:
        process = subprocess.run([program, *backend.SIGNED_IN], input=b"", capture_output=True, timeout=30, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return process.returncode == 0
