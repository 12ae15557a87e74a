"""The `quietdesk` command, and the one place where errors become messages.

Imports wait inside the functions: a hook call pays for each one, and must exit 2 even when one fails.
"""

import atexit
import gc
import os
import sys

# Each command's module is imported only when it is used.
_COMMANDS = {
    "start": "start:start",
    "demo": "start:demo",
    "init": "init:init",
    "setup": "setup:setup",
    "doctor": "doctor:doctor",
    "hire": "hire:hire",
    "import": "importing:import_from",
    "check": "desk:check",
    "map": "map:draw",
    "next": "desk:next_times",
    "run": "runs:run",
    "tick": "runs:tick",
    "serve": "serve:serve",
    "note": "runs:note",
    "answer": "runs:answer",
    "prompt": "memory:prompt",
    "memory": "memory:memory",
    "search": "memory:search",
    "forget": "memory:forget",
    "status": "status:status",
    "log": "status:log",
    "why": "status:why",
    "costs": "status:costs",
    "reviews": "reviews:reviews",
    "show": "reviews:show",
    "accept": "reviews:accept",
    "reject": "reviews:reject",
    "tools": "tools:tools",
    "secrets": "tools:secrets",
    "connect": "tools:connect",
    "pair": "pair:pair",
    "upgrade": "upgrade:upgrade",
    "completion": "upgrade:completion",
    "adopt": "status:adopt",
    "gate": "gate:gate",
    "hermes": "hermes:hermes",
    "stage": "stages:stage",
}


def main() -> None:
    _start_quickly()
    words = sys.argv[1:]
    folder, words = (words[1], words[2:]) if words[:1] == ["-C"] and words[1:] else (None, words)
    match words:
        case ["gate"]:
            answer_hook(folder, None)
        case ["gate", "--boundaries", file]:
            answer_hook(folder, file)
        case ["gate", option] if option.startswith("--boundaries="):
            answer_hook(folder, option.partition("=")[2])
        case _:
            _run()


def _start_quickly() -> None:
    """Most of an idle tick is imports, and most of those make nothing that the collector could free."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # Looking for plugins reads the metadata of every installed package.
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "__all__"
    # httpx imports its own command line, and with it rich and pygments, unless that import fails.
    sys.modules["httpx._main"] = None  # type: ignore[assignment]


def answer_hook(folder: str | None, file: str | None) -> None:
    """Exit 0 or 2. An agent CLI takes any other status as leave to go ahead."""
    try:
        import time
        from pathlib import Path

        from quietdesk.rules import gate

        desk, rules = (None if each is None else Path(each) for each in (folder, file))
        denial = gate.judge(sys.stdin.buffer.read(gate.MAX_EVENT + 1), desk, rules, time.time())
    except BaseException as error:
        denial = f"Denied, because the gate could not check the call. {str(error) or type(error).__name__}"
    if denial:
        print(denial, file=sys.stderr)
    sys.exit(2 if denial else 0)


def _run() -> None:
    import signal
    import tempfile
    import traceback
    from importlib import import_module
    from pathlib import Path

    import click

    from quietdesk.base.errors import DeskError
    from quietdesk.base.secrets import Secrets
    from quietdesk.cli import github_actions

    class _Commands(click.Group):
        def list_commands(self, ctx: click.Context) -> list[str]:
            return list(_COMMANDS)

        def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
            if cmd_name not in _COMMANDS:
                return None
            module, name = _COMMANDS[cmd_name].split(":")
            command: click.Command = getattr(import_module(f"quietdesk.cli.{module}"), name)
            return command

    def print_version(context: click.Context, _: click.Parameter, asked: bool) -> None:
        if asked and not context.resilient_parsing:
            from quietdesk.admin.upgrade.versions import running_version

            click.echo(f"quietdesk {running_version()}")
            context.exit()

    @click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
    @click.option(
        "--version", is_flag=True, is_eager=True, expose_value=False, callback=print_version, help="Show the version."
    )
    @click.option(
        "-C",
        "folder",
        default=".",
        metavar="DIR",
        type=click.Path(exists=True, file_okay=False, path_type=Path),
        help="The desk, if it is not the current folder.",
    )
    @click.pass_context
    def quietdesk(context: click.Context, folder: Path) -> None:
        """A private Git repository that works as your chief of staff."""
        context.obj = folder

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        quietdesk(prog_name="quietdesk")
    except DeskError as error:
        _fail(str(error))
    except Exception as error:
        trace = Secrets(os.environ).redact(traceback.format_exc())
        with tempfile.NamedTemporaryFile("w", prefix="quietdesk-", suffix=".log", delete=False) as log:
            log.write(trace)
        # A runner's files are gone once its job ends.
        details = f"\n{trace}" if github_actions.running() else f" The details are in {log.name}."
        _fail(f"Quietdesk met a bug: {type(error).__name__}: {error}.{details}")


def _fail(message: str) -> None:
    from quietdesk.base.secrets import Secrets
    from quietdesk.base.text import fenced
    from quietdesk.cli import display, github_actions

    message = Secrets(os.environ).redact(message)
    display.say(message, error=True)
    github_actions.annotate("error", message)
    github_actions.summarise(["## The tick stopped", fenced(message)])
    sys.exit(1)
