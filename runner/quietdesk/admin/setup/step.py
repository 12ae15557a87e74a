"""One thing that setup will do, described before it is done."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol


@dataclass(frozen=True)
class SetupStep:
    title: str
    do: Callable[[], str | None]
    """May return something to tell the owner."""
    details: tuple[str, ...] = ()
    optional: bool = False
    """Whether the rest goes on if the owner declines it."""
    presumed: bool = True
    """The answer that Enter gives."""
    talks: bool = False
    """Whether it prints as it goes."""


@dataclass
class SetupPlan:
    done: list[str] = field(default_factory=list)
    """What was found to be in place."""
    steps: list[SetupStep] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What is left to the owner."""


class OwnerDialog(Protocol):
    def secret(self, question: str) -> str:
        """Empty if they skip it, or cannot be asked."""

    def pair(self, token: str) -> None:
        """Put their Telegram id into the working tree's settings."""
