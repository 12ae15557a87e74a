"""Commands for Hermes Agent."""

import os

import click

from quietdesk.admin.hermes import install as installing
from quietdesk.admin.hermes import plugin
from quietdesk.cli import display


@click.group()
def hermes() -> None:
    """Hold Hermes Agent to a BOUNDARIES.md."""


@hermes.command()
def install() -> None:
    """Write the plugin into $HERMES_HOME (or ~/.hermes), and enable it. Safe to repeat."""
    home = plugin.hermes_home(os.environ)
    display.say(f"The plugin is in {installing.install(home)}, and enabled. Restart Hermes to load it.")
    if rules := plugin.rules_file(os.environ):
        display.say(f"Started from here, Hermes will be held to {rules}.")
    else:
        display.say(f"Nothing is blocked until there is a {home / plugin.RULES}. It may be a link to your desk's.")
