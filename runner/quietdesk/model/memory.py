"""What a run proposes to remember, renew or forget, on its way to the owner."""

import re
from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field

from quietdesk.model.record import Record

MAX_FACT = 500
MAX_MEMORY_REQUESTS = 30
Source = Literal["owner", "outside", "unverified"]
"""Where the runner found a fact's quotation. An unverified one was nowhere in what the run was given."""
_Text = Annotated[str, Field(max_length=MAX_FACT)]


class MemoryRequest(Record):
    """A run's request to remember, renew or forget one fact."""

    kind: Literal["remember", "renew", "forget"]
    text: _Text
    """The fact. To renew or forget, its name or some of its words."""
    quote: _Text = ""
    source: Source = "unverified"
    about: Annotated[str, Field(max_length=200)] = ""
    days: Annotated[int, Field(ge=1, le=3660)] = 180
    replaces: Annotated[list[_Text], Field(max_length=10)] = []


class MemoryItem(Record):
    """A change to memory, as a numbered item of a Work pull request."""

    number: int
    shown: str
    files: dict[str, str | None]
    """A fact's file is never edited, only added or deleted, so that pull requests do not conflict."""
    struck_highlights: dict[str, list[str]] = {}
    """By file: how each highlight begins that a forgetting takes out."""

    def __str__(self) -> str:
        return f"- **{self.number}.** " + self.shown.replace("\n", "\n  - ")


def without_highlights(text: str, beginnings: Sequence[str]) -> str:
    """Return a day's highlights without each that begins in one of these ways, and the receipt under it."""
    for beginning in beginnings:
        text = re.sub(rf"(?m)^{re.escape(beginning)}.*\n?(?:  - .*\n?)*", "", text)
    return text
