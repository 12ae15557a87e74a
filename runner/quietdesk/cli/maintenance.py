"""`upgrade`, `adopt` and `completion`: the commands that look after an installation."""

import click
from click.shell_completion import get_completion_class

from quietdesk.cli import display, options


@click.command()
def upgrade() -> None:
    """Propose this version of Quietdesk for the desk's runner and workflow, as a pull request."""
    from quietdesk.admin.upgrade import propose

    with display.progress("Comparing the desk with this version"):
        pull = propose(options.open_context())
    if pull:
        display.say(f"{pull.body}\n\nRead it at `{pull.url}`, and take it with `quietdesk accept {pull.number}`.")
    else:
        display.say(
            "The desk already has this version. Its own ./quietdesk always does, "
            "so run a newer copy: `path/to/newer/quietdesk -C path/to/desk upgrade`."
        )


@click.command()
def adopt() -> None:
    """Keep the ledger after renaming or moving the repository."""
    former_name = options.open_context().ledger.adopt()
    display.say(f"The ledger, which named {former_name}, now belongs to this desk.")


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that completes commands and job names: eval "$(quietdesk completion bash)"."""
    if completion_class := get_completion_class(shell):
        completer = completion_class(context.find_root().command, {}, "quietdesk", "_QUIETDESK_COMPLETE")
        click.echo(completer.source())
