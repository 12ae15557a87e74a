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
    """`fix` is for an error that has none of its own."""
    cause = error.message.removesuffix(error.fix).strip()
    return Finding(check, status, f"{error.file}:{error.line}: {cause}" if error.file else cause, error.fix or fix)
