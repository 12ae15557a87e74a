"""Forgetting at the owner's word. It holds at once, from the ledger, whenever the file itself is deleted."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from quietdesk.base import words
from quietdesk.base.errors import DeskError
from quietdesk.base.markdown.escaping import literal
from quietdesk.base.text import abridged, code, count, one_line
from quietdesk.desk.load import Desk
from quietdesk.ledger import fact_checks, history, memories, outbox
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.ledger.memories import Forgotten, Turn
from quietdesk.ledger.state import PendingCommit
from quietdesk.memory import facts, forget_requests, proposed_facts
from quietdesk.memory.facts import Fact
from quietdesk.memory.role_memory import RoleMemory
from quietdesk.model.memory import without_highlights
from quietdesk.model.run import Run

_DOCUMENT = re.compile(r"(assistant|coworkers|jobs)/.+\.(md|txt)", re.IGNORECASE)
_RECORD = re.compile(r"(assistant|coworkers/[^/]+)/(results|highlights)/.+")


def meant(role_memory: RoleMemory, transaction: LedgerTransaction, what: str) -> Fact | None:
    """It may be one that is only proposed so far. None if it is no fact, but something that was only said."""
    filed, proposed = {each.text for each in role_memory.filed}, proposed_facts.facts(proposed_facts.files(transaction))
    proposed = [each for each in proposed if role_memory.sees(each.path) and not role_memory.is_forgotten(each.text)]
    found = role_memory.named(what, [each for each in proposed if each.text not in filed])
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


@dataclass
class Account:
    """What a forgetting did, and what its item in a Work pull request is to do."""

    lines: list[str] = field(default_factory=list)
    """For the owner: what went, and what remains."""
    results: list[str] = field(default_factory=list)
    """The paths of the results to delete."""
    highlights: dict[str, list[str]] = field(default_factory=dict)
    """By file: how each highlight to take out begins."""


def forget(transaction: LedgerTransaction, desk: Desk, entry: Forgotten, request: Run | None = None) -> Account:
    """Enter a forgetting, with all that it hides.

    `request` is the run that answered the owner's request, unless that came from the command line.
    """
    giving = _giving_runs(transaction, entry)
    documents = _documents(transaction, desk)
    entry = _completed(transaction, entry, giving, request, documents)
    before = RoleMemory(desk, None, transaction, entry.at).note_texts
    memories.forget(transaction, entry)
    role_memory = RoleMemory(desk, None, transaction, entry.at)

    # A role's pull request changes only that role's files.
    own_runs = [run for run in giving if request and run.task.role == request.task.role]
    account = _records_of(own_runs, desk, documents)
    for path, sentence in _sentences_lost(before, role_memory.note_texts):
        account.lines.append(f"Also out of prompts, from {code(path)}: {literal(sentence.removeprefix('- '))}")
    if giving:
        went = f"Also out of prompts and search: {count(len(giving), 'earlier message')}, and what was replied."
        if account.results:
            went += f" Merging deletes {_listed(account.results)}."
        account.lines.append(went)
    left = {
        path: without_highlights(text, account.highlights.get(path, []))
        for path, text in documents.items()
        if path not in account.results
    }
    account.lines += _what_remains(desk, role_memory, entry, _paths_holding(left, entry))
    return account


def propose(transaction: LedgerTransaction, desk: Desk, entry: Forgotten, request: Run) -> str:
    """Keep a forgetting for when its item is merged. Return a line that tells the owner what else would go."""
    giving = _giving_runs(transaction, entry)
    entry = _completed(transaction, entry, giving, request, _documents(transaction, desk))
    memories.write_proposed(transaction, [*memories.proposed(transaction), entry])
    earlier = f" and {count(len(giving), 'earlier one')}" if giving else ""
    return f"It stays unless you merge this. Then it leaves prompts and search, with this message{earlier}."


def _completed(
    transaction: LedgerTransaction,
    entry: Forgotten,
    giving: Sequence[Run],
    request: Run | None,
    documents: Mapping[str, str],
) -> Forgotten:
    """Return a copy of an entry that lists the turns, reminders and files that it hides."""
    entry = entry.model_copy(deep=True)
    runs = list(giving)
    entry.turns = [Turn(run=run.id, role=run.task.role, at=run.at) for run in giving]
    if request:
        runs.append(request)
        entry.turns.append(_ending_turn(transaction, entry, request))
        entry.address = request.task.address
    entry.reminders = _reminders(transaction, entry, runs)
    entry.files = [path for path in _paths_holding(documents, entry) if _RECORD.fullmatch(path)]
    return entry


def _states(text: str, entry: Forgotten) -> bool:
    return memories.scrub(text, [entry]) != text


def _mentions(text: str, entry: Forgotten) -> bool:
    return memories.scrub_dated(text, [entry], entry.at) != text


def _giving_runs(transaction: LedgerTransaction, entry: Forgotten) -> list[Run]:
    """Return the runs for the owner's messages that state what is forgotten, or that led to the fact."""
    proposing = {
        offer.run for offer in memories.offered(transaction) if offer.kind == "remember" and offer.text == entry.text
    }
    runs = [
        run
        for run in history.read(transaction, transaction.paths("runs/"))
        if run.task.is_owners and run.at <= entry.at
    ]
    return [run for run in runs if run.id in proposing or _states(run.task.text, entry)]


def _ending_turn(transaction: LedgerTransaction, entry: Forgotten, request: Run) -> Turn:
    message = "\n".join(forget_requests.own_words(transaction, request.task))
    says_more = forget_requests.says_more(message, f"{entry.text} {entry.subject}")
    return Turn(
        run=request.id, role=request.task.role, at=request.at, keeps_result=says_more and request.task.address is None
    )


def _reminders(transaction: LedgerTransaction, entry: Forgotten, runs: Sequence[Run]) -> list[int]:
    """Return the numbers of the reminders that have the entry's words, or that the receipt of one of `runs` quotes."""
    receipts = [remark for run in runs for remark in run.remarks]
    return [
        outgoing.number
        for outgoing in outbox.reminders(transaction.state)
        if _mentions(outbox.read(transaction, outgoing), entry)
        or any(line.endswith(outgoing.reminder) for line in receipts)
    ]


def _documents(transaction: LedgerTransaction, desk: Desk) -> dict[str, str]:
    """Return the desk's texts other than facts, by path, as they would be with the Work pull requests merged."""
    paths = [path for path in desk.files.modes if _DOCUMENT.fullmatch(path) and not facts.PATH.fullmatch(path)]
    documents = {path: content.decode(errors="replace") for path, content in desk.files.read(sorted(paths)).items()}
    for result in proposed_facts.results(transaction):
        documents[result.path] = result.file()
        for path, lines in result.lines().items():
            documents[path] = "\n".join([documents.get(path, ""), *lines])
    return documents


def _result_ending(run_id: str) -> str:
    return f"-{run_id[-8:]}.md"


def _paths_holding(documents: Mapping[str, str], entry: Forgotten) -> list[str]:
    """Return the paths of the documents that have the entry's words, or a turn's result or a link to it."""
    endings = [_result_ending(turn.run) for turn in entry.turns]
    return [
        path
        for path, text in documents.items()
        if any(ending in path or ending in text for ending in endings) or _mentions(text, entry)
    ]


def _records_of(runs: Sequence[Run], desk: Desk, documents: Mapping[str, str]) -> Account:
    """Return an account with the results and highlights that these runs left."""
    account = Account()
    for run in runs:
        folder = desk.roles[run.task.role].folder
        own_results = [path for path in documents if path.startswith(f"{folder}/results/")]
        account.results += [path for path in own_results if path.endswith(_result_ending(run.id))]
        time = run.at.astimezone(desk.settings.timezone)
        day = f"{folder}/highlights/{time:%Y-%m-%d}.md"
        account.highlights.setdefault(day, []).append(f"- {time:%H:%M} **{run.task.name}**")
    return account


def _sentences_lost(before: dict[str, str], after: dict[str, str]) -> list[tuple[str, str]]:
    """Return each path and sentence that the notes had before, and no longer have."""
    lost = []
    for path, text in before.items():
        kept = set(memories.sentences(after.get(path, "")))
        lost += [(path, line) for line in memories.sentences(text) if line not in kept and memories.GONE not in line]
    return lost


def _what_remains(desk: Desk, role_memory: RoleMemory, entry: Forgotten, holding: Sequence[str]) -> list[str]:
    """Return lines that say where the entry's words still are. `holding` lists the documents that have them."""
    lines = []
    in_prompts = role_memory.mentioning(entry.subject or entry.text)
    role_docs = {path for role in desk.roles.values() for path in role.docs}
    given = [path for path in holding if path in role_docs or path.startswith("jobs/")]
    in_prompts += [path for path in given if path not in role_memory.note_texts]
    if in_prompts:
        lines.append(f"Such words are still in {_listed(in_prompts)}, which runs are given.")
    if readable := [path for path in holding if path not in in_prompts and path not in entry.files]:
        lines.append(f"It is still written in {_listed(readable)}, which a run can open.")
    other_facts = [fact.text for fact in role_memory.facts if _mentions(fact.text, entry)]
    lines += [f"Still remembered: {literal(text)}" for text in abridged(other_facts, 5)]
    lines += [f"Reminder {number} will still go off. /cancel {number} ends it." for number in entry.reminders]
    places = "sent messages, pull requests, the ledger or Git history"
    if records := [path for path in holding if path in entry.files]:
        places = f"{_listed(records)}, {places}"
    lines.append(f"It is not erased from {places}.")
    return lines


def _listed(paths: Sequence[str]) -> str:
    return ", ".join(abridged([code(path) for path in paths], 5))


def restore(transaction: LedgerTransaction, effects: Iterable[PendingCommit], now: datetime) -> None:
    """Undo the forgettings among the effects of a pull request that the owner has closed, and say so."""
    numbers = {
        memory_item.number
        for result in proposed_facts.results_of(transaction, effects)
        for memory_item in result.memory_items
    }
    if not numbers:
        return
    _take_proposed(transaction, numbers)
    restored = [entry for entry in _restorable(transaction) if entry.number in numbers]
    memories.lift(transaction, restored)
    for entry in restored:
        if entry.address:
            text = f"Its pull request was closed, so this is no longer forgotten: {literal(entry.text)}"
            outbox.reply(transaction, entry.address, text, now)


def confirm(transaction: LedgerTransaction, effects: Sequence[PendingCommit]) -> None:
    """Enter the proposed forgettings among the effects of a pull request that the owner has merged."""
    dropped = {number for pending in effects for number in pending.dropped}
    for result in proposed_facts.results_of(transaction, effects):
        for entry in _take_proposed(transaction, {memory_item.number for memory_item in result.memory_items}):
            if entry.number not in dropped:
                entry.files += [result.path, *result.highlights]
                memories.forget(transaction, entry)


def _take_proposed(transaction: LedgerTransaction, numbers: set[int]) -> list[Forgotten]:
    """Remove the proposed forgettings with these numbers from the ledger, and return them."""
    proposed = memories.proposed(transaction) if numbers else []
    taken = [entry for entry in proposed if entry.number in numbers]
    if taken:
        memories.write_proposed(transaction, [entry for entry in proposed if entry not in taken])
    return taken


def _restorable(transaction: LedgerTransaction) -> list[Forgotten]:
    """Return the forgettings that closing a pull request would undo.

    A stored entry with no turns was made on the promise that it holds whatever becomes of its pull request.
    """
    return [entry for entry in memories.forgotten(transaction) if entry.number and entry.turns]


def awaits_verdict(transaction: LedgerTransaction) -> bool:
    """Return whether the end of one of the open pull requests would change what is forgotten."""
    landed = [each.commit for review in transaction.state.reviews if review.kind == "work" for each in review.pushed]
    if not landed:
        return False
    numbers = {entry.number for entry in (*_restorable(transaction), *memories.proposed(transaction))}
    if not numbers:
        return False
    return any(
        memory_item.number in numbers
        for result in proposed_facts.results_of(transaction, landed)
        for memory_item in result.memory_items
    )


def undo(transaction: LedgerTransaction, what: str) -> list[str]:
    """Lift each forgetting, refusal and ending that has these words, and return their texts."""
    stems = set(words.stems(what))

    def fits(name: str, text: str) -> bool:
        return name == what or bool(stems and stems <= set(words.stems(text)))

    gone = [each for each in memories.forgotten(transaction) if fits(each.name, each.text)]
    offers = [each for each in memories.offered(transaction) if fits(each.name, each.text)]
    memories.lift(transaction, gone, offers)
    checks = fact_checks.read(transaction)
    ended = [fact for check in checks for fact in check.facts if fact.ended and fits(Path(fact.path).stem, fact.text)]
    for fact in ended:
        fact.ended = False
    if ended:
        fact_checks.write(transaction, checks)
    texts = [entry.text for entry in gone] + [offer.text for offer in offers] + [fact.text for fact in ended]
    return list(dict.fromkeys(texts))
