"""Printing that is safe under GitHub Actions, whose runner obeys commands that it finds in the log."""

import os
import secrets
from collections.abc import Sequence
from pathlib import Path

import click

from quietdesk.base.text import clip, printable


def running() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def say(text: str, *, error: bool = False) -> None:
    """Print text of any origin. Commands are switched off around it, since one form works mid-line."""
    text = printable(text)
    if running():
        token = secrets.token_hex(16)
        text = f"::stop-commands::{token}\n{text}\n::{token}::"
    click.echo(text, err=error)


def annotate(severity: str, message: str, file: str = "", line: int = 1) -> None:
    if running():
        where = f" file={_escaped(file).replace(':', '%3A').replace(',', '%2C')},line={line}" if file else ""
        click.echo(f"::{severity}{where}::{_escaped(message)}", err=True)


def summarise(paragraphs: Sequence[str]) -> None:
    _append("GITHUB_STEP_SUMMARY", clip("\n\n".join(paragraphs), 200_000) + "\n\n")


def output(name: str, value: str) -> None:
    """For the runner's own one-line values; never for an agent's text."""
    _append("GITHUB_OUTPUT", f"{name}={value}\n")


def _append(variable: str, text: str) -> None:
    if path := os.environ.get(variable):
        with Path(path).open("a", encoding="utf-8") as file:
            file.write(printable(text))


def _escaped(text: str) -> str:
    return printable(text).replace("%", "%25").replace("\n", "%0A")
