"""Marked lines and progress: in colour on a terminal, and plain anywhere else."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.table import Table
from rich.text import Text

from quietdesk.base.secrets import Secrets
from quietdesk.base.text import printable
from quietdesk.cli import github_actions

_WIDEST = 110


class Screen:
    """No secret is shown, and no text is taken for markup."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self.rich = sys.stdout.isatty()
        self._console = Console(highlight=False)
        self._console.width = min(self._console.width, _WIDEST)
        self._spinner = self._console.status("")

    def line(self, text: str = "", lead: str = "", style: str = "", lead_style: str = "") -> None:
        """`text` hangs beside `lead`."""
        text = printable(self._secrets.redact(text))
        if not self.rich:
            github_actions.say((lead + text).rstrip())
        elif "://" in text or not text:  # An address that is wrapped here can no longer be clicked or copied.
            self._console.print(Text.assemble((lead, lead_style), (text, style)), soft_wrap=True)
        else:
            grid = Table.grid()
            grid.add_column(no_wrap=True, width=len(lead))
            grid.add_column(overflow="fold")
            grid.add_row(Text(lead, lead_style), Text(text, style))
            self._console.print(grid if lead else Text(text, style))

    @contextmanager
    def busy(self, text: str) -> Iterator[None]:
        """Off a terminal, each line appears as soon as it is known, which is progress enough."""
        if not self.rich:
            yield
            return
        self._spinner = self._console.status(Text(text, "dim"))
        with self._spinner:
            yield

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For asking a question while busy."""
        self._spinner.stop()
        try:
            yield
        finally:
            self._spinner.start()
