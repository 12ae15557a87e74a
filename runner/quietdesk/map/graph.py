"""The map's nodes and edges, and the walks over them."""

from collections import defaultdict, deque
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
        if self.field:
            return f'"{self.phrase}" in the field {self.field}'
        return f'"{self.phrase}"'


@dataclass(eq=False)
class Node:
    """An actor (the owner, a role or an outside person) or a thing."""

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
    """For a link to sensors: the sources whose every item it stands for."""
    jobs: list[str] = field(default_factory=list)
    """The jobs that a goal or a task links to."""
    default_owner: str = ""
    """For a goal or a task: the id of the actor whose file it is in, who owns it unless a line says otherwise."""
    off: bool = False
    done: bool = False

    @property
    def is_actor(self) -> bool:
        return self.kind in ACTORS

    @property
    def is_in_desk(self) -> bool:
        """Whether it is the owner or a role."""
        return self.kind in ("owner", "role")

    @property
    def label(self) -> str:
        """Its name, with a mark if it is switched off."""
        return f"{self.name} (off)" if self.off else self.name

    @property
    def names(self) -> list[str]:
        return [self.name, *self.aliases]


@dataclass(frozen=True, eq=False)
class Edge:
    """A relation, with the line that states it."""

    start: Node
    relation: Relation
    end: Node
    file: str
    line: int
    wait: timedelta | None = None
    """For an escalation: how long a question stays unanswered before it takes this step."""

    @property
    def verb(self) -> str:
        return "is part of" if self.relation == "part of" else self.relation


@dataclass(frozen=True)
class Graph:
    nodes: Mapping[str, Node]
    edges: Sequence[Edge]

    def role(self, name: str) -> Node | None:
        return self.nodes.get(f"role:{name}")

    def touching(self, node: Node) -> list[Edge]:
        """Return the edges that start or end at a node."""
        return self._edges_by_node.get(node, [])

    def edges_from(self, node: Node, relation: Relation) -> list[Edge]:
        return [edge for edge in self.touching(node) if edge.start is node and edge.relation == relation]

    def edges_to(self, node: Node, relation: Relation) -> list[Edge]:
        return [edge for edge in self.touching(node) if edge.end is node and edge.relation == relation]

    def successors(self, node: Node, relation: Relation) -> list[Node]:
        return [edge.end for edge in self.edges_from(node, relation)]

    def predecessors(self, node: Node, relation: Relation) -> list[Node]:
        return [edge.start for edge in self.edges_to(node, relation)]

    def neighbourhood(self, node: Node) -> list[Node]:
        """Return both ends of each of a node's edges."""
        return [end for edge in self.touching(node) for end in (edge.start, edge.end)]

    def reach(self, node: Node, relation: Relation, *, backwards: bool = False) -> Iterator[Edge]:
        """Follow a relation from a node. Yield the edge by which each other node is first reached, nearest first."""
        edges_at = self.edges_to if backwards else self.edges_from
        queue = deque([node])
        seen = {node}
        while queue:
            for edge in edges_at(queue.popleft(), relation):
                reached = edge.start if backwards else edge.end
                if reached not in seen:
                    queue.append(reached)
                    seen.add(reached)
                    yield edge

    def wholes(self, node: Node) -> list[Node]:
        """Return all that a node is part of, the nearest first."""
        return [edge.end for edge in self.reach(node, "part of")]

    def ownership(self, node: Node) -> list[Edge]:
        """Return the edges that give a node an owner or, failing those, give one to the nearest of its wholes."""
        for owned in (node, *self.wholes(node)):
            if edges := self.edges_to(owned, "owns"):
                return edges
        return []

    def owners(self, node: Node) -> list[Node]:
        if edges := self.ownership(node):
            return [edge.start for edge in edges]
        if node.default_owner in self.nodes:
            return [self.nodes[node.default_owner]]
        return []

    def owns_anything(self, role: str) -> bool:
        node = self.role(role)
        return node is not None and bool(self.edges_from(node, "owns"))

    def escalation_path(self, role: Node) -> list[Edge]:
        """Return the steps of a role's unanswered question: its own, then those of the role at which they end."""
        steps: list[Edge] = []
        visited = {role}
        current = role
        while current.kind == "role" and (own_steps := self.edges_from(current, "escalates to")):
            for edge in own_steps:
                if edge.wait is None or edge.end in visited or len(steps) == MOST_STEPS:
                    return steps
                steps.append(edge)
                visited.add(edge.end)
                current = edge.end
        return steps

    def mentioned(self, text: str) -> list[Node]:
        """Return the nodes that a text names, by a name, an alias or a phrase that they match, in the text's order."""
        text_words = words.split(text)
        nodes = []
        for position, word in enumerate(text_words):
            for phrase, node in self._phrases.get(word, ()):
                if text_words[position : position + len(phrase)] == phrase:
                    nodes.append(node)
        return list(dict.fromkeys(nodes))

    def named(self, name: str) -> list[Node]:
        """Return the nodes that have a name or an alias with the same main words."""
        wanted = _main_words(name)
        if not wanted:
            return []
        return [node for node in self.nodes.values() if wanted in map(_main_words, node.names)]

    def subgraph(self, nodes: Iterable[Node], edges: Iterable[Edge]) -> "Graph":
        """Return a graph of these nodes, with those of the edges that run between them."""
        kept = {node.id: node for node in nodes}
        return Graph(kept, [edge for edge in edges if edge.start.id in kept and edge.end.id in kept])

    @cached_property
    def _edges_by_node(self) -> dict[Node, list[Edge]]:
        edges = defaultdict(list)
        for edge in self.edges:
            for node in {edge.start, edge.end}:
                edges[node].append(edge)
        return edges

    @cached_property
    def _phrases(self) -> dict[str, list[tuple[list[str], Node]]]:
        """The phrases that name each node, by first word, so that a text is read as fast however large the map is."""
        phrases = defaultdict(list)
        for node in self.nodes.values():
            if node.id == OWNER:
                continue
            matched = [match.phrase for match in node.matches if not match.field]
            for phrase in map(words.split, [*node.names, *matched]):
                if phrase:
                    phrases[phrase[0]].append((phrase, node))
        return phrases


def _main_words(name: str) -> list[str]:
    return words.content_words(name) or words.split(name)
