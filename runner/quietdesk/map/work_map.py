"""The map, and what can be asked of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from quietdesk.base.errors import DeskError, Problem
from quietdesk.desk.load import Desk
from quietdesk.map import checks, descriptions, drawing, goals
from quietdesk.map.builder import LineReading
from quietdesk.map.graph import Edge, Graph, Node
from quietdesk.rules import verdict


@dataclass(frozen=True)
class WorkMap:
    desk: Desk
    graph: Graph
    readings: Sequence[LineReading]
    line_problems: Sequence[Problem]
    """The problems of single lines and files."""

    @property
    def problems(self) -> list[Problem]:
        """The problems of single lines, and then those of the map as a whole. All are warnings."""
        return list(dict.fromkeys([*self.line_problems, *checks.find(self.graph, self.desk)]))

    def around(self, role: str, text: str, room: int) -> str:
        """Return bullets on the part of the map around a task, if there is any, in at most `room` characters."""
        return descriptions.around(self.seen_by(role).graph, role, text, room)

    def whose(self, name: str) -> str:
        return descriptions.whose(self.graph, name)

    def depends(self, name: str) -> str:
        return descriptions.depends(self.graph, name)

    def open_goals(self, texts: Sequence[tuple[str, str, str]]) -> list[str]:
        """Return a line for each open goal, given each run's role, task name and text."""
        return goals.describe(self.graph, texts)

    def mermaid(self) -> str:
        return drawing.mermaid(self.graph)

    def seen_by(self, role: str) -> "WorkMap":
        """Return the map without what comes from files that a role's BOUNDARIES.md keeps from it."""
        rules = self.desk.roles[role].rules
        files = {node.file for node in self.graph.nodes.values()} | {edge.file for edge in self.graph.edges}
        hidden = {file for file in files if file and verdict.for_path(rules, file)}
        nodes = [node for node in self.graph.nodes.values() if node.file not in hidden]
        edges = [edge for edge in self.graph.edges if edge.file not in hidden]
        return replace(self, graph=self.graph.subgraph(nodes, edges))

    def without_off_roles(self) -> "WorkMap":
        """Return the map without the coworkers that are off and that no line names."""
        nodes = [node for node in self.graph.nodes.values() if not node.off or self.graph.touching(node)]
        return replace(self, graph=self.graph.subgraph(nodes, self.graph.edges))

    def near(self, name: str) -> "WorkMap":
        """Return the map of what has a name: it, its neighbours, what those are part of, and who owns them."""
        graph = self.graph
        named = graph.named(name)
        if not named:
            raise DeskError(descriptions.unknown(graph, name))
        kept = {neighbour for node in named for neighbour in graph.neighbourhood(node)}
        kept |= {whole for node in kept for whole in graph.wholes(node)}
        kept.update(named)
        kept |= {owner for node in kept for owner in graph.owners(node)}
        nodes = [node for node in graph.nodes.values() if node in kept]
        return replace(self, graph=graph.subgraph(nodes, graph.edges))

    def as_json(self) -> dict[str, Any]:
        """Return the nodes and edges as `quietdesk map --json` prints them."""
        return {
            "nodes": [_node_json(self.graph, node) for node in self.graph.nodes.values()],
            "edges": [_edge_json(edge) for edge in self.graph.edges],
        }


def _node_json(graph: Graph, node: Node) -> dict[str, Any]:
    return {
        "id": node.id,
        "name": node.name,
        "kind": node.kind,
        "file": node.file,
        "line": node.line,
        "link": node.link,
        "aliases": node.aliases,
        "off": node.off,
        "done": node.done,
        "owners": [owner.id for owner in graph.owners(node)],
    }


def _edge_json(edge: Edge) -> dict[str, Any]:
    return {
        "from": edge.start.id,
        "relation": edge.relation,
        "to": edge.end.id,
        "file": edge.file,
        "line": edge.line,
        "wait_seconds": round(edge.wait.total_seconds()) if edge.wait else None,
    }
