"""What is wrong with the map as a whole. These are warnings: a mistake in the map never stops a role."""

from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from quietdesk.base.errors import Problem
from quietdesk.base.text import abridged
from quietdesk.desk.load import Desk
from quietdesk.map import shared_sources
from quietdesk.map.graph import MOST_STEPS, Edge, Graph, Node, Relation
from quietdesk.model.sensors import Sensor
from quietdesk.model.task import ASSISTANT

_MOST_UNOWNED = 20
_MOST_LOOPS = 20
_LOOPS: dict[Relation, str] = {
    "escalates to": "Escalation goes round in a loop: {}. A question stops where it would repeat. End it at the owner.",
    "reports to": "Reporting goes round in a loop: {}.",
    "part of": "These are each part of the other: {}.",
    "depends on": "These depend on each other: {}.",
}


def find(graph: Graph, desk: Desk) -> Iterator[Problem]:
    yield from _owners(graph)
    for relation, message in _LOOPS.items():
        yield from _loops([edge for edge in graph.edges if edge.relation == relation], message)
    for role in (each for each in graph.nodes.values() if each.kind == "role"):
        if (own := graph.out(role, "escalates to"))[MOST_STEPS:]:
            yield _warning(own[MOST_STEPS], f"A question climbs at most {MOST_STEPS} steps.")
    yield from _left_out(graph, desk)


def _owners(graph: Graph) -> Iterator[Problem]:
    things = [node for node in graph.nodes.values() if not (node.is_actor or node.done)]
    for node in things:
        if (claims := graph.into(node, "owns"))[1:]:
            who = " and ".join(abridged([f"{each.start.name} ({each.file}:{each.line})" for each in claims], 5))
            yield _warning(claims[1], f"{node.name} has {len(claims)} owners: {who}. Keep one.")
    # A desk that has only notes and lists of systems is not using the map, and has made no mistake.
    if any(edge.relation in ("owns", "depends on") for edge in graph.edges):
        unowned = [node for node in things if not graph.owners(node)]
        for node in unowned[:_MOST_UNOWNED]:
            yield _warning(node, f'{node.name} has no owner. Give it a line such as "Owner: assistant".')
        if rest := unowned[_MOST_UNOWNED:]:
            yield _warning(rest[0], f"{rest[0].name} and {len(rest) - 1} more have no owner either.")


def _loops(edges: list[Edge], message: str) -> Iterator[Problem]:
    for _ in range(_MOST_LOOPS):
        order = TopologicalSorter[Node]()
        for edge in edges:
            order.add(edge.end, edge.start)
        try:
            order.prepare()
            return
        except CycleError as error:
            loop: list[Node] = error.args[1]
        edges.remove(last := next(each for each in edges if [each.start, each.end] == loop[-2:]))
        yield _warning(last, message.format(" \u2192 ".join(abridged([each.name for each in loop], 10))))


def _left_out(graph: Graph, desk: Desk) -> Iterator[Problem]:
    """A coworker that owns nothing stops waking once a colleague at the same source owns something."""
    watchers: dict[tuple[str, str], dict[str, Sensor]] = defaultdict(dict)
    for source, found in shared_sources.shared(desk).items():
        for each in found:
            # Two patterns of files seldom meet.
            watchers[source, each.sensor.options.get("files", "")][each.role] = each.sensor
    for sensors in watchers.values():
        owning = [name for name in sensors if (node := graph.role(name)) and graph.out(node, "owns")]
        for name, sensor in sensors.items():
            if owning and name not in (*owning, ASSISTANT):
                message = (
                    f'{name} owns nothing, so no item that {owning[0]} also senses wakes it. Give it an "Owns:" line.'
                )
                yield Problem(sensor.file, sensor.line, "warning", message)


def _warning(where: Node | Edge, message: str) -> Problem:
    return Problem(where.file, where.line, "warning", message)
