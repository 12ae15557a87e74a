"""The gate's options and help. A plain hook call never loads this module; see `cli.main`."""

from pathlib import Path

import click
from click.core import ParameterSource

from quietdesk.cli import answer_hook


@click.command()
@click.option("--boundaries", metavar="FILE", help="The rules, if not the desk's assistant/BOUNDARIES.md.")
@click.option("--list", "listing", is_flag=True, help="Print what is enforced, instead of judging a call.")
@click.pass_context
def gate(context: click.Context, boundaries: str | None, listing: bool) -> None:
    """Judge one tool call by BOUNDARIES.md, as a pre-tool hook.

    Reads Claude Code's hook JSON on standard input. Exits 0 in silence to allow, or 2 with the reason to deny.
    Any fault denies.
    """
    is_named = context.find_root().get_parameter_source("folder") != ParameterSource.DEFAULT
    folder = context.obj if is_named else None
    if listing:
        from quietdesk.cli import display
        from quietdesk.rules.gate import report

        display.say(report(folder, Path(boundaries) if boundaries else None))
    else:
        answer_hook(folder and str(folder), boundaries)
