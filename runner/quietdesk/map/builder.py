"""From statements to the graph, keeping how each line was read."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from difflib import get_close_matches
from posixpath import basename, dirname, relpath

from quietdesk.base import schedule
from quietdesk.base.errors import DeskError, Problem
from quietdesk.base.text import one_line
from quietdesk.desk import job
from quietdesk.desk.entities import Entity
from quietdesk.desk.load import Desk
from quietdesk.map import names
from quietdesk.map.graph import Edge, Graph, Match, Node, Relation
from quietdesk.map.names import Name
from quietdesk.map.node_index import NodeIndex
from quietdesk.map.statements import MapStatement

_ORDER = {"is": 0, "aliases": 1, "links to": 4}
_SHORTEST_WAIT = timedelta(minutes=10)
_PROSE = 'It is prose for the role. To put it on the map, write a line such as "Owns: Billing".'
_STEP = r"[,;]? ?(?:and )?then |[,;] (?!after )| ?(?:->|\u2192) ?"
_WAIT = re.compile(r",? \(?after (.+?)(?: with(?:out an| no) (?:answer|reply))?\)?$", re.I)
_CONDITION = re.compile(r" (?:if|when|unless|only|for|about) ")
_COUNTS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")


@dataclass(frozen=True)
class LineReading:
    """One line that is, or looks like, a statement."""

    file: str
    line: int
    text: str
    mapped: bool
    reading: str


class MapBuilder:
    def __init__(self, desk: Desk, notes: Sequence[Entity], statements: Sequence[MapStatement]) -> None:
        self._desk, self._register = desk, NodeIndex(desk, notes)
        self._notes = {note.path for note in notes}
        self._edges: dict[tuple[Node, Relation, Node], Edge] = {}
        self._told: dict[tuple[str, int, str, bool], list[str]] = {}
        self.problems: list[Problem] = []
        # Names first, so that the order of files and lines makes no difference.
        for said in sorted(statements, key=lambda each: (_ORDER.get(each.key, 2 + each.loose), each.file)):
            self._enter(said)
        self.graph = Graph(self._register.nodes, list(self._edges.values()))

    @property
    def readings(self) -> list[LineReading]:
        return [LineReading(*place, " ".join(dict.fromkeys(told))) for place, told in sorted(self._told.items())]

    def _enter(self, said: MapStatement) -> None:
        if said.key == "links to":
            self._links(said)
        elif said.key == "unread" or (said.loose and not self._is_known(said)):
            self._tell(said, _PROSE, mapped=False)
        else:
            for value in said.values[:1] if said.key == "is" else said.values or ("",):
                try:
                    self._tell(said, self._state(said, value), mapped=True)
                except DeskError as error:
                    self._tell(said, error.message, mapped=False)
                    if not said.loose:
                        self._warn(said, f"Not on the map. {error.message}")

    def _state(self, said: MapStatement, value: str) -> str:
        register, name = self._register, names.name(value)
        match said.key:
            case "refused":
                raise DeskError(value)
            case "is":
                return self._declare(said, value)
            case "owns":
                return self._join(said, self._actor(said), "owns", register.thing(name, said))
            case "owner":
                if name.key in ("nobody", "none", "tbd", "?", "unassigned"):
                    return f"{self._thing(said).name} has no owner."
                owned = self._thing(said)
                return self._join(said, register.actor(name, said), "owns", owned)
            case "depends on":
                start = self._subject(said, actor=False) or self._thing(said)
                end = register.find(name, said, actor=False) or register.thing(name, said)
                return self._join(said, start, "depends on", end)
            case "part of":
                return self._join(said, self._thing(said), "part of", register.thing(name, said))
            case "reports to":
                return self._join(said, self._actor(said), "reports to", register.actor(name, said))
            case "escalates to":
                return self._escalate(said, value)
            case "aliases":
                node = self._subject(said, actor=False) or self._thing(said)
                if name.key not in map(names.key, node.aliases):
                    register.alias(node, name.text)
                return f"{node.name} is also called {name.text}."
            case _:
                node, match = self._thing(said), _match(value)
                node.matches.append(match)
                return f"An item with {match} is about {node.name}."

    def _declare(self, said: MapStatement, kind: str) -> str:
        assert said.subject
        if kind == "person":
            known = self._register.find(said.subject, said, actor=True)
            node = known if known and known.is_actor else self._register.thing(said.subject, said, kind)
        else:
            node = self._register.thing(said.subject, said, kind)
        if kind in ("goal", "task"):
            node.keeper, node.done = node.keeper or self._register.author(said.file).id, said.done
            for link in names.links(said.values[-1]):
                if (path := self._register.path(link, said.file)).startswith("jobs/"):
                    node.jobs.append(job.name_of(path))
                elif (other := self._register.find(link, said, actor=False)) and other is not node:
                    self._join(said, node, "links to", other)
        if said.subject.within:
            return self._join(said, node, "part of", self._register.thing(said.subject.within, said))
        return f"{node.name} is {'the' if node.kind == 'owner' else 'a'} {'finished ' if node.done else ''}{node.kind}."

    def _escalate(self, said: MapStatement, value: str) -> str:
        start, steps = self._actor(said), []
        # A tick with a question open must stay cheap, so it reads no notes.
        climbs = start.kind == "role" and said.file not in self._notes
        if found := _CONDITION.search(names.masked(_first(value))):
            raise DeskError(f'A path has no conditions, such as "{found[0].strip()}".', "Put a remark after a dash.")
        for name, wait in _steps(value):
            known = self._register.find(name, said, actor=True)
            if climbs and not (known and known.kind in ("role", "owner")):
                self._register.refuse_slip(name)
            steps.append((self._register.actor(name, said), _wait(wait) if wait and climbs else None))
        for end, length in steps:
            self._join(said, start, "escalates to", end, length)
        path = ", then to ".join(
            end.name
            + (" (an outside person)" if end.kind == "person" else "")
            + (f" after {schedule.spoken(x)}" if x else "")
            for end, x in steps
        )
        if not climbs:
            return f"{start.name} escalates to {path}. Only a role's own docs can make a question climb."
        if all(length for _, length in steps):
            return f"An unanswered question of {start.name} goes to {path}."
        remark = 'No question climbs a step that has no wait. Add one, as in "after 4 hours".'
        if not said.loose:
            self._warn(said, remark)
        return f"{start.name} escalates to {path}. {remark}"

    def _links(self, said: MapStatement) -> None:
        author, is_prose = self._register.author(said.file), (said.file, said.line, said.text, True) not in self._told
        for link in names.links(said.text):
            path, other = self._register.path(link, said.file), self._register.find(link, said, actor=False)
            if path and not self._register.exists(path):
                self._warn(said, f"The link to {one_line(path, 200)} is broken. {self._mend(path, said.file)}")
            elif not (link.target or other):
                self._warn(said, f'The link to "{one_line(link.text, 80)}" is broken. Nothing has that name.')
            elif other and other.link in self._notes and is_prose and other is not author:
                self._tell(said, self._join(said, author, "links to", other), mapped=True)

    def _mend(self, path: str, file: str) -> str:
        paths = self._desk.files.modes
        same = [each for each in paths if basename(each).lower() == basename(path).lower()]
        near = get_close_matches(path, same[:200] or [each for each in paths if dirname(each) == dirname(path)][:200])
        found = next(iter(near or same), "")
        return f"Did you mean {relpath(found, dirname(file))}?" if found else "A path counts from this file's folder."

    def _is_known(self, said: MapStatement) -> bool:
        """Whether a plain sentence names only what is linked, or already on the map."""
        values = [names.name(each) for each in said.values]
        if said.key == "escalates to":
            if _CONDITION.search(names.masked(_first(said.values[0]))):
                return False
            values = [name for name, _ in _steps(said.values[0])]
            known = [self._register.find(each, said, actor=True) for each in values]
            if any(not (name.linked or (x and x.kind != "person")) for name, x in zip(values, known, strict=True)):
                return False
        # "`coder` only for crashes" begins with a name, and says more than the map can hold.
        elif any(
            names.bare(each) not in (name.text, f"the {name.text}")
            for each, name in zip(said.values, values, strict=True)
        ):
            return False
        named = [*values, *filter(None, [said.subject])]
        return bool(values) and all(each.linked or self._register.find(each, said, actor=False) for each in named)

    def _subject(self, said: MapStatement, *, actor: bool) -> Node | None:
        if said.subject is None:
            return self._register.author(said.file)
        return self._register.find(said.subject, said, actor=actor)

    def _actor(self, said: MapStatement) -> Node:
        if said.subject:
            return self._register.actor(said.subject, said)
        if not (node := self._register.author(said.file)).is_actor:
            raise DeskError(f"{node.name} is a {node.kind}, and this can be said only of a coworker or a person.")
        return node

    def _thing(self, said: MapStatement) -> Node:
        if said.subject:
            return self._register.thing(said.subject, said)
        if (node := self._register.author(said.file)).kind in ("role", "owner"):
            raise DeskError("It does not say of what.", "Indent it under a bullet that names the thing.")
        return node

    def _join(
        self, said: MapStatement, start: Node, relation: Relation, end: Node, wait: timedelta | None = None
    ) -> str:
        edge = Edge(start, relation, end, said.file, said.line, wait)
        first = self._edges.setdefault((start, relation, end), edge)
        if first.wait is None and wait:
            self._edges[start, relation, end] = edge
        elif wait and first.wait != wait:
            raise DeskError(f"{first.file}:{first.line} already has this step, with another wait.", "Keep one.")
        verb = "is part of" if relation == "part of" else relation
        person = start.kind == "person" and relation == "owns"
        what = " (all that those sensors show)" if end.kind == "source" else ""
        return f"{start.name}{' (an outside person)' if person else ''} {verb} {end.name}{what}."

    def _tell(self, said: MapStatement, reading: str, *, mapped: bool) -> None:
        self._told.setdefault((said.file, said.line, said.text, mapped), []).append(reading)

    def _warn(self, said: MapStatement, message: str) -> None:
        self.problems.append(Problem(said.file, said.line, "warning", message))


def _match(value: str) -> Match:
    found = re.fullmatch(r"([\w-]{1,40})(?:: | ?= ?)(.+)", value.strip("`"))
    match = Match(names.bare(found[2]), found[1].lower()) if found else Match(names.bare(value))
    if not re.search(r"\w", match.phrase) or len(match.phrase) > names.LONGEST:
        raise DeskError(f"Write words of up to {names.LONGEST} characters, or a field as in `labels: bug`.")
    return match


def _first(value: str) -> str:
    """Without the remark or the sentence that follows."""
    return next(iter(names.cut(value, rf"\. |{names.DASH}")), "")


def _steps(value: str) -> list[tuple[Name, str]]:
    """Each name on the path, with the words of its wait."""
    steps = []
    for step in names.cut(_first(value), _STEP) or [""]:
        found = _WAIT.search(names.masked(step))
        who, wait = (step[: found.start()], step[found.start(1) : found.end(1)]) if found else (step, "")
        steps.append((names.name(re.sub(r"(?i)^to ", "", who)), wait))
    return steps


def _wait(text: str) -> timedelta:
    said = re.sub(
        r"\b(?:another|more|further) ", "", re.sub(r"^another (?=day|hour|week)", "1 ", names.bare(text).lower())
    )
    said = re.sub(r"^an? (?=\d)", "", re.sub(r"^an? (?=\D)", "1 ", said))
    said = re.sub("|".join(rf"^{each}\b" for each in _COUNTS), lambda found: str(_COUNTS.index(found[0]) + 1), said)
    said = re.sub(r"^(\d{1,3}) ?(?:weeks?|w)$", lambda found: f"{int(found[1]) * 7}d", said)
    try:
        wait = schedule.duration(said)
    except DeskError:
        fix = 'Write minutes, hours, days or weeks by the clock, as in "after 4 hours".'
        raise DeskError(f'"{one_line(text, 40)}" is not a wait.', fix) from None
    if not _SHORTEST_WAIT <= wait <= timedelta(days=90):
        raise DeskError("A wait is from 10 minutes to 90 days.")
    return wait
