"""Forgetting at the owner's word. It holds at once, from the ledger, whenever the file itself is deleted."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path

from quietdesk.desk.load import Desk
from quietdesk.ledger import fact_checks, history, memories, outbox
from quietdesk.ledger.branch import Page
from quietdesk.ledger.memories import Forgotten, Turn
from quietdesk.ledger.state import Effect
from quietdesk.memory import facts, forget_requests, waiting
from quietdesk.memory.facts import Fact
from quietdesk.memory.shelf import Shelf
from quietdesk.model import words
from quietdesk.model.errors import DeskError
from quietdesk.model.markdown import literal
from quietdesk.model.run import Run
from quietdesk.model.text import abridged, code, count, one_line

_DOCUMENT = re.compile(r"(assistant|coworkers|jobs)/.+\.(md|txt)", re.IGNORECASE)
_RECORD = re.compile(r"(assistant|coworkers/[^/]+)/(results|highlights)/.+")


def meant(shelf: Shelf, page: Page, what: str) -> Fact | None:
    """It may be one that is only proposed so far. None if it is no fact, but something that was only said."""
    filed, proposed = {each.text for each in shelf.filed}, waiting.facts(waiting.files(page))
    proposed = [each for each in proposed if shelf.sees(each.path) and not shelf.is_forgotten(each.text)]
    found = shelf.named(what, [each for each in proposed if each.text not in filed])
    if found[1:]:
        lines = "".join(f"\n- {each.name}: {one_line(each.text, 100)}" for each in found[:10])
        raise DeskError(f"That could be any of {len(found)} facts. Name one:{lines}")
    if not (found or words.stems(what)):
        raise DeskError("That is too little to go by.", "Give the fact's name, or its main words.")
    return found[0] if found else None


def entry_for(fact: Fact | None, what: str, subject: str, now: datetime) -> Forgotten:
    """Return the entry that forgets a fact or, if there is none, the words `what`."""
    if fact is None:
        return Forgotten(at=now, text=what, subject=subject)
    return Forgotten(at=now, text=fact.text, quote=fact.quote, name=fact.name, subject=subject)


def forget(page: Page, desk: Desk, entry: Forgotten, request: Run | None = None) -> list[str]:
    """Enter a forgetting, with all that it hides. Return lines that tell the owner what went and what remains.

    `request` is the run that answered the owner's request, unless that came from the command line.
    """
    entry = entry.model_copy(deep=True)
    runs = _giving_runs(page, entry)
    entry.turns = [Turn(run=run.id, role=run.task.role, at=run.at) for run in runs]
    earlier_turns = len(runs)
    if request:
        runs.append(request)
        entry.turns.append(_ending_turn(page, entry, request))
        entry.address = request.task.address
    entry.reminders = _reminders(page, entry, runs)
    merged, proposed = _files_holding(desk, entry), _proposed_files_holding(page, entry)
    entry.files = [path for path in (*merged, *proposed) if _RECORD.fullmatch(path)]

    before = Shelf(desk, None, page, entry.at).note_texts
    memories.forget(page, entry)
    shelf = Shelf(desk, None, page, entry.at)

    lines = [
        f"Also out of prompts, from {code(path)}: {literal(sentence.removeprefix('- '))}"
        for path, sentence in _sentences_lost(before, shelf.note_texts)
    ]
    if earlier_turns:
        lines.append(
            f"Also out of prompts and search: {count(earlier_turns, 'earlier message')}, and what was replied."
        )
    return [*lines, *_what_remains(desk, shelf, entry, merged, proposed)]


def _holds(text: str, entry: Forgotten) -> bool:
    return memories.scrub(text, [entry]) != text


def _giving_runs(page: Page, entry: Forgotten) -> list[Run]:
    """Return the runs for the owner's messages that have the entry's words, or that led to the fact."""
    proposing = {offer.run for offer in memories.offered(page) if offer.kind == "remember" and offer.text == entry.text}
    runs = [run for run in history.read(page, page.paths("runs/")) if run.task.is_owners and run.at <= entry.at]
    return [run for run in runs if run.id in proposing or _holds(run.task.text, entry)]


def _ending_turn(page: Page, entry: Forgotten, request: Run) -> Turn:
    message = "\n".join(forget_requests.own_words(page, request.task))
    says_more = forget_requests.says_more(message, f"{entry.text} {entry.subject}")
    return Turn(
        run=request.id, role=request.task.role, at=request.at, keeps_result=says_more and request.task.address is None
    )


def _reminders(page: Page, entry: Forgotten, runs: Sequence[Run]) -> list[int]:
    """Return the numbers of the reminders that have the entry's words, or that the receipt of one of `runs` quotes."""
    receipts = [remark for run in runs for remark in run.remarks]
    return [
        letter.number
        for letter in outbox.reminders(page.state)
        if _holds(outbox.read(page, letter), entry) or any(line.endswith(letter.reminder) for line in receipts)
    ]


def _files_holding(desk: Desk, entry: Forgotten) -> list[str]:
    """Return the desk's documents that have the entry's words, or a turn's result or a link to it."""
    paths = [path for path in desk.files.modes if _DOCUMENT.fullmatch(path) and not facts.PATH.fullmatch(path)]
    endings = [f"-{turn.run[-8:]}.md" for turn in entry.turns]
    holding = []
    for path, content in desk.files.read(sorted(paths)).items():
        text = content.decode(errors="replace")
        if any(ending in path or ending in text for ending in endings) or _holds(text, entry):
            holding.append(path)
    return holding


def _proposed_files_holding(page: Page, entry: Forgotten) -> list[str]:
    """Return the results and highlights that hold the entry, of those that wait for the owner's merge."""
    hidden = memories.hidden_runs([entry])
    holding = []
    for result in waiting.results(page):
        if result.run in hidden or _holds(result.file(), entry):
            holding += [result.path, *result.highlights]
    return holding


def _sentences_lost(before: dict[str, str], after: dict[str, str]) -> list[tuple[str, str]]:
    """Return each path and sentence that the notes had before, and no longer have."""
    lost = []
    for path, text in before.items():
        kept = set(memories.sentences(after.get(path, "")))
        lost += [(path, line) for line in memories.sentences(text) if line not in kept and memories.GONE not in line]
    return lost


def _what_remains(
    desk: Desk, shelf: Shelf, entry: Forgotten, merged: Sequence[str], proposed: Sequence[str]
) -> list[str]:
    lines = []
    in_prompts = shelf.mentioning(entry.subject or entry.text)
    role_docs = {path for role in desk.roles.values() for path in role.docs}
    in_prompts += [path for path in merged if path in role_docs and path not in shelf.note_texts]
    if in_prompts:
        lines.append(f"Such words are still in {_listed(in_prompts)}, which runs are given.")
    other_facts = [fact.text for fact in shelf.facts if _holds(fact.text, entry)]
    lines += [f"Still remembered: {literal(text)}" for text in abridged(other_facts, 5)]
    lines += [f"Reminder {number} will still go off. /cancel {number} ends it." for number in entry.reminders]
    places = []
    if stored := [path for path in merged if path not in in_prompts]:
        places.append(_listed(stored))
    if proposed:
        places.append("a result that waits for your merge")
    places.append("the messages and pull requests that were sent")
    lines.append(f"It is not erased from {', '.join(places)}, the ledger or Git history.")
    return lines


def _listed(paths: Sequence[str]) -> str:
    return ", ".join(abridged([code(path) for path in paths], 5))


def restore(page: Page, effects: Iterable[Effect], now: datetime) -> None:
    """Undo the forgettings among the effects of a pull request that the owner has closed, and say so."""
    numbers = {memo.number for result in waiting.results_of(page, effects) for memo in result.memos}
    if not numbers:
        return
    restored = [entry for entry in memories.forgotten(page) if entry.number in numbers]
    memories.lift(page, restored)
    for entry in restored:
        if entry.address:
            text = f"Its pull request was closed, so this is no longer forgotten: {literal(entry.text)}"
            outbox.reply(page, entry.address, text, now)


def awaits_verdict(page: Page) -> bool:
    """Return whether closing one of the open pull requests would undo a forgetting."""
    landed = [each.effect for review in page.state.reviews if review.kind == "work" for each in review.landed]
    numbers = {entry.number for entry in memories.forgotten(page) if entry.number} if landed else set()
    if not numbers:
        return False
    return any(memo.number in numbers for result in waiting.results_of(page, landed) for memo in result.memos)


def undo(page: Page, what: str) -> list[str]:
    """Lift each forgetting, refusal and ending that has these words, and return their texts."""
    stems = set(words.stems(what))

    def fits(name: str, text: str) -> bool:
        return name == what or bool(stems and stems <= set(words.stems(text)))

    gone = [each for each in memories.forgotten(page) if fits(each.name, each.text)]
    offers = [each for each in memories.offered(page) if fits(each.name, each.text)]
    memories.lift(page, gone, offers)
    checks = fact_checks.read(page)
    ended = [fact for check in checks for fact in check.facts if fact.ended and fits(Path(fact.path).stem, fact.text)]
    for fact in ended:
        fact.ended = False
    if ended:
        fact_checks.write(page, checks)
    texts = [entry.text for entry in gone] + [offer.text for offer in offers] + [fact.text for fact in ended]
    return list(dict.fromkeys(texts))
