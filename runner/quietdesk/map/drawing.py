"""The map as a Mermaid flowchart that is narrow enough for a phone."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator

from quietdesk.base import schedule
from quietdesk.base.text import abridged, one_line
from quietdesk.map.graph import OWNER, Edge, Graph, Node
from quietdesk.model.task import ASSISTANT

MOST_BOXES = 80
# Mermaid draws nothing past 500 edges or 50,000 characters.
_MOST_ARROWS = 300
_LONGEST = 45_000
_WIDTH = 20
_SHAPES = {"owner": '(["{}"])', "person": '(["{}"])', "role": '("{}")', "goal": '{{{{"{}"}}}}'}
_STYLES = {
    "person": "fill:#fde9c8,stroke:#b7791f,color:#111",
    "role": "fill:#dbeafe,stroke:#2563eb,color:#111",
    "off": "fill:#f1f5f9,stroke:#64748b,color:#111,stroke-dasharray:4 3",
    "goal": "fill:#dcfce7,stroke:#15803d,color:#111",
    "thing": "fill:#fff,stroke:#555,color:#111",
    "astray": "fill:#fee2e2,stroke:#b91c1c,color:#111",
}
_SETTINGS = '%%{init: {"flowchart": {"nodeSpacing": 26, "rankSpacing": 36, "padding": 8, "wrappingWidth": 400}}}%%'


def mermaid(graph: Graph) -> str:
    """Return the flowchart's source, with as many boxes as Mermaid can draw."""
    most_boxes = MOST_BOXES
    while len(text := "\n".join(_lines(graph, most_boxes))) > _LONGEST:
        most_boxes //= 2
    return text


def _lines(graph: Graph, most_boxes: int) -> Iterator[str]:
    listed = _listed_in_owners_box(graph)
    nodes = _boxed_nodes(graph, listed)
    ids = {node: f"n{number}" for number, node in enumerate(nodes[:most_boxes])}
    yield _SETTINGS
    yield "flowchart RL"
    for node, box_id in ids.items():
        yield f"  {box_id}{_box(node, listed.get(node, []))}:::{_style(graph, node)}"
    arrows = list(_arrows(graph, ids))
    yield from arrows[:_MOST_ARROWS]
    if left_out := len(nodes[most_boxes:]) + len(arrows[_MOST_ARROWS:]):
        yield f'  more["{left_out} more are not drawn"]:::thing'
    for name, style in _STYLES.items():
        yield f"  classDef {name} {style}"


def _listed_in_owners_box(graph: Graph) -> dict[Node, list[Node]]:
    """Return, by owner, the things that have an owner and no other edge.

    Each is a line in its owner's box. That spares a box, an arrow and a column.
    """
    listed = defaultdict(list)
    for edge in graph.edges:
        if edge.relation == "owns" and graph.touching(edge.end) == [edge] and not edge.end.default_owner:
            listed[edge.start].append(edge.end)
    return listed


def _boxed_nodes(graph: Graph, listed: dict[Node, list[Node]]) -> list[Node]:
    """Return the nodes that get a box: the owner and the roles, then goals, and last those with no edge."""
    unboxed = {node for things in listed.values() for node in things}
    nodes = [node for node in graph.nodes.values() if node not in unboxed and _is_drawn(graph, node)]
    return sorted(nodes, key=lambda node: (not node.is_in_desk, node.kind != "goal", not graph.touching(node)))


def _is_drawn(graph: Graph, node: Node) -> bool:
    if node.done:
        return False
    return node.kind != "person" or bool(graph.touching(node))


def _box(node: Node, owned: list[Node]) -> str:
    title = _escaped(node.label)
    if node.is_actor:
        title = f"<b>{title}</b>"
    bullets = [f"\u2022 {_escaped(name)}" for name in abridged([thing.name for thing in owned], 6)]
    shape = '("{}")' if owned else _SHAPES.get(node.kind, '["{}"]')
    return shape.format("<br>".join([title, *bullets]))


def _style(graph: Graph, node: Node) -> str:
    if node.off:
        return "off"
    if node.kind == "role":
        return "role"
    if node.is_actor:
        return "person"
    if len(graph.owners(node)) != 1:
        return "astray"
    return "goal" if node.default_owner else "thing"


def _arrows(graph: Graph, ids: dict[Node, str]) -> Iterator[str]:
    """Yield one arrow for each pair of boxes that are related. It is solid if one of its relations has no label."""
    labels_by_pair = _arrow_labels(graph, list(ids))
    # Boxes are stacked in the order of their arrows. With the assistant's small one beside the busiest, the arrows
    # into that pass behind nothing.
    busiest = max(ids, key=lambda node: len(graph.edges_to(node, "reports to")), default=None)
    assistant = graph.role(ASSISTANT)
    for start, end in sorted(labels_by_pair, key=lambda pair: (pair[0] is not busiest, pair[0] is not assistant)):
        if start in ids and end in ids:
            labels = labels_by_pair[start, end]
            arrow = "-->" if "" in labels else "-.->"
            if text := "<br>".join(filter(None, labels)):
                arrow += f'|"{text}"|'
            yield f"  {ids[start]} {arrow} {ids[end]}"


def _arrow_labels(graph: Graph, boxed: list[Node]) -> dict[tuple[Node, Node], list[str]]:
    """Return the labels of each arrow, by its ends. All point the same way: to an owner, a whole or a superior."""
    labels = defaultdict(list)
    for edge in graph.edges:
        pair = (edge.end, edge.start) if edge.relation == "owns" else (edge.start, edge.end)
        labels[pair].append(_label(edge))
    # Two relations hold where no line says otherwise: a goal's default owner, and the assistant's superior.
    for node in boxed:
        if node.kind == "goal" and not (graph.ownership(node) or graph.edges_from(node, "part of")):
            for owner in graph.owners(node):
                labels[node, owner] = [""]
        if node is graph.role(ASSISTANT) and OWNER in graph.nodes and not graph.edges_from(node, "reports to"):
            labels[node, graph.nodes[OWNER]].append("")
    return labels


def _label(edge: Edge) -> str:
    if edge.relation == "escalates to":
        return f"asks<br>in {schedule.format_duration(edge.wait)}" if edge.wait else "asks"
    return {"depends on": "needs", "links to": "see"}.get(edge.relation, "")


def _escaped(name: str) -> str:
    """Return a name wrapped, with each sign as a numbered entity, so that it is never markup, directive or formula."""
    lines = [re.sub("[$:]", "\\g<0>\u2060", line) for line in textwrap.wrap(one_line(name, 80), _WIDTH)]
    # Mermaid finds "direction LR" even between quotes, and a formula's "$$" or an icon's "fa:" even in entities.
    signs = re.compile(r"[^\w ,'()/?]|_|(?<=direction) ")
    return "<br>".join(signs.sub(lambda match: f"#{ord(match[0])};", line) for line in lines)
