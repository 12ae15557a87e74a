"""What doctor says of one thing."""

from dataclasses import dataclass
from typing import Literal

from quietdesk.base.errors import DeskError

Status = Literal["ok", "note", "warning", "error"]


@dataclass(frozen=True)
class Finding:
    check: str
    status: Status
    """An error stops runs or loses their results. A note is something that was not or could not be tried."""
    message: str
    fix: str = ""


def failed(check: str, error: DeskError, fix: str = "Try again later.", status: Status = "error") -> Finding:
    """Return the finding for a check that raised `error`. `fix` is used if the error has none of its own."""
    cause = error.message.removesuffix(error.fix).strip()
    if error.file:
        cause = f"{error.file}:{error.line}: {cause}"
    return Finding(check, status, cause, error.fix or fix)
