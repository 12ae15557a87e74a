"""What one role has in lasting memory: the assistant's files and its own, less what was forgotten."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta
from functools import cached_property

from quietdesk.base import words
from quietdesk.desk import entities
from quietdesk.desk.entities import Entity
from quietdesk.desk.load import Desk
from quietdesk.desk.reader import Reader
from quietdesk.ledger import fact_checks, memories
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.memory import facts, ranking
from quietdesk.memory.facts import Fact
from quietdesk.model.task import ASSISTANT
from quietdesk.rules import verdict

NOTES = re.compile(r"(assistant|coworkers/[^/]+)/(memory/)?memory\.md", re.IGNORECASE)
_NOTICE = timedelta(days=7)


class RoleMemory:
    """With no `role`, it is the whole desk's."""

    def __init__(self, desk: Desk, role: str | None, transaction: LedgerTransaction, now: datetime) -> None:
        self.today = now.astimezone(desk.settings.timezone).date()
        self.gone = memories.forgotten(transaction)
        self._transaction = transaction
        self._files, self._role = desk.files, desk.roles[role] if role else None

    @cached_property
    def filed(self) -> list[Fact]:
        return [each for each in facts.read(self._files)[0] if self.sees(each.path)]

    @cached_property
    def facts(self) -> list[Fact]:
        """Those in use, with the review dates that the owner's answers have given them. The newest come first."""
        replaced = {(fact.folder, name) for fact in self.filed for name in fact.replaces}
        checked = fact_checks.latest(self._transaction)
        in_use = []
        for fact in self.filed:
            if (fact.folder, fact.name) in replaced or self.is_forgotten(fact.text):
                continue
            check = checked.get((fact.path, fact.text))
            if check is None or fact.review is None or fact.review > check.review:
                in_use.append(fact)
            elif not check.ended:
                # A fact that is being asked about again keeps the date of its last confirmation.
                in_use.append(replace(fact, review=check.confirmed_until or check.review))
        return sorted(in_use, key=lambda fact: fact.learned or date.max, reverse=True)

    @property
    def due(self) -> list[Fact]:
        """The role's own that are stale, or will be before the next weekly review."""
        found = [each for each in self.facts if self.owns(each) and each.is_stale(self.today + _NOTICE)]
        return sorted(found, key=lambda each: each.review or date.max)

    @cached_property
    def notes(self) -> dict[str, str]:
        """Each MEMORY.md, by path."""
        texts = Reader(self._files, [NOTES]).texts(NOTES)
        return {path: self._scrubbed(text) for path, text in texts.items() if self.sees(path) and text.strip()}

    def entities_in(self, text: str) -> list[Entity]:
        """In the order in which `text` first mentions them."""
        spaced, found = f" {ranking.stored(text)} ", []
        for each in self._entities:
            names = filter(None, map(ranking.stored, (each.name, *each.aliases)))
            if places := [place for name in names if (place := spaced.find(f" {name} ")) >= 0]:
                found.append((min(places), Entity(each.path, each.name, each.aliases, self._note(each))))
        return [each for _, each in sorted(found, key=lambda pair: pair[0])]

    @property
    def note_texts(self) -> dict[str, str]:
        """Each MEMORY.md and each note on a person or thing, by path, as a prompt has it."""
        return self.notes | {entity.path: self._note(entity) for entity in self._entities}

    def mentioning(self, what: str) -> list[str]:
        """The paths of the notes in which a run still sees an entry with each of these words."""
        stems, texts = set(words.stems(what)), self.note_texts
        return [path for path, text in texts.items() if any(stems <= set(words.stems(each)) for each in entries(text))]

    def named(self, what: str, also: Sequence[Fact] = ()) -> list[Fact]:
        """By its name or its sentence or, failing those, all that have each of these words or else rest on them."""
        stems, name = words.stems(what), what.strip(" `").rpartition("/")[2].removesuffix(".md")
        known = [*self.facts, *also]
        return (
            [each for each in known if each.name == name or words.same(each.stems, stems)]
            or [each for each in known if stems and set(stems) <= set(each.stems)]
            or [each for each in known if words.same(stems, words.stems(each.quote))]
        )

    def owns(self, fact: Fact) -> bool:
        return self._role is None or fact.path.startswith(f"{self._role.folder}/")

    def is_forgotten(self, text: str) -> bool:
        """Never by a file's name, which may be used again."""
        return bool(self.gone) and (self._is_gone(words.stems(text)) or any(text == each.text for each in self.gone))

    def _is_gone(self, stems: list[str]) -> bool:
        return any(words.same(stems, each) for each in self._gone_stems)

    @cached_property
    def _entities(self) -> list[Entity]:
        return [each for each in entities.read(self._files)[0] if self.sees(each.path)]

    @cached_property
    def _gone_stems(self) -> list[list[str]]:
        return [words.stems(each.text) for each in self.gone]

    def _scrubbed(self, text: str) -> str:
        """In the owner's own files, only the very sentence goes: a like one may be of somebody else."""
        return (memories.without(text, self._is_gone) if self.gone else text).strip()

    def _note(self, entity: Entity) -> str:
        """A note's sentences are of its subject, whether or not they name it."""
        names = (entity.name, *entity.aliases)
        subject = set(words.stems(" ".join(names)))
        gone = [[word for word in each if word not in subject] for each in self._gone_stems if subject & set(each)]

        def is_gone(stems: list[str]) -> bool:
            return any(words.same([word for word in stems if word not in subject], each) for each in gone)

        return memories.without(entity.text, is_gone) if gone else entity.text

    def sees(self, path: str) -> bool:
        role = self._role
        return role is None or (
            path.startswith((f"{ASSISTANT}/", f"{role.folder}/")) and not verdict.for_path(role.rules, path)
        )


def entries(text: str) -> Iterator[str]:
    """The paragraphs and top-level bullets of a MEMORY.md, each with its heading."""
    heading = ""
    for block in re.split(r"\n\s*\n|\n(?=[-*+] |#{1,6}\s)|\n\u00a7\n", text):
        if re.match(r"#{1,6}(?:\s|$)", block):
            heading, _, block = block.lstrip("#").partition("\n")
        if block := " ".join(block.split()).removeprefix("- "):
            yield f"{heading.strip()}: {block}" if heading else block
