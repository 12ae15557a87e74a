"""Tables and progress: rich on a terminal, and plain anywhere else."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from quietdesk.base.text import printable
from quietdesk.cli import github_actions
from quietdesk.status.tables import StatusTable

_COLOURS = {"done": "green", "live": "green", "failed": "red", "blocked": "red", "broken": "red", "off": "dim"}
_COLOURS |= {"missed": "yellow", "over-budget": "yellow", "quiet": "dim"}


def show(sheets: Sequence[StatusTable]) -> None:
    sheets = [each for each in sheets if each.rows]
    if not sys.stdout.isatty():
        github_actions.say("\n\n".join(map(_plain, sheets)))
        return
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    for sheet in sheets:
        Console().print(Text(sheet.title, "bold cyan"))
        table = Table(box=box.SIMPLE_HEAD, show_header=bool(sheet.columns), show_edge=False)
        for name in sheet.columns or [""] * len(sheet.rows[0]):
            table.add_column(name, overflow="fold")
        for row in sheet.rows:
            table.add_row(*(Text(printable(cell), _COLOURS.get(cell.rpartition(", ")[2], "")) for cell in row))
        Console().print(table, "")


@contextmanager
def progress(text: str) -> Iterator[None]:
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        bar.add_task(printable(text), total=None)
        yield


def _plain(sheet: StatusTable) -> str:
    rows = [row for row in (sheet.columns, *sheet.rows) if row]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\n  ".join([sheet.title, *lines])
