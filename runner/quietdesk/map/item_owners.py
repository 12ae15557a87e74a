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
    things: tuple[Node, ...] = ()
    owners: tuple[Node, ...] = ()

    @property
    def role(self) -> str:
        """The one role that owns the item, if there is one."""
        return self.owners[0].name if [each.kind for each in self.owners] == ["role"] else ""


class Owners:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._owned = {node: None for node in graph.nodes.values() if graph.ownership(node) and not node.done}
        self._by_field = [(match, node) for node in self._owned for match in node.matches if match.field]
        self._sources = [node for node in self._owned if node.sources]

    def has_any(self, role: str) -> bool:
        return bool((node := self._graph.role(role)) and self._graph.out(node, "owns"))

    def of(self, item: Item, sources: Collection[str]) -> Ownership:
        """The strongest evidence decides, and a part comes before its whole."""
        for candidates in self._evidence(item, sources):
            if found := [node for node in dict.fromkeys(candidates) if node in self._owned]:
                wholes = {whole for node in found for whole in self._graph.wholes(node)}
                things = tuple(node for node in found if node not in wholes) or tuple(found)
                owners = dict.fromkeys(edge.start for node in things for edge in self._graph.ownership(node))
                return Ownership(things, tuple(owners))
        return Ownership()

    def _evidence(self, item: Item, sources: Collection[str]) -> Iterator[list[Node]]:
        fields: dict[str, str] = {}
        for name, value in _FIELD.findall(item.text):
            fields.setdefault(_folded(name), value)  # A later line of the same form is part of a long text.
        yield [
            node for match, node in self._by_field if words.holds(fields.get(_folded(match.field), ""), match.phrase)
        ]
        yield [node for name in _TAGS for node in self._about(fields.get(name, ""))]
        yield self._about(item.title)
        yield self._about(_FIELD.sub(r"\2", re.sub(r"(?m)^(?:url|state|status): .*", "", item.text)))
        yield [node for node in self._sources if set(node.sources) & set(sources)]

    def _about(self, text: str) -> list[Node]:
        return [node for node in self._graph.mentioned(text) if not node.sources]


def _folded(field: str) -> str:
    return re.sub(r"[_-]|s$", "", field.lower())
