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
    most = MOST_BOXES
    while len(text := "\n".join(_lines(graph, most))) > _LONGEST:
        most //= 2
    return text


def _lines(graph: Graph, most: int) -> Iterator[str]:
    # A thing that only has an owner is a line in that owner's box. That spares a box, an arrow and a column.
    inside: dict[Node, list[Node]] = defaultdict(list)
    for edge in graph.edges:
        if edge.relation == "owns" and graph.touching(edge.end) == [edge] and not edge.end.keeper:
            inside[edge.start].append(edge.end)
    folded = {node for nodes in inside.values() for node in nodes}
    nodes = [node for node in graph.nodes.values() if node not in folded and _is_drawn(graph, node)]
    nodes.sort(key=lambda node: (node.kind not in ("owner", "role"), node.kind != "goal", not graph.touching(node)))
    ids = {node: f"n{number}" for number, node in enumerate(nodes[:most])}
    yield from (_SETTINGS, "flowchart RL")
    for node, name in ids.items():
        title = _text(node.name + (" (off)" if node.off else ""))
        owned = [f"\u2022 {_text(each)}" for each in abridged([each.name for each in inside[node]], 6)]
        label = "<br>".join([f"<b>{title}</b>" if node.is_actor else title, *owned])
        shape = '("{}")' if owned else _SHAPES.get(node.kind, '["{}"]')
        yield f"  {name}{shape.format(label)}:::{_style(graph, node)}"
    arrows = list(_arrows(graph, ids))
    yield from arrows[:_MOST_ARROWS]
    if rest := len(nodes) - len(ids) + len(arrows[_MOST_ARROWS:]):
        yield f'  more["{rest} more are not drawn"]:::thing'
    yield from (f"  classDef {name} {style}" for name, style in _STYLES.items())


def _arrows(graph: Graph, ids: dict[Node, str]) -> Iterator[str]:
    """One for each pair. All point the same way, towards an owner, a whole or a superior."""
    pairs: dict[tuple[Node, Node], list[str]] = defaultdict(list)
    for edge in graph.edges:
        pairs[(edge.end, edge.start) if edge.relation == "owns" else (edge.start, edge.end)].append(_label(edge))
    for node in ids:
        if node.kind == "goal" and not (graph.ownership(node) or graph.out(node, "part of")):
            pairs |= {(node, owner): [""] for owner in graph.owners(node)}
        if node is graph.role(ASSISTANT) and OWNER in graph.nodes and not graph.out(node, "reports to"):
            pairs[node, graph.nodes[OWNER]].append("")
    # Boxes are stacked in the order of their arrows. With the assistant's small one beside the busiest, the arrows
    # into that pass behind nothing.
    busiest = max(ids, key=lambda node: len(graph.into(node, "reports to")), default=None)
    first = (busiest, graph.role(ASSISTANT))
    for (start, end), labels in sorted(pairs.items(), key=lambda pair: [pair[0][0] is not each for each in first]):
        if start in ids and end in ids:
            label = "<br>".join(filter(None, labels))
            said = f'|"{label}"|' if label else ""
            yield f"  {ids[start]} {'-->' if '' in labels else '-.->'}{said} {ids[end]}"


def _label(edge: Edge) -> str:
    if edge.relation == "escalates to":
        return f"asks<br>in {schedule.spoken(edge.wait)}" if edge.wait else "asks"
    return {"depends on": "needs", "links to": "see"}.get(edge.relation, "")


def _is_drawn(graph: Graph, node: Node) -> bool:
    return not node.done and (node.id == OWNER or node.kind != "person" or bool(graph.touching(node)))


def _style(graph: Graph, node: Node) -> str:
    if node.is_actor:
        return "off" if node.off else "role" if node.kind == "role" else "person"
    return "astray" if len(graph.owners(node)) != 1 else "goal" if node.keeper else "thing"


def _text(name: str) -> str:
    """Every sign becomes a numbered entity, so that a name is never markup, a directive or a formula."""
    lines = [re.sub("[$:]", "\\g<0>\u2060", line) for line in textwrap.wrap(one_line(name, 80), _WIDTH)]
    # Mermaid finds "direction LR" even between quotes, and a formula's "$$" or an icon's "fa:" even in entities.
    signs = re.compile(r"[^\w ,'()/?]|_|(?<=direction) ")
    return "<br>".join(signs.sub(lambda found: f"#{ord(found[0])};", line) for line in lines)
