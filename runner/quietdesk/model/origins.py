"""What a run reports about where web addresses came from, so that later runs know it too."""

from typing import Annotated

from pydantic import Field

from quietdesk.model.record import Record

FETCH = "web.fetch"
MAX_ADDRESSES = 20_000

_Digests = Annotated[list[Annotated[str, Field(pattern="^[0-9a-f]{20}$")]], Field(max_length=MAX_ADDRESSES)]


class AddressReport(Record):
    allowed: _Digests = []
    """Addresses from the owner or from outside, which the run fetched or passed on."""
    made_up: _Digests = []
    """Addresses from nowhere, which the run wrote into a result, a thought, a hand-off or any tool's arguments."""
    put_in_files: _Digests = []
    """Addresses that were not the owner's, which the run wrote into a file or a fact."""


class FetchedPage(Record):
    """A page that was fetched after the run that asked for it."""

    url: str
    text: str
