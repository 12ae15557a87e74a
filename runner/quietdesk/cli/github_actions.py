"""A workflow's log, annotations, summary and outputs. GitHub's runner obeys commands that it finds in the log."""

import os
import secrets
from collections.abc import Sequence
from pathlib import Path

import click

from quietdesk.base.text import clip, printable

_MAX_SUMMARY = 200_000


def running() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def with_commands_off(text: str) -> str:
    """Under Actions, switch workflow commands off around `text`. One form of them works in the middle of a line."""
    if not running():
        return text
    token = secrets.token_hex(16)
    return f"::stop-commands::{token}\n{text}\n::{token}::"


def annotate(severity: str, message: str, file: str = "", line: int = 1) -> None:
    if not running():
        return
    location = ""
    if file:
        escaped_file = _escaped(file).replace(":", "%3A").replace(",", "%2C")
        location = f" file={escaped_file},line={line}"
    click.echo(f"::{severity}{location}::{_escaped(message)}", err=True)


def summarise(paragraphs: Sequence[str]) -> None:
    """Add Markdown to the summary on the run's page."""
    _append("GITHUB_STEP_SUMMARY", clip("\n\n".join(paragraphs), _MAX_SUMMARY) + "\n\n")


def output(name: str, value: str) -> None:
    """Set an output of the step. The value must be one line of the runner's own, never an agent's text."""
    _append("GITHUB_OUTPUT", f"{name}={value}\n")


def _append(variable: str, text: str) -> None:
    if path := os.environ.get(variable):
        with Path(path).open("a", encoding="utf-8") as file:
            file.write(printable(text))


def _escaped(text: str) -> str:
    return printable(text).replace("%", "%25").replace("\n", "%0A")
