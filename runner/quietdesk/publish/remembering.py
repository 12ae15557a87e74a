"""What a run wants remembered, as numbered items for the owner; and the edits that would get round that."""

from collections.abc import Sequence
from datetime import datetime

from quietdesk.desk.load import Desk
from quietdesk.ledger import history, memories, talks
from quietdesk.ledger.branch import Page
from quietdesk.memory import facts, forget_requests, forgetting, skills, waiting
from quietdesk.memory.facts import Fact
from quietdesk.memory.shelf import Shelf, entries
from quietdesk.memory.sifting import Sieve, Sifted
from quietdesk.model.bundle import Change
from quietdesk.model.errors import DeskError
from quietdesk.model.markdown import literal
from quietdesk.model.memory import Memo, Notion
from quietdesk.model.run import Run
from quietdesk.model.text import code, one_line

_SOURCES = {
    "owner": "You said",
    "outside": "**Outside text** said",
    "unverified": "**Not found in what the run was given**",
}


class Remembering:
    def __init__(self, page: Page, desk: Desk, run: Run, now: datetime) -> None:
        self.memos: list[Memo] = []
        self.remarks: list[str] = []
        self._page, self._desk, self._run, self._now = page, desk, run, now
        self._role = desk.roles[run.task.role]
        self._shelf = self._shelved()
        self._sieve = Sieve(self._shelf, self._role, page, run.id)

    def take(self, notions: Sequence[Notion]) -> None:
        for notion in notions:
            try:
                if notion.kind == "forget":
                    self._forget(notion)
                else:
                    self._offer(self._sieve.take(notion))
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

    def _shelved(self) -> Shelf:
        return Shelf(self._desk, self._role.name, self._page, self._now)

    def _wants_a_skill(self) -> bool:
        """The turn before counts, since the owner may be saying yes to an offer."""
        task, job = self._run.task, self._desk.job_of(self._run.task)
        if not task.is_owners:
            return bool(job and skills.ordered_by(job.prompt))
        revised = self._page.state.review(task.revises)
        if revised and any(skills.is_part(path) for each in revised.landed for path in each.effect.paths):
            return True
        talk = talks.of(self._page.state, task.address).runs[-1:] if task.kind == "chat" else []
        before = history.runs(self._page, [run for thread, run in talk if thread == task.thread])
        return skills.asked_for([task.text, *(text for run in before for text in (run.task.text, run.answer))])

    def _take_file(self, change: Change) -> None:
        try:
            fact = facts.parse(change.path, (change.content or b"").decode(errors="replace"))
        except DeskError as error:
            self.remarks.append(f"A memory was left out. {error}")
        else:
            self.take([Notion(kind="remember", text=fact.text, quote=one_line(fact.quote, 500))])

    def _objection(self, change: Change) -> str | None:
        if not (change.content and "memory" in change.path.lower()) or self._run.task.revises:
            return None
        before = self._desk.files.read([change.path]).get(change.path, b"")
        old, new = (set(entries(each.decode(errors="replace"))) for each in (before, change.content))
        added = [part for entry in new - old for part in (entry, entry.partition(": ")[2])][:400]
        return next(filter(None, map(self._sieve.objection, added)), None)

    def _forget(self, notion: Notion) -> None:
        """Forget at once what the owner's message asks to have forgotten. Anything else can only be proposed."""
        what = notion.text
        fact = forgetting.meant(self._shelf, self._page, what)
        subject = forget_requests.find(self._page, self._run.task, fact, what)
        if subject is None and fact is None:
            self.remarks.append(f'Not forgotten: {code(what)}. If you want that, write "forget" and those words.')
            return
        if subject is None:
            self._propose_forgetting(notion)
            return
        entry = forgetting.entry_for(fact, what, subject or what, self._now)
        entry.number = self._page.state.items + 1
        account = forgetting.forget(self._page, self._desk, entry, self._run)
        files = self._ending([fact]) if fact and self._shelf.owns(fact) else {}
        lines = [f"**Forgotten** at your word: {literal(entry.text)}", *account.lines]
        lines.append("Dropping this, or closing its pull request, brings it back.")
        memo = self._add("\n".join(lines), files | dict.fromkeys(account.results))
        memo.struck_highlights = account.highlights
        self._shelf = self._shelved()

    def _propose_forgetting(self, notion: Notion) -> None:
        """A job's proposal only deletes the fact's file. A message may have asked in words that were not recognised."""
        sifted = self._sieve.take(notion)
        memo = self._offer(sifted)
        if self._run.task.is_owners:
            entry = forgetting.entry_for(sifted.old[0], notion.text, "", self._now)
            entry.number = memo.number
            memo.shown += "\n" + forgetting.propose(self._page, self._desk, entry, self._run)

    def _offer(self, sifted: Sifted) -> Memo:
        memories.offer(self._page, sifted.offer)
        new, kind = sifted.new, sifted.offer.kind
        lines = [f"**{kind.capitalize()}**{f' until {new.review}' if new else ''}: {literal(sifted.offer.text)}"]
        lines += [_grounds(new or sifted.old[0])]
        lines += [f"About: {literal(new.about)}"] if new and new.about and kind == "remember" else []
        lines += [f"In place of: {literal(each.text)}" for each in sifted.old if kind == "remember"]
        return self._add("\n".join(lines), self._ending(sifted.old) | ({new.path: new.file()} if new else {}))

    def _ending(self, old: Sequence[Fact]) -> dict[str, str | None]:
        """A renewal that is still waiting would bring the fact back under another name."""
        proposed = waiting.facts(waiting.files(self._page, self.memos)) if old else []
        renewals = [new for new in proposed for each in old if new.text == each.text and each.name in new.replaces]
        return dict.fromkeys(each.path for each in (*old, *renewals))

    def _add(self, shown: str, files: dict[str, str | None]) -> Memo:
        self._page.state.items += 1
        self.memos.append(Memo(number=self._page.state.items, shown=shown, files=files))
        return self.memos[-1]


def _grounds(fact: Fact) -> str:
    if not fact.quote:
        return "**It rests on no quotation.**"
    return f"{_SOURCES[fact.source]}, {fact.learned or 'undated'}: \u201c{literal(fact.quote)}\u201d"
