"""The title and body of a Work pull request: proposed memories, the newest result, then the day's highlights."""

import re
from collections.abc import Sequence
from zoneinfo import ZoneInfo

from quietdesk.deliver import shown
from quietdesk.forge.base import BODY_LIMIT
from quietdesk.ledger.branch import Page
from quietdesk.ledger.state import Landed
from quietdesk.model.effects import Result
from quietdesk.model.files import Files
from quietdesk.model.memory import Memo
from quietdesk.model.text import clip, count, size

DROPPING = "Merging accepts these. `/drop N` turns one down for good."
_RESULTS = 20
_HIGHLIGHTS = 30
_ROOM_FOR_MEMORIES = 25_000


def contents(page: Page, landed: Sequence[Landed]) -> tuple[list[Result], list[Memo]]:
    """Oldest first, less what the owner has dropped."""
    results = list(map(Result.model_validate_json, page.read(each.effect.path for each in landed).values()))
    dropped = {number for each in landed for number in each.effect.dropped}
    memos = [memo for result in results for memo in result.memos if memo.number not in dropped]
    return [result for result in results if result.number not in dropped], memos


def work(page: Page, landed: Sequence[Landed], branch: Files, zone: ZoneInfo) -> tuple[str, str]:
    kept, memos = contents(page, landed)
    memos = [memo for memo in memos if _stands(memo, branch)]
    deleted = {path for memo in memos for path, text in memo.files.items() if text is None}
    kept = [result for result in kept if result.path not in deleted]
    results, last = kept[::-1][:_RESULTS], landed[-1].effect.path
    newest = results[0] if results else Result.model_validate_json(page.content(last))
    opening = []
    if memos:
        opening = ["## Memory", "\n".join(shown.fitted(list(map(str, memos)), _ROOM_FOR_MEMORIES, "item")), DROPPING]
    ending = [
        *_highlights(branch, max(newest.highlights)),
        "---",
        "Merge to keep this in the desk. Close to discard it.",
    ]
    room = BODY_LIMIT - 500 - size("\n\n".join([*opening, *ending]))
    sections = []
    for result in results:
        if result.number and (memos or landed[1:]):  # For /drop.
            result.heading += f" (item {result.number})"
        if (room := room - size(result.section()) - 2) < 0:
            break
        sections.append(result.section())
    if len(sections) < len(kept):
        sections.append(f"Under Files changed: {count(len(kept) - len(sections), 'more result')}.")
    names = clip(", ".join(dict.fromkeys(result.task for result in results or [newest])), 120)
    day = newest.at.astimezone(zone)
    return f"{newest.role.capitalize()}: {names} ({day.day} {day:%b})", "\n\n".join([*opening, *sections, *ending])


def memos_left_out(memos: Sequence[Memo]) -> list[Memo]:
    """Return the memories for which the body may have had no room."""
    sections = list(map(str, memos))
    fitting = shown.fitted(sections, _ROOM_FOR_MEMORIES, "item")
    return [] if fitting == sections else list(memos[len(fitting) - 1 :])


def _stands(memo: Memo, branch: Files) -> bool:
    """One that adds a fact is shown for as long as merging would add it."""
    if not memo.files:  # It forgets something that has no file of its own.
        return True
    added = [path in branch.modes for path, text in memo.files.items() if text]
    return any(added or [path not in branch.modes for path in memo.files])


def _highlights(branch: Files, path: str) -> list[str]:
    text = branch.read([path]).get(path, b"").decode(errors="replace")
    # A link that is relative to the file leads nowhere from a pull request.
    lines = [
        clip(re.sub(r" \(\[result\]\(\S+\)\)$", "", line), 300)
        for line in text.split("\n")
        if line.startswith(("- ", "  - "))
    ]
    return ["## The day's highlights", "\n".join(lines[-_HIGHLIGHTS:])] if lines else []
