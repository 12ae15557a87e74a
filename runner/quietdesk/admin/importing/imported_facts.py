"""Imported memory as facts, through the same sieve as what a run proposes."""

from collections import Counter
from collections.abc import Iterator

from quietdesk.admin.importing import record, source_secrets
from quietdesk.admin.importing.import_scan import ImportItem, ImportScan, MemoryEntry
from quietdesk.admin.importing.placing import AGAIN, Placed, Placer
from quietdesk.base import words
from quietdesk.base.errors import DeskError
from quietdesk.base.text import count, one_line
from quietdesk.desk.load import Desk
from quietdesk.ledger import memories
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.memory.fact_filter import FactFilter
from quietdesk.memory.role_memory import RoleMemory
from quietdesk.model.memory import MAX_FACT, MemoryRequest

MAX_FACTS = 300
_DAYS = 180
_A_WEEK = 10
"""The owner is asked to renew so many a week, so no more than that go stale together."""


def facts(
    scan: ImportScan, desk: Desk, transaction: LedgerTransaction, placer: Placer, run: str, *, again: bool
) -> Iterator[Placed]:
    """`desk` has the imported coworkers in it."""
    earlier = {each.run for each in record.read(transaction)}
    if again:
        memories.lift(
            transaction, [], [each for each in memories.offered(transaction) if each.run in earlier - placer.open_runs]
        )
    offered = {each.text: each.run for each in memories.offered(transaction) if each.run in earlier}
    sieves: dict[str, tuple[RoleMemory, FactFilter]] = {}
    taken, passed = list[tuple[str, list[str]]](), Counter[str]()
    for entry in scan.entries:
        folder, text = placer.moved.get(entry.folder, entry.folder), _sentence(entry)
        if (role := desk.roles.get(folder.rpartition("/")[2])) is None:
            passed["Their coworker is not in the desk."] += 1
            continue
        if folder not in sieves:
            role_memory = RoleMemory(desk, role.name, transaction, scan.now)
            sieves[folder] = role_memory, FactFilter(role_memory, role, transaction, run)
        (role_memory, fact_filter), stems = sieves[folder], words.stems(text)
        if source_secrets.REMOVED in text or scan.source.keys.are_in(text):
            scan.leave("memory", entry.origin, "It holds a secret.")
        elif role_memory.is_forgotten(text) or memories.scrub(text, role_memory.gone) != text:
            scan.leave("memory", entry.origin, "You had that forgotten.")
        elif any(each.text == text for each in role_memory.filed):
            placer.tally["in the desk already"] += 1
        elif offered.get(text) in placer.open_runs:
            placer.tally["waiting in a pull request"] += 1
        elif text in offered:
            passed[f"Each was proposed before, and was turned down or expired. {AGAIN}"] += 1
        elif len(taken) == MAX_FACTS:
            passed[f"An import brings {MAX_FACTS} facts at most. Run it once more for the next."] += 1
        else:
            with scan.trying("memory", f'{entry.origin} "{one_line(entry.text, 80)}"'):
                if len(text) > MAX_FACT:
                    raise DeskError(f"It has a sentence of more than {MAX_FACT} characters.")
                if entry.text.endswith((":", "?")) or not words.stems(entry.text):
                    raise DeskError("That is a fragment.")
                if any(words.same(stems, each) for whose, each in taken if whose == folder):
                    raise DeskError("It repeats an earlier entry.")
                days, about = _DAYS + len(taken) // _A_WEEK * 7, f"imported from {scan.title}"
                sifted = fact_filter.take(
                    MemoryRequest(kind="remember", text=text, source="outside", about=about, days=days)
                )
                if sifted.new is None or sifted.old:
                    raise DeskError("That is already known.")
                taken.append((folder, stems))
                files = {"": sifted.new.file().encode()}
                yield Placed(ImportItem("memory", entry.origin, sifted.new.path, files, text=sifted.new.text))
    for why, number in passed.items():
        scan.leave("memory", count(number, "remembered item"), why)


def _sentence(entry: MemoryEntry) -> str:
    """A fact is read alone, so it takes its heading with it."""
    if not entry.about or words.holds(entry.text, entry.about):
        return entry.text
    return f"{entry.about}: {entry.text}"
