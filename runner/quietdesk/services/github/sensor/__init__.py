"""A repository's issues, pull requests or commits."""

from collections.abc import Iterable

from quietdesk.services.github.sensor import commits, threads
from quietdesk.services.github.sensor.listing import Listing
from quietdesk.services.sensing.sensor import SensorRequest, SourceRecord

_SUBJECTS = {"issues": threads.issues, "pulls": threads.pulls, "commits": commits.commits}


def see(look: SensorRequest) -> Iterable[SourceRecord]:
    return _SUBJECTS[look.options["github"]](look, Listing(look))
