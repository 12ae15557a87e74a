"""Setup's plan and its steps, each described before it is done."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol


@dataclass(frozen=True)
class SetupStep:
    title: str
    perform: Callable[[], str | None]
    """Does the step, and may return something to tell the owner."""
    details: tuple[str, ...] = ()
    optional: bool = False
    """Whether the rest goes on if the owner declines it."""
    default_answer: bool = True
    """The answer that Enter gives when the owner is asked whether to go ahead."""
    prints_progress: bool = False


@dataclass
class SetupPlan:
    done: list[str] = field(default_factory=list)
    """What was found to be in place."""
    steps: list[SetupStep] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What is left to the owner."""


class OwnerDialog(Protocol):
    def ask_secret(self, question: str) -> str:
        """Return the owner's answer; empty if they skip it, or cannot be asked."""

    def pair(self, token: str) -> None:
        """Put the owner's Telegram id into the working tree's settings."""
