"""The map's nodes and edges, and the walks over them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from typing import Literal

from quietdesk.base import words

OWNER = "owner"
"""The id of the desk's owner."""
ACTORS = ("owner", "role", "person")
MOST_STEPS = 5

Relation = Literal["owns", "depends on", "part of", "reports to", "escalates to", "links to"]


@dataclass(frozen=True)
class Match:
    """What marks an item as being about a thing: a phrase, anywhere or in one field."""

    phrase: str
    field: str = ""

    def __str__(self) -> str:
        return f'"{self.phrase}"' + (f" in the field {self.field}" if self.field else "")


@dataclass(eq=False)
class Node:
    id: str
    name: str
    kind: str
    """owner, role, person, goal, task, system, document, customer, project, source or thing."""
    file: str = ""
    line: int = 1
    link: str = ""
    """Its note, file or address."""
    aliases: list[str] = field(default_factory=list)
    matches: list[Match] = field(default_factory=list)
    sources: tuple[str, ...] = ()
    """It stands for all that these show."""
    jobs: list[str] = field(default_factory=list)
    """Those that a goal or a task links to."""
    keeper: str = ""
    """Whose file a goal is in. It is theirs unless a line says otherwise."""
    off: bool = False
    done: bool = False

    @property
    def is_actor(self) -> bool:
        return self.kind in ACTORS

    @property
    def names(self) -> list[str]:
        return [self.name, *self.aliases]


@dataclass(frozen=True, eq=False)
class Edge:
    start: Node
    relation: Relation
    end: Node
    file: str
    line: int
    wait: timedelta | None = None


@dataclass(frozen=True)
class Graph:
    nodes: Mapping[str, Node]
    edges: Sequence[Edge]

    def role(self, name: str) -> Node | None:
        return self.nodes.get(f"role:{name}")

    def out(self, node: Node, *relations: Relation) -> list[Edge]:
        return [edge for edge in self.touching(node) if edge.start is node and edge.relation in relations]

    def into(self, node: Node, *relations: Relation) -> list[Edge]:
        return [edge for edge in self.touching(node) if edge.end is node and edge.relation in relations]

    def touching(self, node: Node) -> list[Edge]:
        return self._touching.get(node, [])

    def reach(self, node: Node, *relations: Relation, backwards: bool = False) -> Iterator[Edge]:
        """The edge by which each node is first reached, the nearest first."""
        found, known = [node], {node}
        for each in found:
            for edge in (self.into if backwards else self.out)(each, *relations):
                if (other := edge.start if backwards else edge.end) not in known:
                    found.append(other)
                    known.add(other)
                    yield edge

    def wholes(self, node: Node) -> list[Node]:
        return [edge.end for edge in self.reach(node, "part of")]

    def ownership(self, node: Node) -> list[Edge]:
        """The lines that give it an owner or, failing those, give one to the nearest thing that it is part of."""
        return next(filter(None, (self.into(each, "owns") for each in (node, *self.wholes(node)))), [])

    def owners(self, node: Node) -> list[Node]:
        kept = [self.nodes[node.keeper]] if node.keeper in self.nodes else []
        return [edge.start for edge in self.ownership(node)] or kept

    def path(self, role: Node) -> list[Edge]:
        """The steps that a role's unanswered question takes: its own, then those of the role at which they end."""
        steps, passed, at = list[Edge](), {role}, role
        while at.kind == "role" and (own := self.out(at, "escalates to")):
            for edge in own:
                if edge.wait is None or edge.end in passed or len(steps) == MOST_STEPS:
                    return steps
                steps.append(edge)
                passed.add(at := edge.end)
        return steps

    def mentioned(self, text: str) -> list[Node]:
        """Those that the text names, by a name, an alias or a phrase that they match, in the order of the text."""
        said = words.split(text)
        return list(
            dict.fromkeys(
                node
                for at, word in enumerate(said)
                for phrase, node in self._phrases.get(word, ())
                if said[at : at + len(phrase)] == phrase
            )
        )

    def named(self, name: str) -> list[Node]:
        wanted = words.telling(name) or words.split(name)
        return [node for node in self.nodes.values() if any(_is(each, wanted) for each in node.names)]

    def only(self, nodes: Iterable[Node], edges: Iterable[Edge]) -> "Graph":
        kept = {node.id: node for node in nodes}
        return Graph(kept, [edge for edge in edges if edge.start.id in kept and edge.end.id in kept])

    @cached_property
    def _touching(self) -> dict[Node, list[Edge]]:
        found = defaultdict(list)
        for edge in self.edges:
            for node in {edge.start, edge.end}:
                found[node].append(edge)
        return found

    @cached_property
    def _phrases(self) -> dict[str, list[tuple[list[str], Node]]]:
        """By first word, so that reading a text costs the same however large the map is."""
        found = defaultdict(list)
        for node in (each for each in self.nodes.values() if each.id != OWNER):
            for phrase in map(words.split, [*node.names, *(each.phrase for each in node.matches if not each.field)]):
                if phrase:
                    found[phrase[0]].append((phrase, node))
        return found


def _is(name: str, wanted: list[str]) -> bool:
    return bool(wanted) and (words.telling(name) or words.split(name)) == wanted
