"""What `check` says of memory and of the prompt's size. Each is a warning, since none stops a role."""

from collections.abc import Iterator
from dataclasses import replace

from quietdesk.base.errors import Problem
from quietdesk.desk.load import Desk
from quietdesk.desk.reader import Reader
from quietdesk.memory import facts
from quietdesk.memory.role_memory import NOTES
from quietdesk.model.timeouts import PROMPT


def problems(desk: Desk) -> Iterator[Problem]:
    reader = Reader(desk.files, [NOTES])
    for path, text in reader.texts(NOTES).items():
        if len(text) > (room := PROMPT["MEMORY.md"]):
            message = f"This is longer than {room:,} characters, so a run is given the entries that bear on its task."
            yield Problem(path, 1, "warning", message)
    yield from (replace(each, severity="warning") for each in (*facts.read(desk.files)[1], *reader.problems))
    for role in desk.roles.values():
        if sum(len(text) + 200 for text in role.docs.values()) > (room := PROMPT["identity"]):
            message = f"A role's docs may come to {room:,} characters, so a prompt has only the start of this one. "
            yield Problem(
                max(role.docs, key=lambda path: len(role.docs[path])),
                1,
                "warning",
                f"{message}Move the rest to context/.",
            )
