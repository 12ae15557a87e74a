"""The title and body of an import's pull requests."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import accumulate, islice, takewhile

from quietdesk.admin.importing.import_scan import ImportScan, Part, SkippedItem
from quietdesk.admin.importing.placing import Placed
from quietdesk.base import schedule
from quietdesk.base.markdown.escaping import inert, literal
from quietdesk.base.schedule.once import Once
from quietdesk.base.text import abridged, clip, code, count, one_line, size
from quietdesk.deliver.pull_requests import item_text
from quietdesk.desk.job import Job
from quietdesk.desk.load import Desk

ROOM = 40_000
_ROOM_FOR_LEFT = 20_000
_SHOWN = 4_000
_LONG = "**Too long to show here.** Read it under Files changed before you merge."
_REMARKS = 12
_OPENINGS: dict[Part, str] = {
    "identity": "SOUL.md reaches every run. A file in context/ is opened when a run needs it.",
    "jobs": "A job that is on starts to run once you merge, so switch it off in {title} then. Its results come as "
    "pull requests and in your chat, and are sent nowhere else. It has only the tools in TOOLS.md.",
    "skills": "A run is told of each skill, and reads one when it fits.",
    "coworkers": "It starts work once you merge.",
    "memory": "A model wrote these, so each is marked as **outside text** and not as your word. "
    "Read them before you merge.",
}


def title(scan: ImportScan, placed: Sequence[Placed]) -> str:
    first, tally = placed[0].item, Counter(map(_noun, placed))
    named = {"identity": "identity and context", "coworkers": f"the coworker {first.home.rpartition('/')[2]}"}
    counted = " and ".join(count(number, noun) for noun, number in tally.items())
    return f"Import from {scan.title}: {named.get(first.part, counted)}"


def _noun(placed: Placed) -> str:
    item = placed.item
    if item.part == "memory":
        return "fact" if item.text else "note"
    return "skill" if item.part == "skills" else "job" if item.home.startswith("jobs/") else "eval"


def compose(scan: ImportScan, placed: Sequence[Placed], left: Sequence[SkippedItem], before: Desk, after: Desk) -> str:
    part, sections, number = placed[0].item.part, [], 1
    for each in placed:
        sections.append(section(scan, each, number, before, after))
        number += len(each.changes)
    parts = [
        f"Merge to accept this, or close to turn it down. {_OPENINGS[part].format(title=scan.title)}",
        ("\n" if part == "memory" else "\n\n").join(item_text.fitted(sections, ROOM, "item")),
        "To leave out an item, reply `/drop N` or `/drop 2, 5` in chat or on GitHub, or delete its file on the branch. "
        "This expires in seven days.",
    ]
    if left:
        lines = [f"- {inert(line)}" for line in grouped(left)]
        kept = lines[: sum(total < _ROOM_FOR_LEFT for total in accumulate(size(line) + 1 for line in lines))]
        more = ["- And more, which `quietdesk import` prints."] if len(kept) < len(lines) else []
        parts += ["## What did not come across", "\n".join([*kept, *more])]
    return "\n\n".join(parts)


def grouped(left: Sequence[SkippedItem]) -> Iterator[str]:
    """Those with one reason share a line."""
    by_reason = defaultdict(list)
    for each in left:
        by_reason[each.why].append(_named(each.what))
    for why, names in by_reason.items():
        yield f"{', '.join(abridged(names, 30))}: {_plain(why)}"


def section(scan: ImportScan, placed: Placed, number: int, before: Desk, after: Desk) -> str:
    item, last = placed.item, number + len(placed.changes) - 1
    if item.text:
        whose = f" ({item.home.split('/')[1]})" if item.home.startswith("coworkers/") else ""
        return f"- **{number}.** {literal(item.text)}{whose}"
    lines = [f"From {_named(item.origin)}."]
    if item.part == "coworkers":
        role = after.roles[item.home.rpartition("/")[2]]
        lines.append(f"Its mode is **{role.authority.mode}**.")
        for job in (each for each in after.jobs.values() if each.role == role.name):
            lines.append(f"**{job.name}**. {_when(scan, job, after)}")
    elif item.home.startswith("jobs/") and (found := after.jobs.get(item.home[5:-3])):
        lines.append(_when(scan, found, after))
    lines += abridged([f"**Note:** {_plain(each)}" for each in item.remarks], _REMARKS)
    if last > number:
        listed = enumerate(placed.changes.items(), number)
        files = [
            f"{n} {code(path.removeprefix(f'{item.home}/'))}{' (deleted)' if new is None else ''}"
            for n, (path, new) in listed
        ]
        lines.append(f"Files: {clip(', '.join(files), 3_000)}.")
    # Every file of a coworker says what it may do. A skill is known by its first.
    paths = list(item.paths)[: None if item.part == "coworkers" else 1]
    old, texts = before.files.read(paths), []
    for path in paths:
        text = item_text.edit(old.get(path) if last == number else None, item.paths[path])
        texts.append(
            (f"{code(path.rpartition('/')[2])}\n\n" if last > number else "")
            + (text if size(text) <= _SHOWN else _LONG)
        )
    heading = f"### {number}{f' to {last}' if last > number else ''}. {code(item.home)}"
    about = "\n".join(f"- {line}" for line in abridged(lines, 40))
    whole = "\n\n".join([heading, about, *item_text.fitted(texts, 4 * _SHOWN, "file")])
    return f"\n{whole}" if item.part == "memory" else whole


def _when(scan: ImportScan, job: Job, desk: Desk) -> str:
    if not job.triggers:
        return "It runs when its sensors have news." if job.watches else "**It has no schedule**, and runs when asked."
    zones = {each.zone for each in job.schedules or [trigger.schedule for trigger in job.triggers]}
    zone = zones.pop() if len(zones) == 1 else desk.settings.timezone
    times = list(islice(job.times(scan.now), 3))
    year = scan.now.astimezone(zone).year
    said = [
        schedule.local(each, zone) + (f" in {each.astimezone(zone).year}" if each.astimezone(zone).year != year else "")
        for each in times
    ]
    if len(job.triggers) == 1 and isinstance(job.triggers[0].schedule, Once):
        when = schedule.dated(job.triggers[0].schedule.instant, zone, scan.now)
        return f"{'It runs' if job.schedules else '**Off.** It would run'} once, on {when} ({zone.key})."
    day = len(list(takewhile(lambda each: each < times[0] + timedelta(1), job.times(scan.now))))
    often = f" That is **{day} model runs a day**, if ticks come so often." if day > 6 else ""
    return f"{'Next' if job.schedules else '**Off.** It would run'}: {', '.join(said)} ({zone.key}).{often}"


def _named(what: str) -> str:
    """A path, or words."""
    return literal(clip(what, 200)) if " " in what else code(clip(what, 200))


def _plain(text: str) -> str:
    """It may quote the source, so nothing in it is markup but for a short code span."""
    return re.sub(r"\\`([\w -]+)\\`", r"`\1`", literal(one_line(text, 400)))
