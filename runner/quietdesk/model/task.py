"""What plan hands to work."""

import hashlib
from typing import Literal

from pydantic import AwareDatetime

from quietdesk.model.action import Mode
from quietdesk.model.chat import Address, TurnMessage
from quietdesk.model.origins import FetchedPage
from quietdesk.model.record import Record, RunId
from quietdesk.model.sensors import Item
from quietdesk.model.task_kinds import TASK_KINDS, TaskKind, TaskKindName

ASSISTANT = "assistant"
NEWS = "news"
"""The name of the job that a role's sensors wake, unless another job names them."""
ROUTED = "routed-news"
"""The name of the assistant's job for the news that other roles share, and that no coworker takes."""
MAX_NOTE = 20_000
"""The most characters of a note, or of an answer that comes from outside chat."""
MAX_DEPTH = 3
"""How long a chain of hand-offs and self-wakes can grow."""


def job_key(role: str, name: str) -> str:
    return name if role == ASSISTANT else f"{role}/{name}"


class SharedCopy(Record):
    """Another role's copy of an item, and the record in which it is marked as seen."""

    path: str
    role: str
    id: str
    digest: str


class Task(Record):
    """One reason to wake a role."""

    kind: TaskKindName
    role: str
    name: str
    due: AwareDatetime
    text: str = ""
    sender: str = ""
    depth: int = 0
    ceiling: Mode = "live"
    """Across a hand-off, the stricter mode holds."""
    tools: tuple[str, ...] | None = None
    """Those of the job that it follows from."""
    senders_tools: tuple[str, ...] | None = None
    items: dict[str, list[Item]] = {}
    """By sensor: the batch of news that it is handed."""
    pages: list[FetchedPage] = []
    """For an outcome: the pages that the role's actions fetched."""
    backlog: int = 0
    """How many more items wait."""
    covers: list[SharedCopy] = []
    """Dealing with its items deals with these too."""
    failures: int = 0
    not_before: AwareDatetime | None = None
    address: Address | None = None
    """Where the owner asked for it, and so expects the answer."""
    said: list[TurnMessage] = []
    """The messages that a chat turn answers."""
    thread: int = 0
    """How often its conversation had been started afresh."""
    revises: str = ""
    """The branch of the Decision pull request that the owner commented on."""
    excused: bool = False
    """Whether the owner was told why it waits."""

    @property
    def traits(self) -> TaskKind:
        """How tasks of its kind are treated."""
        return TASK_KINDS[self.kind]

    @property
    def is_import(self) -> bool:
        """Whether it stands for `quietdesk import`, whose Decisions no agent wrote."""
        return self.kind == "request" and self.name.startswith("import-")

    @property
    def is_message(self) -> bool:
        return self.traits.origin != "job"

    @property
    def is_owners(self) -> bool:
        """Whether the owner wrote it."""
        return self.traits.origin == "owner"

    @property
    def is_routed(self) -> bool:
        """Its items are by source, and come from other roles' sensors."""
        return (self.kind, self.role, self.name) == ("news", ASSISTANT, ROUTED)

    def continues(self, other: "Task") -> bool:
        """Whether both are turns of one conversation with one role."""
        return (
            self.traits.is_conversation
            and other.traits.is_conversation
            and (self.address, self.role) == (other.address, other.role)
        )

    @property
    def key(self) -> str:
        """Names what recurs: previous results and failures are kept under it. For a job, it is the job's key."""
        return f"{self.role}/{self.kind}" if self.is_message else job_key(self.role, self.name)

    @property
    def label(self) -> str:
        return job_key(self.role, self.name)


class Ticket(Record):
    """The right to perform one claimed run, once. The ledger holds the task, and the token's digest."""

    run: RunId
    token: str
    shard: int = 0
    """Which of the workflow's work jobs performs it."""

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.token.encode()).hexdigest()


class Tickets(Record):
    format: Literal[1] = 1
    tickets: list[Ticket]
