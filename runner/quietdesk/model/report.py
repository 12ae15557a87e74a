"""What a command did, for the terminal, the JSON and the job summary."""

from dataclasses import dataclass, field
from datetime import datetime

from quietdesk.model.run import Run


@dataclass
class Report:
    runs: list[Run] = field(default_factory=list)
    delivered: list[str] = field(default_factory=list)
    """A line for each thing that reached the owner."""
    warnings: list[str] = field(default_factory=list)
    why: dict[str, str] = field(default_factory=dict)
    """By role: why it did or did not wake."""
    unheard: bool = False
    """Something is wrong and the owner could not be told, so the command must fail."""
    claimed_jobs: set[str] = field(default_factory=set)
    """The keys of the tasks that were claimed. News wakes none of them again, so a backlog drains a batch a tick."""
    channels_read: dict[str, datetime] = field(default_factory=dict)
    """By channel that drops old messages: when it was read."""
    channels_replied_on: set[str] = field(default_factory=set)
