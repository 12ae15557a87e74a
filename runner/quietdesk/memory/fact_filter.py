"""Which of a run's notions are worth the owner's time. The tool asks first, and publish asks again."""

import re
import unicodedata
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property

from quietdesk.base import words
from quietdesk.base.errors import DeskError
from quietdesk.base.text import one_line
from quietdesk.desk.role import Role
from quietdesk.ledger import memories
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.ledger.memories import Offer
from quietdesk.memory import facts, proposed_facts
from quietdesk.memory.facts import Fact
from quietdesk.memory.role_memory import RoleMemory, entries
from quietdesk.model.memory import MAX_FACT, MemoryRequest

_NO_SENTENCE = re.compile(
    r"#+ |[>{\[<|]|\$ |```|(?:[#$/`]|\d+[.)] ).*[^.]$"
    r"|(?:sudo|git|npm|npx|pip|curl|cd|ls|cat|rm|python3?|docker|quietdesk) |.*[:?\uff1a\uff1f]$"
    r"|[-*+_ ]*(?i:said by|date|review|about|replaces)[*_ ]*:|\*\*[^*]+\*\*$"
)
_IDLE = re.compile(
    r"(?:^|\b(?:found|was|today,?) |: |^there is )nothing (?:new|to (?:report|do|add|remember)|happened|changed)"
    r"|^(?:the )?heartbeat(?:\b|_)|^all (?:is |was )?quiet\b|^there (?:is|are|was|were) no (?:new|change|update)"
    r"|^no (?:new|news|changes?|updates?|further)\b"
    r"(?:\W*\w*\W*$|.*\b(?:today|yesterday|since|so far|was|were|found)\b)",
    re.IGNORECASE,
)
_JOINERS = "\u200c\u200d"


@dataclass(frozen=True)
class FilteredFact:
    offer: Offer
    new: Fact | None
    old: list[Fact]


class FactFilter:
    def __init__(self, role_memory: RoleMemory, role: Role, transaction: LedgerTransaction, run: str) -> None:
        self._role_memory, self._role, self._transaction, self._run = role_memory, role, transaction, run

    def take(self, memory_request: MemoryRequest) -> FilteredFact:
        """Raises DeskError to refuse. What it lets through counts against the run's later notions."""
        if memory_request.kind == "remember":
            sifted = self._remember(memory_request)
        else:
            old = self._one(memory_request.text)
            for each in (each for each in self._offers if each.name == old.name and each.kind != "remember"):
                if each.kind == memory_request.kind or each.run == self._run:
                    raise DeskError(f"The owner has already been asked whether to {each.kind} {old.name}.")
            if memory_request.kind == "renew" and old.path in self._ended:
                raise DeskError(f"A proposal to end {old.name} is waiting for the owner.")
            sifted = self._ending(old, memory_request)
        self._offers.append(sifted.offer)
        self._ended.update(each.path for each in sifted.old)
        return sifted

    def objection(self, text: str, quote: str = "") -> str | None:
        """Whether the owner has already said no to it."""
        stems, role_memory = words.stems(text), self._role_memory
        if role_memory.is_forgotten(text):
            return "The owner had that forgotten."
        # A fact that was merged and later replaced may become true again.
        accepted = {name for each in role_memory.filed for name in (each.name, *each.replaces)}
        for each in (each for each in self._offers if each.kind == "remember" and each.name not in accepted):
            other = words.stems(each.text)
            reworded = bool(quote) and words.split(quote) == words.split(each.quote) and each.run != self._run
            if words.same(stems, other) or (reworded and words.overlap(stems, other) >= 0.5):
                return "That was proposed before. The owner has it waiting, or has turned it down."
        return None

    def _remember(self, memory_request: MemoryRequest) -> FilteredFact:
        text, role_memory = _visible(memory_request.text).removeprefix("- "), self._role_memory
        stems = words.stems(text)
        if _NO_SENTENCE.match(text) or not _is_whole(text):
            raise DeskError("That is a fragment. A fact is one whole sentence that will make sense in a year.")
        if _IDLE.search(text):
            raise DeskError("That says only that nothing happened.")
        old = [self._one(each) for each in memory_request.replaces]
        for twin in (each for each in role_memory.facts if each not in old and words.same(stems, each.stems)):
            if twin in role_memory.due and not old:
                return self.take(MemoryRequest(kind="renew", text=twin.name, days=memory_request.days))
            raise DeskError(f"That is already known, as {twin.name}.", "To change it, name it under `replaces`.")
        if any(words.same(stems, words.stems(each)) for each in self._written):
            raise DeskError("That is already in MEMORY.md.")
        if why := self.objection(text, memory_request.quote):
            raise DeskError(why, "If the owner wants it after all, `quietdesk forget --undo WORDS` lets it be known.")
        path, review = (
            facts.path_for(self._role.folder, text, self._run),
            role_memory.today + timedelta(memory_request.days),
        )
        quote, about = _visible(memory_request.quote), _visible(memory_request.about)
        new = Fact(path, text, quote, memory_request.source, role_memory.today, review, about, _lineage(old))
        return FilteredFact(Offer(kind="remember", name=new.name, run=self._run, text=text, quote=quote), new, old)

    def _ending(self, old: Fact, memory_request: MemoryRequest) -> FilteredFact:
        offer = Offer(kind=memory_request.kind, name=old.name, run=self._run, text=old.text)
        if memory_request.kind == "forget":
            return FilteredFact(offer, None, [old])
        if old.review is None:
            raise DeskError(f"{old.name} never goes stale.")
        path = facts.path_for(self._role.folder, old.text, self._run)
        new = replace(
            old, path=path, review=self._role_memory.today + timedelta(memory_request.days), replaces=_lineage([old])
        )
        return FilteredFact(offer, new, [old])

    def _one(self, what: str) -> Fact:
        found = self._role_memory.named(what)
        if len(found) != 1:
            names = ", ".join(each.name for each in found[:10])
            raise DeskError(f"That could be any of {names}." if found else "There is no such fact. Look with `recall`.")
        if not self._role_memory.owns(found[0]):
            raise DeskError(f"{found[0].name} is the assistant's to change.")
        return found[0]

    @cached_property
    def _offers(self) -> list[Offer]:
        return memories.offered(self._transaction)

    @cached_property
    def _ended(self) -> set[str]:
        return {path for path, text in proposed_facts.files(self._transaction).items() if text is None}

    @cached_property
    def _written(self) -> list[str]:
        texts = self._role_memory.notes.values()
        return [part for text in texts for entry in entries(text) for part in (entry, entry.partition(": ")[2])]


def _visible(text: str) -> str:
    """The owner cannot accept what a page does not show, and a model would still read it."""
    hidden = (each for each in set(text) if unicodedata.category(each) == "Cf" or each >= "\U000e0000")
    return one_line(text.translate({ord(each): None for each in hidden if each not in _JOINERS}), MAX_FACT)


def _is_whole(text: str) -> bool:
    """In many languages two words make a sentence, and one word is enough to say something of the owner."""
    found = words.split(text)
    enough = len(found) >= (2 if text.endswith((".", "\u3002", "\u0964")) else 3)
    return enough and len(words.stems(text)) >= (1 if "owner" in found else 2)


def _lineage(old: list[Fact]) -> tuple[str, ...]:
    """The first name is kept, since that is the one under which the fact was proposed."""
    return tuple(dict.fromkeys(name for each in old for name in (*each.replaces[:1], each.name)))
