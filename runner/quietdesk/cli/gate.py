"""`gate`, and `hermes install`, which makes Hermes Agent call it.

A plain hook call never loads this module; see `cli.main`. Any other pays for its imports, so most of them wait.
"""

import os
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
        answer_hook(str(folder) if folder else None, boundaries)


@click.group()
def hermes() -> None:
    """Hold Hermes Agent to a BOUNDARIES.md."""


@hermes.command()
def install() -> None:
    """Write the plugin into $HERMES_HOME (or ~/.hermes), and enable it. Safe to repeat."""
    from quietdesk.admin.hermes import install as installer
    from quietdesk.admin.hermes import plugin
    from quietdesk.cli import display

    home = plugin.hermes_home(os.environ)
    folder = installer.install(home)
    display.say(f"The plugin is in {folder}, and enabled. Restart Hermes to load it.")
    if rules := plugin.rules_file(os.environ):
        display.say(f"Started from here, Hermes will be held to {rules}.")
    else:
        display.say(f"Nothing is blocked until there is a {home / plugin.RULES}. It may be a link to your desk's.")
