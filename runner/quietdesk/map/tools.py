"""The tools with which an agent looks things up in the map."""

import threading
from dataclasses import dataclass

from quietdesk.desk.load import Desk
from quietdesk.map import build_map
from quietdesk.model.runner_tool import LooseText, RunnerTool


@dataclass(frozen=True)
class MapAccess:
    """What the map's tools work on. A role sees only its own part of the map."""

    desk: Desk
    role: str
    mirror_lock: threading.Lock
    """Held while the desk is read, since a mirror serves one thread at a time."""


class Whose(RunnerTool[MapAccess]):
    NAME = "whose"
    DESCRIPTION = "Say who owns a system, document, customer or goal, by the desk's map."
    TRACED = "arguments"

    name: LooseText

    def perform(self, access: MapAccess) -> str:
        with access.mirror_lock:
            return build_map(access.desk).seen_by(access.role).whose(self.name)


class Depends(RunnerTool[MapAccess]):
    NAME = "depends"
    DESCRIPTION = "Say what depends on something, by the desk's map."
    TRACED = "arguments"

    name: LooseText

    def perform(self, access: MapAccess) -> str:
        with access.mirror_lock:
            return build_map(access.desk).seen_by(access.role).depends(self.name)
