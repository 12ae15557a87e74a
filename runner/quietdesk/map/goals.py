"""The open goals, each with the runs that its words point to.

A match of words can suggest that a run bears on a goal. The lack of one shows nothing, so it is never reported.
"""

from collections import Counter
from collections.abc import Sequence

from quietdesk.base import words
from quietdesk.base.text import abridged, count
from quietdesk.map.graph import Graph, Node
from quietdesk.model.task import job_key

_LONGEST_TEXT = 20_000


def describe(graph: Graph, texts: Sequence[tuple[str, str, str]]) -> list[str]:
    """Return a line for each open goal, given each run's role, task name and text."""
    goals = [node for node in graph.nodes.values() if node.kind == "goal" and not node.done]
    runs = [_Run(graph, *each) for each in texts] if goals else []
    return [_line(graph, goal, runs) for goal in goals]


def _line(graph: Graph, goal: Node, runs: Sequence["_Run"]) -> str:
    owners = " and ".join(owner.name for owner in graph.owners(goal))
    sentences = [f"{goal.name} (owned by {owners})."]
    parts = [edge.start for edge in graph.reach(goal, "part of", backwards=True)]
    if tasks := [part.name for part in parts if part.kind == "task" and not part.done]:
        sentences.append(f"Open tasks: {'; '.join(abridged(tasks, 5))}.")
    labels = Counter(run.label for run in runs if any(map(run.is_about, [goal, *parts])))
    if labels:
        by_job = ", ".join(abridged([f"{number} of {label}" for label, number in labels.most_common()], 5))
        sentences.append(f"Possibly related: {count(labels.total(), 'run')} ({by_job}).")
    return " ".join(sentences)


class _Run:
    def __init__(self, graph: Graph, role: str, task: str, text: str) -> None:
        self._graph, self.label = graph, job_key(role, task)
        self._named = set(graph.mentioned(text[:_LONGEST_TEXT]))
        self._lines = [set(words.stems(line)) for line in text[:_LONGEST_TEXT].splitlines()]

    def is_about(self, node: Node) -> bool:
        linked = [edge.end for edge in self._graph.out(node, "links to") if edge.end.kind not in ("role", "owner")]
        if self.label in node.jobs or self._named.intersection([node, *linked]):
            return True
        # A goal is a sentence, which no run repeats word for word. Half of its words on one line will do.
        wanted = set(words.stems(node.name)) if node.keeper else set()
        return any(len(wanted & line) >= max(2, len(wanted) / 2) for line in self._lines)
