"""Whose a sensor's item is, by its words alone."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from quietdesk.base import words
from quietdesk.map.graph import Graph, Node
from quietdesk.model.sensors import Item

_FIELD = re.compile(r"(?m)^([\w-]{1,40}): (.*)")
_TAGS = ("label", "tag", "project", "team", "component", "customer", "milestone")


@dataclass(frozen=True)
class Ownership:
    """The things on the map that an item is about, and who owns those."""

    things: tuple[Node, ...] = ()
    owners: tuple[Node, ...] = ()

    @property
    def role(self) -> str:
        """The one role that owns the item, if there is one."""
        if len(self.owners) == 1 and self.owners[0].kind == "role":
            return self.owners[0].name
        return ""


class ItemOwners:
    """Finds the owners of items on one map."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        owned = [node for node in graph.nodes.values() if graph.ownership(node) and not node.done]
        self._owned = set(owned)
        self._field_matches = [(match, node) for node in owned for match in node.matches if match.field]
        self._source_nodes = [node for node in owned if node.sources]

    def owns_anything(self, role: str) -> bool:
        """Return whether a role owns anything."""
        return self._graph.owns_anything(role)

    def ownership_of(self, item: Item, sources: Collection[str]) -> Ownership:
        """Return whose an item from these sources is. The strongest evidence that names an owned thing decides."""
        for candidates in self._candidates(item, sources):
            if owned := [node for node in dict.fromkeys(candidates) if node in self._owned]:
                return self._ownership(owned)
        return Ownership()

    def _ownership(self, nodes: list[Node]) -> Ownership:
        """Return who owns these things. Where both a part and its whole are among them, only the part counts."""
        wholes = {whole for node in nodes for whole in self._graph.wholes(node)}
        things = [node for node in nodes if node not in wholes] or nodes
        owners = dict.fromkeys(edge.start for node in things for edge in self._graph.ownership(node))
        return Ownership(tuple(things), tuple(owners))

    def _candidates(self, item: Item, sources: Collection[str]) -> Iterator[list[Node]]:
        """Yield what an item is about by each kind of evidence, strongest first: fields, tags, title, text, source."""
        fields = _fields(item.text)
        yield [
            node
            for match, node in self._field_matches
            if words.contains_phrase(fields.get(_field_key(match.field), ""), match.phrase)
        ]
        yield [node for tag in _TAGS for node in self._mentioned(fields.get(tag, ""))]
        yield self._mentioned(item.title)
        text = re.sub(r"(?m)^(?:url|state|status): .*", "", item.text)
        yield self._mentioned(_FIELD.sub(r"\2", text))
        yield [node for node in self._source_nodes if set(node.sources) & set(sources)]

    def _mentioned(self, text: str) -> list[Node]:
        return [node for node in self._graph.mentioned(text) if not node.sources]


def _fields(text: str) -> dict[str, str]:
    fields: dict[str, str] = {}
    for name, value in _FIELD.findall(text):
        fields.setdefault(_field_key(name), value)  # A later line of the same form is part of a long text.
    return fields


def _field_key(name: str) -> str:
    """Return a field's name without case, separators or a plural's "s"."""
    return re.sub(r"[_-]|s$", "", name.lower())
