"""Commands on Quietdesk itself."""

import click
from click.shell_completion import get_completion_class

from quietdesk.cli import display, reporting


@click.command()
def upgrade() -> None:
    """Propose this version of Quietdesk for the desk's runner and workflow, as a pull request."""
    from quietdesk.admin.upgrade import propose

    with display.progress("Comparing the desk with this version"):
        pull = propose(reporting.office())
    same = (
        "The desk already has this version. Its own ./quietdesk always does, "
        "so run a newer copy: `path/to/newer/quietdesk -C path/to/desk upgrade`."
    )
    display.say(
        f"{pull.body}\n\nRead it at `{pull.url}`, and take it with `quietdesk accept {pull.number}`." if pull else same
    )


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that completes commands and job names: eval "$(quietdesk completion bash)"."""
    if script := get_completion_class(shell):
        click.echo(script(context.find_root().command, {}, "quietdesk", "_QUIETDESK_COMPLETE").source())
