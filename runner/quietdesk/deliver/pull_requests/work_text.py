"""The title and body of a Work pull request: proposed memories, the newest result, then the day's highlights."""

import re
from collections.abc import Sequence
from zoneinfo import ZoneInfo

from quietdesk.base.files import Files
from quietdesk.base.text import clip, count, size
from quietdesk.deliver.pull_requests import item_text
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.ledger.state import PushedCommit
from quietdesk.model.memory import MemoryItem
from quietdesk.model.pull_request_content import Result
from quietdesk.services.forge import BODY_LIMIT

DROPPING = "Merging accepts these. `/drop N` turns one down for good."
_RESULTS = 20
_HIGHLIGHTS = 30
_ROOM_FOR_MEMORIES = 25_000


def contents(transaction: LedgerTransaction, landed: Sequence[PushedCommit]) -> tuple[list[Result], list[MemoryItem]]:
    """Oldest first, less what the owner has dropped."""
    results = list(map(Result.model_validate_json, transaction.read(each.commit.path for each in landed).values()))
    dropped = {number for each in landed for number in each.commit.dropped}
    memory_items = [
        memory_item for result in results for memory_item in result.memory_items if memory_item.number not in dropped
    ]
    return [result for result in results if result.number not in dropped], memory_items


def work(
    transaction: LedgerTransaction, landed: Sequence[PushedCommit], branch: Files, zone: ZoneInfo
) -> tuple[str, str]:
    kept, memory_items = contents(transaction, landed)
    memory_items = [memory_item for memory_item in memory_items if _stands(memory_item, branch)]
    deleted = {path for memory_item in memory_items for path, text in memory_item.files.items() if text is None}
    kept = [result for result in kept if result.path not in deleted]
    results, last = kept[::-1][:_RESULTS], landed[-1].commit.path
    newest = results[0] if results else Result.model_validate_json(transaction.content(last))
    opening = []
    if memory_items:
        opening = [
            "## Memory",
            "\n".join(item_text.fitted(list(map(str, memory_items)), _ROOM_FOR_MEMORIES, "item")),
            DROPPING,
        ]
    ending = [
        *_highlights(branch, max(newest.highlights)),
        "---",
        "Merge to keep this in the desk. Close to discard it.",
    ]
    room = BODY_LIMIT - 500 - size("\n\n".join([*opening, *ending]))
    sections = []
    for result in results:
        if result.number and (memory_items or landed[1:]):  # For /drop.
            result.heading += f" (item {result.number})"
        if (room := room - size(result.section()) - 2) < 0:
            break
        sections.append(result.section())
    if len(sections) < len(kept):
        sections.append(f"Under Files changed: {count(len(kept) - len(sections), 'more result')}.")
    names = clip(", ".join(dict.fromkeys(result.task for result in results or [newest])), 120)
    day = newest.at.astimezone(zone)
    return f"{newest.role.capitalize()}: {names} ({day.day} {day:%b})", "\n\n".join([*opening, *sections, *ending])


def memos_left_out(memory_items: Sequence[MemoryItem]) -> list[MemoryItem]:
    """Return the memories for which the body may have had no room."""
    sections = list(map(str, memory_items))
    fitting = item_text.fitted(sections, _ROOM_FOR_MEMORIES, "item")
    return [] if fitting == sections else list(memory_items[len(fitting) - 1 :])


def _stands(memory_item: MemoryItem, branch: Files) -> bool:
    """One that adds a fact is shown for as long as merging would add it."""
    if not memory_item.files:  # It forgets something that has no file of its own.
        return True
    added = [path in branch.modes for path, text in memory_item.files.items() if text]
    return any(added or [path not in branch.modes for path in memory_item.files])


def _highlights(branch: Files, path: str) -> list[str]:
    text = branch.read([path]).get(path, b"").decode(errors="replace")
    # A link that is relative to the file leads nowhere from a pull request.
    lines = [
        clip(re.sub(r" \(\[result\]\(\S+\)\)$", "", line), 300)
        for line in text.split("\n")
        if line.startswith(("- ", "  - "))
    ]
    return ["## The day's highlights", "\n".join(lines[-_HIGHLIGHTS:])] if lines else []


def memory_files(memory_items: Sequence[MemoryItem]) -> dict[str, bytes | None]:
    """Return the files that the memories write, with None for those that they delete."""
    files: dict[str, bytes | None] = {}
    for item in memory_items:
        for path, text in item.files.items():
            files[path] = text.encode() if text else None
    return files
