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
    """Yield the warnings that no single line gives rise to."""
    things = [node for node in graph.nodes.values() if not (node.is_actor or node.done)]
    yield from _several_owners(graph, things)
    yield from _unowned(graph, things)
    for relation, message in _LOOPS.items():
        yield from _loops([edge for edge in graph.edges if edge.relation == relation], message)
    yield from _long_escalation_paths(graph)
    yield from _never_woken(graph, desk)


def _several_owners(graph: Graph, things: list[Node]) -> Iterator[Problem]:
    for node in things:
        claims = graph.edges_to(node, "owns")
        if len(claims) > 1:
            owners = " and ".join(abridged([f"{edge.start.name} ({edge.file}:{edge.line})" for edge in claims], 5))
            yield _warning(claims[1], f"{node.name} has {len(claims)} owners: {owners}. Keep one.")


def _unowned(graph: Graph, things: list[Node]) -> Iterator[Problem]:
    # A desk that has only notes and lists of systems is not using the map, and has made no mistake.
    if not any(edge.relation in ("owns", "depends on") for edge in graph.edges):
        return
    unowned = [node for node in things if not graph.owners(node)]
    for node in unowned[:_MOST_UNOWNED]:
        yield _warning(node, f'{node.name} has no owner. Give it a line such as "Owner: assistant".')
    if rest := unowned[_MOST_UNOWNED:]:
        yield _warning(rest[0], f"{rest[0].name} and {len(rest) - 1} more have no owner either.")


def _loops(edges: list[Edge], message: str) -> Iterator[Problem]:
    """Yield a warning for each loop, at the edge that closes it. That edge is taken out of `edges`."""
    for _ in range(_MOST_LOOPS):
        loop = _find_loop(edges)
        if not loop:
            return
        closing = next(edge for edge in edges if [edge.start, edge.end] == loop[-2:])
        edges.remove(closing)
        loop_names = abridged([node.name for node in loop], 10)
        yield _warning(closing, message.format(" \u2192 ".join(loop_names)))


def _find_loop(edges: list[Edge]) -> list[Node]:
    """Return the nodes of one loop, with the first again at the end. The list is empty if there is no loop."""
    sorter = TopologicalSorter[Node]()
    for edge in edges:
        sorter.add(edge.end, edge.start)
    try:
        sorter.prepare()
    except CycleError as error:
        return list(error.args[1])
    return []


def _long_escalation_paths(graph: Graph) -> Iterator[Problem]:
    for node in graph.nodes.values():
        steps = graph.edges_from(node, "escalates to")
        if node.kind == "role" and len(steps) > MOST_STEPS:
            yield _warning(steps[MOST_STEPS], f"A question climbs at most {MOST_STEPS} steps.")


def _never_woken(graph: Graph, desk: Desk) -> Iterator[Problem]:
    """Warn of each coworker that owns nothing, and so stops waking once a colleague at its source owns something."""
    for sensors in _overlapping_sensors(desk):
        owning = [role for role in sensors if graph.owns_anything(role)]
        if not owning:
            continue
        for role, sensor in sensors.items():
            if role not in owning and role != ASSISTANT:
                message = f"{role} owns nothing, so no item that {owning[0]} also senses wakes it."
                yield Problem(sensor.file, sensor.line, "warning", f'{message} Give it an "Owns:" line.')


def _overlapping_sensors(desk: Desk) -> list[dict[str, Sensor]]:
    """Return the groups of sensors that can show the same item, each by role."""
    groups: dict[tuple[str, str], dict[str, Sensor]] = defaultdict(dict)
    for source, watchers in shared_sources.watchers_by_source(desk).items():
        for watcher in watchers:
            # Two patterns of files seldom meet.
            groups[source, watcher.sensor.options.get("files", "")][watcher.role] = watcher.sensor
    return list(groups.values())


def _warning(where: Node | Edge, message: str) -> Problem:
    return Problem(where.file, where.line, "warning", message)
