"""The map in words, for a prompt and for an agent's tools."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches

from quietdesk.base import schedule
from quietdesk.base.text import abridged, clip, one_line
from quietdesk.map.graph import Edge, Graph, Node

_LISTED = 12
_LONGEST_TEXT = 200_000
_LONGEST_ANSWER = 6_000
_MORE = "- The map holds more than fits here."


def around(graph: Graph, role: str, text: str, room: int) -> str:
    """Return bullets on the nodes that bear on a role's task, in at most `room` characters."""
    nodes = [node for node in _relevant_nodes(graph, role, text) if graph.touching(node) and not node.done]
    lines = [f"- {describe(graph, node)}" for node in nodes]
    whole = "\n".join(lines)
    if len(whole) <= room:
        return whole
    kept = []
    remaining = room - len(_MORE)
    for line in lines:
        clipped = clip(line, max(200, room // 3))
        if len(clipped) < remaining:
            kept.append(clipped)
            remaining -= len(clipped) + 1
    return "\n".join([*kept, _MORE]) if kept else ""


def _relevant_nodes(graph: Graph, role: str, text: str) -> list[Node]:
    """Return the role itself, then what the text names, then the neighbours of those, then the role's goals."""
    mentioned = [node for node in graph.mentioned(text[:_LONGEST_TEXT]) if not node.done]
    nodes = list(mentioned)
    for node in mentioned:
        if node.kind != "role":
            nodes += graph.neighbourhood(node)
    if role_node := graph.role(role):
        goals = [node for node in graph.nodes.values() if node.kind == "goal" and role_node in graph.owners(node)]
        nodes = [role_node, *nodes, *goals]
    return list(dict.fromkeys(nodes))


def whose(graph: Graph, name: str) -> str:
    """Return an answer to the question of who owns something."""
    answers = [_ownership_answer(graph, node) for node in _nodes_meant(graph, name)]
    return _joined_answers(graph, name, answers)


def depends(graph: Graph, name: str) -> str:
    """Return an answer to the question of what depends on something, and what that rests on."""
    answers = [_dependency_answer(graph, node) for node in _nodes_meant(graph, name)]
    return _joined_answers(graph, name, answers)


def unknown(graph: Graph, name: str) -> str:
    """Return a message that nothing has a name, with the names that are nearest to it."""
    message = f'Nothing on the map is named "{one_line(name, 80)}".'
    connected_names = [node.name for node in graph.nodes.values() if graph.touching(node)]
    if nearest := get_close_matches(name[:100], connected_names, 5, 0.5):
        message += f" The nearest names: {', '.join(nearest)}."
    return message


def describe(graph: Graph, node: Node) -> str:
    """Return one line with a node's name and all that the map says of it."""
    title = f"**{node.name}**"
    if remarks := _title_remarks(node):
        title += f" ({one_line(', '.join(remarks), 300)})"
    return f"{title}: {'; '.join(_clauses(graph, node)) or 'the map says no more'}."


def _nodes_meant(graph: Graph, name: str) -> list[Node]:
    """Return the nodes with a name or, for a whole question or an item's title, those that it mentions."""
    return (graph.named(name[:2_000]) or graph.mentioned(name[:2_000]))[:5]


def _joined_answers(graph: Graph, name: str, answers: list[str]) -> str:
    if not answers:
        return unknown(graph, name)
    return clip("\n\n".join(answers), _LONGEST_ANSWER)


def _ownership_answer(graph: Graph, node: Node) -> str:
    claims = graph.ownership(node)
    lines = [describe(graph, node)]
    lines += [f"{_sentence(edge)} ({edge.file}:{edge.line})." for edge in claims]
    if len(claims) > 1:
        lines.append("It has more than one owner, so ask the desk's owner which it is.")
    lines += [describe(graph, owner) for owner in graph.owners(node) if graph.touching(owner)]
    return "\n".join(lines)


def _dependency_answer(graph: Graph, node: Node) -> str:
    dependents = [_bullet(graph, edge, edge.start) for edge in graph.reach(node, "depends on", backwards=True)]
    dependents += [_bullet(graph, edge, edge.end) for edge in graph.reach(node, "part of")]
    from_goals = [edge for edge in graph.edges_to(node, "links to") if edge.start.default_owner]
    dependents += [_bullet(graph, edge, edge.start) for edge in from_goals]
    if dependents:
        lines = [f"What depends on {node.name}:", *abridged(dependents, 40)]
    else:
        lines = [f"Nothing on the map depends on {node.name}."]
    needs = [_bullet(graph, edge, edge.end) for edge in graph.reach(node, "depends on")]
    needs += [_bullet(graph, edge, edge.start) for edge in graph.edges_to(node, "part of")]
    if needs:
        lines += [f"What {node.name} rests on:", *abridged(needs, 20)]
    return "\n".join(lines)


def _bullet(graph: Graph, edge: Edge, other: Node) -> str:
    """Return a bullet that states an edge, and who owns the node at its other end."""
    bullet = f"- {_sentence(edge)}."
    if owners := graph.owners(other):
        bullet += f" {other.name} is owned by {_names(owners)}."
    return bullet


def _title_remarks(node: Node) -> list[str]:
    remarks = []
    if node.kind not in ("role", "owner", "thing", "source"):
        remarks.append(node.kind)
    if node.kind == "role" and node.off:
        remarks.append("switched off")
    if node.done:
        remarks.append("finished")
    if node.link and node.kind not in ("role", "source"):
        remarks.append(node.link)
    return remarks


def _clauses(graph: Graph, node: Node) -> Iterator[str]:
    if owners := graph.owners(node):
        yield f"owned by {_names(owners)}"
    elif not node.is_actor:
        yield "the map names no owner"
    for label, nodes in _related_nodes(graph, node).items():
        if nodes:
            yield f"{label} {_names(nodes)}"
    if steps := graph.escalation_path(node) or graph.edges_from(node, "escalates to"):
        yield f"escalates to {', then '.join(map(_escalation_step, steps))}"


def _related_nodes(graph: Graph, node: Node) -> dict[str, list[Node]]:
    """Return a node's neighbours, by the words that introduce them."""
    return {
        "owns": [thing for thing in graph.successors(node, "owns") if not thing.done],
        "part of": graph.successors(node, "part of"),
        "made of": [part for part in graph.predecessors(node, "part of") if not part.done],
        "depends on": graph.successors(node, "depends on"),
        "needed by": graph.predecessors(node, "depends on"),
        "reports to": graph.successors(node, "reports to"),
        "manages": [actor for actor in graph.predecessors(node, "reports to") if not actor.off],
        "see also": graph.successors(node, "links to"),
        "linked from": graph.predecessors(node, "links to"),
    }


def _escalation_step(edge: Edge) -> str:
    if edge.wait:
        return f"{edge.end.name} after {schedule.format_duration(edge.wait)}"
    return edge.end.name


def _names(nodes: Iterable[Node]) -> str:
    return ", ".join(abridged([node.label for node in nodes], _LISTED))


def _sentence(edge: Edge) -> str:
    return f"{edge.start.name} {edge.verb} {edge.end.name}"
