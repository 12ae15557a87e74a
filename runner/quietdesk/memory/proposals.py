"""What a run wants remembered, as numbered items for the owner; and the edits that would get round that."""

from collections.abc import Sequence
from datetime import datetime

from quietdesk.base.errors import DeskError
from quietdesk.base.markdown.escaping import literal
from quietdesk.base.text import code, one_line
from quietdesk.desk.load import Desk
from quietdesk.ledger import conversations, history, memories
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.memory import facts, forget_requests, forgetting, proposed_facts, skills
from quietdesk.memory.fact_filter import FactFilter, FilteredFact
from quietdesk.memory.facts import Fact
from quietdesk.memory.role_memory import RoleMemory, entries
from quietdesk.model.bundle import Change
from quietdesk.model.memory import MemoryItem, MemoryRequest
from quietdesk.model.run import Run

_SOURCES = {
    "owner": "You said",
    "outside": "**Outside text** said",
    "unverified": "**Not found in what the run was given**",
}


class MemoryProposals:
    def __init__(self, transaction: LedgerTransaction, desk: Desk, run: Run, now: datetime) -> None:
        self.memos: list[MemoryItem] = []
        self.remarks: list[str] = []
        self._transaction, self._desk, self._run, self._now = transaction, desk, run, now
        self._role = desk.roles[run.task.role]
        self._role_memory = self._shelved()
        self._sieve = FactFilter(self._role_memory, self._role, transaction, run.id)

    def take(self, notions: Sequence[MemoryRequest]) -> None:
        for memory_request in notions:
            try:
                if memory_request.kind == "forget":
                    self._forget(memory_request)
                else:
                    self._offer(self._sieve.take(memory_request))
            except DeskError as error:
                self.remarks.append(f"A memory was left out. {one_line(error.message)}")

    def sift_edits(self, changes: Sequence[Change]) -> list[Change]:
        """Those that may go into a Decision."""
        kept, copies = [], skills.near_copies(changes, self._desk.files)
        asked = any(skills.is_part(each.path) for each in changes) and self._wants_a_skill()
        for change in changes:
            if facts.PATH.fullmatch(change.path):
                self._take_file(change)
            elif skills.is_part(change.path) and not asked:
                like = f" It is nearly the same as {code(copies[change.path])}." if change.path in copies else ""
                self.remarks.append(f"Not proposed: {code(change.path)}, because you did not ask for a skill.{like}")
            elif why := self._objection(change):
                self.remarks.append(f"Not proposed: changes to {code(change.path)}, for a line in them. {why}")
            else:
                kept.append(change)
        return kept

    def _shelved(self) -> RoleMemory:
        return RoleMemory(self._desk, self._role.name, self._transaction, self._now)

    def _wants_a_skill(self) -> bool:
        """The turn before counts, since the owner may be saying yes to an offer."""
        task, job = self._run.task, self._desk.job_of(self._run.task)
        if not task.is_owners:
            return bool(job and skills.ordered_by(job.prompt))
        revised = self._transaction.state.review(task.revises)
        if revised and any(skills.is_part(path) for each in revised.pushed for path in each.commit.paths):
            return True
        talk = conversations.of(self._transaction.state, task.address).runs[-1:] if task.traits.is_conversation else []
        before = history.runs(self._transaction, [run for thread, run in talk if thread == task.thread])
        return skills.asked_for([task.text, *(text for run in before for text in (run.task.text, run.answer))])

    def _take_file(self, change: Change) -> None:
        try:
            fact = facts.parse(change.path, (change.content or b"").decode(errors="replace"))
        except DeskError as error:
            self.remarks.append(f"A memory was left out. {error}")
        else:
            self.take([MemoryRequest(kind="remember", text=fact.text, quote=one_line(fact.quote, 500))])

    def _objection(self, change: Change) -> str | None:
        if not (change.content and "memory" in change.path.lower()) or self._run.task.revises:
            return None
        before = self._desk.files.read([change.path]).get(change.path, b"")
        old, new = (set(entries(each.decode(errors="replace"))) for each in (before, change.content))
        added = [part for entry in new - old for part in (entry, entry.partition(": ")[2])][:400]
        return next(filter(None, map(self._sieve.objection, added)), None)

    def _forget(self, memory_request: MemoryRequest) -> None:
        """Forget at once what the owner's message asks to have forgotten. Anything else can only be proposed."""
        what = memory_request.text
        fact = forgetting.meant(self._role_memory, self._transaction, what)
        subject = forget_requests.find(self._transaction, self._run.task, fact, what)
        if subject is None and fact is None:
            self.remarks.append(f'Not forgotten: {code(what)}. If you want that, write "forget" and those words.')
            return
        if subject is None:
            self._propose_forgetting(memory_request)
            return
        entry = forgetting.entry_for(fact, what, subject or what, self._now)
        entry.number = self._transaction.state.items + 1
        account = forgetting.forget(self._transaction, self._desk, entry, self._run)
        files = self._ending([fact]) if fact and self._role_memory.owns(fact) else {}
        lines = [f"**Forgotten** at your word: {literal(entry.text)}", *account.lines]
        lines.append("Dropping this, or closing its pull request, brings it back.")
        memory_item = self._add("\n".join(lines), files | dict.fromkeys(account.results))
        memory_item.struck_highlights = account.highlights
        self._role_memory = self._shelved()

    def _propose_forgetting(self, memory_request: MemoryRequest) -> None:
        """A job's proposal only deletes the fact's file. A message may have asked in words that were not recognised."""
        sifted = self._sieve.take(memory_request)
        memory_item = self._offer(sifted)
        if self._run.task.is_owners:
            entry = forgetting.entry_for(sifted.old[0], memory_request.text, "", self._now)
            entry.number = memory_item.number
            memory_item.shown += "\n" + forgetting.propose(self._transaction, self._desk, entry, self._run)

    def _offer(self, sifted: FilteredFact) -> MemoryItem:
        memories.offer(self._transaction, sifted.offer)
        new, kind = sifted.new, sifted.offer.kind
        lines = [f"**{kind.capitalize()}**{f' until {new.review}' if new else ''}: {literal(sifted.offer.text)}"]
        lines += [_grounds(new or sifted.old[0])]
        lines += [f"About: {literal(new.about)}"] if new and new.about and kind == "remember" else []
        lines += [f"In place of: {literal(each.text)}" for each in sifted.old if kind == "remember"]
        return self._add("\n".join(lines), self._ending(sifted.old) | ({new.path: new.file()} if new else {}))

    def _ending(self, old: Sequence[Fact]) -> dict[str, str | None]:
        """A renewal that is still waiting would bring the fact back under another name."""
        proposed = proposed_facts.facts(proposed_facts.files(self._transaction, self.memos)) if old else []
        renewals = [new for new in proposed for each in old if new.text == each.text and each.name in new.replaces]
        return dict.fromkeys(each.path for each in (*old, *renewals))

    def _add(self, shown: str, files: dict[str, str | None]) -> MemoryItem:
        self._transaction.state.items += 1
        self.memos.append(MemoryItem(number=self._transaction.state.items, shown=shown, files=files))
        return self.memos[-1]


def _grounds(fact: Fact) -> str:
    if not fact.quote:
        return "**It rests on no quotation.**"
    return f"{_SOURCES[fact.source]}, {fact.learned or 'undated'}: \u201c{literal(fact.quote)}\u201d"
