"""Drawing the map of the work."""

from dataclasses import asdict

import click

from quietdesk.base.text import count, fenced
from quietdesk.cli import display, options, reporting
from quietdesk.map import build_map


@click.command("map")
@click.argument("name", nargs=-1)
@click.option("--working", is_flag=True, help="Leave out the coworkers that are switched off.")
@options.as_json
def draw(name: tuple[str, ...], working: bool, as_json: bool) -> None:
    """Draw who owns what, as Mermaid that GitHub shows. With a NAME, draw only what is around it."""
    ctx = reporting.office()
    desk = ctx.on_disk()
    in_effect = build_map(desk)
    shown = in_effect.at_work() if working else build_map(desk, off=True)
    shown, problems = shown.near(" ".join(name)) if name else shown, in_effect.problems
    if as_json:
        display.print_json(shown.data() | {"mermaid": shown.mermaid(), "problems": list(map(asdict, problems))})
        return
    display.say(fenced(shown.mermaid(), "mermaid"))
    if problems:
        display.say(f"`quietdesk check` has {count(len(problems), 'warning')} about the map.", error=True)
