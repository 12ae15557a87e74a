"""The map, and what can be asked of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from quietdesk.base.errors import DeskError, Problem
from quietdesk.desk.load import Desk
from quietdesk.map import checks, descriptions, drawing, goals
from quietdesk.map.builder import LineReading
from quietdesk.map.graph import Graph
from quietdesk.rules import verdict


@dataclass(frozen=True)
class WorkMap:
    desk: Desk
    graph: Graph
    readings: Sequence[LineReading]
    faults: Sequence[Problem]
    """Those of single lines and files."""

    @property
    def problems(self) -> list[Problem]:
        """All are warnings."""
        return list(dict.fromkeys([*self.faults, *checks.find(self.graph, self.desk)]))

    def around(self, role: str, text: str, room: int) -> str:
        """Bullets on the part of the map around a task, in at most `room` characters. Empty if there is none."""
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
        """Without what comes from files that the role's BOUNDARIES.md keeps from it."""
        rules, graph = self.desk.roles[role].rules, self.graph
        files = {each.file for each in graph.nodes.values()} | {each.file for each in graph.edges}
        hidden = {file for file in files if file and verdict.for_path(rules, file)}
        nodes = [node for node in graph.nodes.values() if node.file not in hidden]
        return replace(self, graph=graph.only(nodes, (edge for edge in graph.edges if edge.file not in hidden)))

    def at_work(self) -> "WorkMap":
        """Without the coworkers that are off and that no line names."""
        graph = self.graph
        nodes = [node for node in graph.nodes.values() if not node.off or graph.touching(node)]
        return replace(self, graph=graph.only(nodes, graph.edges))

    def near(self, name: str) -> "WorkMap":
        """Only what has that name, and its neighbours."""
        graph = self.graph
        if not (found := graph.named(name)):
            raise DeskError(descriptions.unknown(graph, name))
        nodes = {other for node in found for edge in graph.touching(node) for other in (edge.start, edge.end)}
        nodes |= {*found, *(whole for node in nodes for whole in graph.wholes(node))}
        nodes |= {owner for node in nodes for owner in graph.owners(node)}
        return replace(self, graph=graph.only((each for each in graph.nodes.values() if each in nodes), graph.edges))

    def data(self) -> dict[str, Any]:
        keys = ("id", "name", "kind", "file", "line", "link", "aliases", "off", "done")
        return {
            "nodes": [
                {key: getattr(node, key) for key in keys} | {"owners": [each.id for each in self.graph.owners(node)]}
                for node in self.graph.nodes.values()
            ],
            "edges": [
                {"from": edge.start.id, "relation": edge.relation, "to": edge.end.id, "file": edge.file}
                | {"line": edge.line, "wait_seconds": edge.wait and round(edge.wait.total_seconds())}
                for edge in self.graph.edges
            ],
        }
