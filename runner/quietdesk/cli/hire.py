"""`quietdesk hire`, and its interview."""

import sys
from collections.abc import Callable
from typing import TypeVar

import click

from quietdesk.admin.scaffold import coworker_files, hiring
from quietdesk.base.errors import DeskError
from quietdesk.base.text import printable
from quietdesk.cli import reporting

T = TypeVar("T")


@click.command()
@click.argument("name", required=False)
@click.option("--like", metavar="TEMPLATE", help="Start from this template.")
def hire(name: str | None, like: str | None) -> None:
    """Take on a coworker, in dry-run. With no NAME, list the templates.

    NAME is a template, a coworker who is switched off, or a new name. A new name needs --like, or a terminal for a
    short interview. The files go into coworkers/NAME/, and nothing is committed.
    """
    if name is None and like is not None:
        raise click.UsageError(f"Give the coworker a name: quietdesk hire NAME --like {like}")
    if name is None:
        click.echo("".join(f"  {each:<9} {what}\n" for each, what in coworker_files.TEMPLATES.items()))
        click.echo("Hire one with `quietdesk hire triage`, or under another name with `--like triage`.")
        click.echo("Any other name starts a short interview.")
        return
    place = hiring.vacancy(reporting.office().checkout.root, name, like)
    if sys.stdin and sys.stdin.isatty() and sys.stderr.isatty():
        files = _tailor(place) if place.files else _interview(name)
    elif not (files := place.files):
        fix = (
            f"Run this on a terminal for an interview, or add --like and one of: {', '.join(coworker_files.TEMPLATES)}."
        )
        raise DeskError(f'"{name}" is not a template.', fix)
    hiring.fill(place, files)
    click.echo(f'{name} is hired, in dry-run: its actions are shown as "would do", and never performed.\n')
    click.echo("\n".join(f"{number}. {step}" for number, step in enumerate(_next_steps(place, files), 1)))


def _interview(name: str) -> coworker_files.Files:
    click.echo("A few questions. You can change any answer later.\n", err=True)
    job = _ask(f"What is {name}'s job, in a sentence or two?", str, required=True)
    watch = "What should it watch: issues, pulls, commits, web addresses, files such as notes/*.md? (Enter for nothing)"
    sources = _ask(watch, coworker_files.read_sources) or []
    repository = _ask_repository() if any("github" in each for each in sources) else None
    hours = _ask("When does it work, such as Mon-Fri 09:00-17:00? (Enter for always)", coworker_files.read_hours)
    files = coworker_files.described(name, job or "", sources, hours or "")
    return coworker_files.pointed_at(files, repository) if repository else files


def _tailor(place: hiring.NewCoworker) -> coworker_files.Files:
    """Ask only what a template cannot know, and the owner has not already written."""
    tools = place.files.get("TOOLS.md", "")
    if coworker_files.NO_REPOSITORY in tools and place.is_as_shipped("TOOLS.md"):
        repository = _ask(
            "Which repository does it work on, as owner/name?", coworker_files.read_repository, required=True
        )
        setup = _ask("Which command installs what the tests need? (Enter for none)", coworker_files.read_command)
        test = _ask("Which command runs the tests?", coworker_files.read_command, required=True)
        return coworker_files.coding(
            place.files, coworker_files.CodeSettings(repository or "", setup or "", test or "")
        )
    asks = coworker_files.OWN_REPOSITORY in tools and place.is_as_shipped("TOOLS.md", "SENSORS.json")
    repository = _ask_repository() if asks else None
    return coworker_files.pointed_at(place.files, repository) if repository else place.files


def _ask_repository() -> str | None:
    return _ask("Which repository, as owner/name? (Enter for this desk's own)", coworker_files.read_repository)


def _ask(question: str, read: Callable[[str], T], *, required: bool = False) -> T | None:
    """Asks again until `read` accepts the answer. None for one that was skipped."""
    while True:
        answer = printable(click.prompt(question, "", show_default=False, prompt_suffix=" ", err=True)).strip()
        try:
            if answer or not required:
                return read(answer) if answer else None
        except DeskError as error:
            click.echo(error.message, err=True)


def _next_steps(place: hiring.NewCoworker, files: coworker_files.Files) -> list[str]:
    tools, name, folder = files.get("TOOLS.md", ""), place.name, place.folder
    steps = [f"Read the files in {folder}/, and change what does not fit."]
    if coworker_files.NO_REPOSITORY in tools:
        steps.append(f"Name its repository, and its setup and test commands, in {folder}/TOOLS.md.")
    if "mcp." in tools:
        steps.append("See that its server is in assistant/mcp.json. docs/tools.md has the lines for Linear.")
    if "mcp." in tools or "Token:" in tools:
        steps.append("Run `./quietdesk secrets`, and set the secrets that it names.")
    steps.append("Run `./quietdesk check`, then commit, and push if the desk is on GitHub.")
    trial = f"run {name}" if "SENSORS.json" in files else f'note "a first task" --to {name}'
    steps.append(f"Try it: `./quietdesk {trial}`.")
    return [*steps, f"When you agree with what it would do, set `Mode: live` in {folder}/AUTHORITY.md."]
