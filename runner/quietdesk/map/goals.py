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


class _RunText:
    """What a run wrote, prepared for matching against goals."""

    def __init__(self, graph: Graph, role: str, task: str, text: str) -> None:
        self.job = job_key(role, task)
        self._graph = graph
        self._mentioned = set(graph.mentioned(text[:_LONGEST_TEXT]))
        self._stems_by_line = [set(words.stems(line)) for line in text[:_LONGEST_TEXT].splitlines()]

    def is_about(self, node: Node) -> bool:
        """Return whether a node links to this run's job, or the text names it or something that it links to."""
        linked = [other for other in self._graph.successors(node, "links to") if not other.is_in_desk]
        if self.job in node.jobs or self._mentioned.intersection([node, *linked]):
            return True
        if not node.default_owner:
            return False
        # A goal is a sentence, which no run repeats word for word. Half of its words on one line will do.
        stems = set(words.stems(node.name))
        return any(len(stems & line) >= max(2, len(stems) / 2) for line in self._stems_by_line)


def describe(graph: Graph, texts: Sequence[tuple[str, str, str]]) -> list[str]:
    """Return a line for each open goal, given each run's role, task name and text."""
    goals = [node for node in graph.nodes.values() if node.kind == "goal" and not node.done]
    if not goals:
        return []
    runs = [_RunText(graph, role, task, text) for role, task, text in texts]
    return [_goal_line(graph, goal, runs) for goal in goals]


def _goal_line(graph: Graph, goal: Node, runs: Sequence[_RunText]) -> str:
    owners = " and ".join(owner.name for owner in graph.owners(goal))
    sentences = [f"{goal.name} (owned by {owners})."]
    parts = [edge.start for edge in graph.reach(goal, "part of", backwards=True)]
    if tasks := [part.name for part in parts if part.kind == "task" and not part.done]:
        sentences.append(f"Open tasks: {'; '.join(abridged(tasks, 5))}.")
    runs_per_job = Counter(run.job for run in runs if any(map(run.is_about, [goal, *parts])))
    if runs_per_job:
        by_job = ", ".join(abridged([f"{number} of {job}" for job, number in runs_per_job.most_common()], 5))
        sentences.append(f"Possibly related: {count(runs_per_job.total(), 'run')} ({by_job}).")
    return " ".join(sentences)
