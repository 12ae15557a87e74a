"""The map in words, for a prompt and for an agent's tools."""

from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches

from quietdesk.base import schedule
from quietdesk.base.text import abridged, clip, one_line
from quietdesk.map.graph import Edge, Graph, Node

_LISTED = 12
_LONGEST_TEXT = 200_000
_LONGEST_ANSWER = 6_000
_MORE = "- The map holds more than fits here."


def around(graph: Graph, role: str, text: str, room: int) -> str:
    """The role itself, then what the text names, then the neighbours of those, then its open goals."""
    named = [node for node in graph.mentioned(text[:_LONGEST_TEXT]) if not node.done]
    me = [node] if (node := graph.role(role)) else []
    things = [node for node in named if node.kind != "role"]
    near = [other for node in things for edge in graph.touching(node) for other in (edge.start, edge.end)]
    goals = [node for node in graph.nodes.values() if node.kind == "goal" and set(me) & set(graph.owners(node))]
    chosen = dict.fromkeys([*me, *named, *near, *goals])
    lines = [f"- {describe(graph, node)}" for node in chosen if graph.touching(node) and not node.done]
    if len("\n".join(lines)) <= room:
        return "\n".join(lines)
    kept, left = [], room - len(_MORE)
    for line in (clip(each, max(200, room // 3)) for each in lines):
        if len(line) < left:
            kept.append(line)
            left -= len(line) + 1
    return "\n".join([*kept, _MORE]) if kept else ""


def whose(graph: Graph, name: str) -> str:
    answers = []
    for node in (found := _meant(graph, name)):
        claims = graph.ownership(node)
        lines = [describe(graph, node), *(f"{_said(edge)} ({edge.file}:{edge.line})." for edge in claims)]
        if claims[1:]:
            lines.append("It has more than one owner, so ask the desk's owner which it is.")
        lines += [describe(graph, owner) for owner in graph.owners(node) if graph.touching(owner)]
        answers.append("\n".join(lines))
    return clip("\n\n".join(answers), _LONGEST_ANSWER) if found else unknown(graph, name)


def depends(graph: Graph, name: str) -> str:
    answers = []
    for node in (found := _meant(graph, name)):
        above = [_step(graph, edge, edge.start) for edge in graph.reach(node, "depends on", backwards=True)]
        above += [_step(graph, edge, edge.end) for edge in graph.reach(node, "part of")]
        above += [_step(graph, edge, edge.start) for edge in graph.into(node, "links to") if edge.start.keeper]
        below = [_step(graph, edge, edge.end) for edge in graph.reach(node, "depends on")]
        below += [_step(graph, edge, edge.start) for edge in graph.into(node, "part of")]
        lines = [f"What depends on {node.name}:" if above else f"Nothing on the map depends on {node.name}."]
        lines += abridged(above, 40)
        if below:
            lines += [f"What {node.name} rests on:", *abridged(below, 20)]
        answers.append("\n".join(lines))
    return clip("\n\n".join(answers), _LONGEST_ANSWER) if found else unknown(graph, name)


def unknown(graph: Graph, name: str) -> str:
    known = [node.name for node in graph.nodes.values() if graph.touching(node)]
    near = get_close_matches(name[:100], known, 5, 0.5)
    hint = f" The nearest names: {', '.join(near)}." if near else ""
    return f'Nothing on the map is named "{one_line(name, 80)}".{hint}'


def describe(graph: Graph, node: Node) -> str:
    notes = [] if node.kind in ("role", "owner", "thing", "source") else [str(node.kind)]
    if node.kind == "role" and node.off:
        notes.append("switched off")
    if node.done:
        notes.append("finished")
    if node.link and node.kind not in ("role", "source"):
        notes.append(node.link)
    title = f"**{node.name}** ({one_line(', '.join(notes), 300)})" if notes else f"**{node.name}**"
    return f"{title}: {'; '.join(_facts(graph, node)) or 'the map says no more'}."


def path(steps: Sequence[Edge]) -> str:
    return ", then ".join(
        each.end.name + (f" after {schedule.spoken(each.wait)}" if each.wait else "") for each in steps
    )


def _facts(graph: Graph, node: Node) -> Iterator[str]:
    if owners := graph.owners(node):
        yield f"owned by {_names(owners)}"
    elif not node.is_actor:
        yield "the map names no owner"
    for label, nodes in (
        ("owns", [edge.end for edge in graph.out(node, "owns") if not edge.end.done]),
        ("part of", [edge.end for edge in graph.out(node, "part of")]),
        ("made of", [edge.start for edge in graph.into(node, "part of") if not edge.start.done]),
        ("depends on", [edge.end for edge in graph.out(node, "depends on")]),
        ("needed by", [edge.start for edge in graph.into(node, "depends on")]),
        ("reports to", [edge.end for edge in graph.out(node, "reports to")]),
        ("is reported to by", [edge.start for edge in graph.into(node, "reports to") if not edge.start.off]),
        ("see also", [edge.end for edge in graph.out(node, "links to")]),
        ("linked from", [edge.start for edge in graph.into(node, "links to")]),
    ):
        if nodes:
            yield f"{label} {_names(nodes)}"
    if steps := graph.path(node) or graph.out(node, "escalates to"):
        yield f"escalates to {path(steps)}"


def _meant(graph: Graph, name: str) -> list[Node]:
    """By its name or, for a whole question or an item's title, by what that mentions."""
    return (graph.named(name[:2_000]) or graph.mentioned(name[:2_000]))[:5]


def _names(nodes: Iterable[Node]) -> str:
    return ", ".join(abridged([node.name + (" (off)" if node.off else "") for node in nodes], _LISTED))


def _said(edge: Edge) -> str:
    return f"{edge.start.name} {'is ' if edge.relation == 'part of' else ''}{edge.relation} {edge.end.name}"


def _step(graph: Graph, edge: Edge, other: Node) -> str:
    owners = graph.owners(other)
    return f"- {_said(edge)}." + (f" {other.name} is owned by {_names(owners)}." if owners else "")
