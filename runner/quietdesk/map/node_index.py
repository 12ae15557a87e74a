"""Who and what is on the map so far, and which of them a name or a link means."""

import posixpath
import re
from collections.abc import Sequence
from contextlib import suppress
from difflib import get_close_matches
from urllib.parse import unquote

from quietdesk.base.errors import DeskError
from quietdesk.base.text import one_line
from quietdesk.desk import sensors
from quietdesk.desk.entities import Entity
from quietdesk.desk.fields import decode
from quietdesk.desk.load import Desk
from quietdesk.map import names, statements
from quietdesk.map.graph import OWNER, Node
from quietdesk.map.names import Name
from quietdesk.map.shared_sources import source
from quietdesk.map.statements import MapStatement
from quietdesk.model.sensors import Sensor
from quietdesk.model.task import ASSISTANT

MOST_NODES = 5_000
_SELF = ("i", "me", "myself", "you")


class NodeIndex:
    def __init__(self, desk: Desk, notes: Sequence[Entity]) -> None:
        self._desk = desk
        self.nodes = {OWNER: Node(OWNER, "the owner", "owner")}
        self._actors, self._things = {OWNER: self.nodes[OWNER]}, dict[str, Node]()
        self._tasks: dict[str, Node] = {}
        self._by_link: dict[str, Node] = {}
        self._folders = {path[: found.start()] for path in desk.files.modes for found in re.finditer("/", path)}
        for role in desk.roles.values():
            node = Node(f"role:{role.name}", role.name, "role", link=role.folder, off=role.is_off)
            self.nodes[node.id] = self._actors[names.key(role.name)] = node
            for inner in ("", "/ROLE.md", "/role/ROLE.md", "/SOUL.md"):
                self._by_link[role.folder + inner] = node
        if called := re.search(r"(?m)^Call me ([^.\n]{1,80})", desk.roles[ASSISTANT].doc("plan")[1]):
            self.alias(self.nodes[OWNER], called[1])
        self._notes = {note.path for note in notes}
        for note in notes:
            kind = statements.kind_of(note.path.partition("/memory/")[2].split("/")[0]) or "thing"
            name = one_line(note.name, names.LONGEST)
            # Two roles can each keep a note on the same customer.
            twin = (self._actors if kind == "person" else self._things).get(names.key(name))
            node = twin or self._add(Node(note.path, name, kind, note.path, link=note.path))
            self._by_link[note.path] = node
            for alias in note.aliases:
                self.alias(node, alias)

    def alias(self, node: Node, alias: str) -> None:
        node.aliases.append(one_line(alias, names.LONGEST))
        (self._actors if node.is_actor else self._things).setdefault(names.key(alias), node)

    def author(self, file: str) -> Node:
        """Whom or what a file speaks for."""
        if file in self._notes:
            return self._by_link[file]
        if file.lower() == "assistant/plan.md":
            return self.nodes[OWNER]
        return self._by_link[ASSISTANT if file.startswith(ASSISTANT) else "/".join(file.split("/")[:2])]

    def find(self, name: Name, said: MapStatement, *, actor: bool) -> Node | None:
        """Actors and things can share a name, so `actor` says which to prefer."""
        if linked := self._by_link.get(self.path(name, said.file) or name.target):
            return linked
        if name.key in _SELF:
            return self.nodes[OWNER] if said.file in self._notes else self.author(said.file)
        first, second = (self._actors, self._things) if actor else (self._things, self._actors)
        return first.get(name.key) or second.get(name.key) or self._tasks.get(name.key)

    def actor(self, name: Name, said: MapStatement) -> Node:
        found = self.find(name, said, actor=True)
        if found and not found.is_actor:
            raise DeskError(f'"{found.name}" is a {found.kind}, where a coworker or a person is needed.')
        if not found:
            self.refuse_slip(name)
        return found or self._new(name, "person", said)

    def refuse_slip(self, name: Name) -> None:
        """A coworker's name that is mistyped, or no longer in use, must not become an outside person's."""
        near = get_close_matches(name.key, self._desk.roles, 1, 0.85)
        if not name.linked and (near or re.match("[a-z]", name.text.removeprefix("the "))):
            fix = f"Did you mean {near[0]}?" if near else "Give a person's name a capital letter, or link to a note."
            raise DeskError(f'There is no coworker named "{name.text}".', fix)

    def thing(self, name: Name, said: MapStatement, kind: str = "thing") -> Node:
        path = self.path(name, said.file)
        if path.lower().endswith("/sensors.json") and path in self._desk.files.modes:
            return self._watched(name, path, said)
        found = self.find(name, said, actor=False)
        if found and found.kind not in ("role", "owner"):
            found.kind = kind if found.kind == "thing" else found.kind
            found.link = found.link or path or name.target
            return found
        return self._new(name, "document" if path and kind == "thing" else kind, said)

    def path(self, name: Name, file: str) -> str:
        """The desk's path that a link leads to, as GitHub reads it. Empty for an address."""
        target = unquote(re.split("[#?]", name.target)[0])
        if not target or re.match(r"[a-z][a-z0-9+.-]*:|//", target, re.I):
            return ""
        return posixpath.normpath(posixpath.join(posixpath.dirname(file), target)).lstrip("/") or "."

    def exists(self, path: str) -> bool:
        # A link that climbs out of the repository leads to its issues or its wiki.
        return path in self._desk.files.modes or path in self._folders or path == "." or path.startswith("../")

    def _watched(self, name: Name, path: str, said: MapStatement) -> Node:
        """A link to SENSORS.json stands for what its sensors show, or the one that is named after a #."""
        known: Sequence[Sensor] = ()
        with suppress(DeskError):
            known = sensors.parse(path, decode(path, self._desk.files.read([path]).get(path, b"")))[0]
        wanted = name.target.partition("#")[2]
        if not (sources := tuple(sorted({source(each) for each in known if wanted in ("", each.name)}))):
            raise DeskError(f"{path} has no sensor" + (f' named "{one_line(wanted, 80)}".' if wanted else "."))
        text = one_line(name.text, names.LONGEST)
        node = Node(f"source:{'+'.join(sources)}", text, "source", said.file, said.line, path, sources=sources)
        return self.nodes.get(node.id) or self._add(node)

    def _new(self, name: Name, kind: str, said: MapStatement) -> Node:
        if not (name.is_name or (name.text and kind in ("goal", "task"))):
            fix = f"A name has up to 8 words and {names.LONGEST} characters. Put a remark after a dash."
            raise DeskError(f'"{one_line(name.text, 40)}" is not a name.', fix)
        link = self.path(name, said.file) or name.target
        prefix = "person" if kind == "person" else "thing"
        node = self._add(Node(f"{prefix}:{name.key}", name.text, kind, said.file, said.line, link))
        if link and "#" not in name.target:
            self._by_link.setdefault(link, node)
        return node

    def _add(self, node: Node) -> Node:
        if len(self.nodes) >= MOST_NODES + len(self._desk.roles) + 1:
            raise DeskError(f"The map holds up to {MOST_NODES:,} people and things, so this is left out.")
        if node.kind == "task":
            self._things[node.id.removeprefix("thing:")] = node
        table = self._actors if node.is_actor else self._tasks if node.kind == "task" else self._things
        table.setdefault(names.key(node.name), node)
        return self.nodes.setdefault(node.id, node)
