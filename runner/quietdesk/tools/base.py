"""What the runner needs from a client for an outside system."""

from collections.abc import Callable
from typing import Protocol, Self

from quietdesk.model.tools import Arguments, Tool

TIMEOUT = 60.0
"""Seconds for one call, start to finish."""
MAX_REPLY = 100_000
"""Characters in one reply. A longer one is an error that says how to ask for less."""


class ToolError(Exception):
    """The call did not take effect. The message is for the agent and the owner: cause, then fix."""


class OutcomeUnknown(ToolError):
    """The call was sent and no answer came, so a write may or may not have happened."""


class ToolReply(str):
    """A reply's text, with the other forms of it that sensors and the check on an action's target need."""

    former: str
    """The reply as release 0.1.0 gave it. Digests that a desk stored then are compared with this."""
    records: str
    """JSON that an MCP server sent beside its text, if the text does not hold it already. `former` is that text."""

    def __new__(cls, text: str, former: str, records: str = "") -> Self:
        reply = super().__new__(cls, text)
        reply.former, reply.records = former, records
        return reply

    @classmethod
    def of(cls, reply: str) -> "ToolReply":
        """Return any tool's reply as a ToolReply. Most have only one form."""
        return reply if isinstance(reply, cls) else cls(reply, reply)

    def redacted(self, redact: Callable[[str], str]) -> "ToolReply":
        return ToolReply(redact(str(self)), redact(self.former), redact(self.records))


class Toolbox(Protocol):
    """One outside system. It connects on first use, may be called from several threads, and never repeats a call."""

    def tools(self) -> list[Tool]:
        """Raises ToolError if the system cannot say."""

    def call(self, name: str, arguments: Arguments) -> str:
        """Perform `name`, whose arguments fit its schema. Whether it is allowed is the caller's business."""

    def target(self, name: str, arguments: Arguments) -> tuple[str, Arguments] | None:
        """The read that shows what this write would act on, if the toolbox knows of one.

        That read's reply must stay the same for as long as the target does.
        """

    def describe(self, name: str, arguments: Arguments) -> str:
        """What this write would act on, in a line for the owner; empty if the toolbox cannot say.

        Raises ToolError for a write that is sure to be refused, so that it is never queued.
        """

    def close(self) -> None: ...
