"""The title and body of an import's pull requests."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import accumulate, islice, takewhile
from zoneinfo import ZoneInfo

from quietdesk.admin.importing.import_scan import ImportItem, ImportScan, Part, SkippedItem
from quietdesk.admin.importing.placing import Placed
from quietdesk.admin.importing.source import name_of
from quietdesk.base import schedule
from quietdesk.base.markdown.escaping import inert, literal
from quietdesk.base.schedule.once import Once
from quietdesk.base.text import abridged, clip, code, count, one_line, utf16_length
from quietdesk.deliver.pull_requests import item_text
from quietdesk.desk.job import Job
from quietdesk.desk.load import Desk

ROOM = 40_000
_ROOM_FOR_SKIPPED = 20_000
_ROOM_FOR_FILE = 4_000
_TOO_LONG = "**Too long to show here.** Read it under Files changed before you merge."
_MAX_REMARKS = 12
_OPENINGS: dict[Part, str] = {
    "identity": "SOUL.md reaches every run. A file in context/ is opened when a run needs it.",
    "jobs": "A job that is on starts to run once you merge, so switch it off in {title} then. Its results come as "
    "pull requests and in your chat, and are sent nowhere else. It has only the tools in TOOLS.md.",
    "skills": "A run is told of each skill, and reads one when it fits.",
    "coworkers": "It starts work once you merge.",
    "memory": "A model wrote these, so each is marked as **outside text** and not as your word. "
    "Read them before you merge.",
}


def title(scan: ImportScan, batch: Sequence[Placed]) -> str:
    first = batch[0].item
    if first.part == "identity":
        contents = "identity and context"
    elif first.part == "coworkers":
        contents = f"the coworker {name_of(first.destination)}"
    else:
        nouns = Counter(_noun(placed.item) for placed in batch)
        contents = " and ".join(count(number, noun) for noun, number in nouns.items())
    return f"Import from {scan.title}: {contents}"


def _noun(item: ImportItem) -> str:
    if item.part == "memory":
        return "fact" if item.text else "note"
    if item.part == "skills":
        return "skill"
    return "job" if item.destination.startswith("jobs/") else "eval"


def compose(
    scan: ImportScan, batch: Sequence[Placed], skipped: Sequence[SkippedItem], before: Desk, after: Desk
) -> str:
    """Return the body of a batch's pull request. `before` and `after` are the desk without the import and with it."""
    sections = []
    number = 1
    for placed in batch:
        sections.append(section(scan, placed, number, before, after))
        number += len(placed.changes)
    part = batch[0].item.part
    separator = "\n" if part == "memory" else "\n\n"
    paragraphs = [
        f"Merge to accept this, or close to turn it down. {_OPENINGS[part].format(title=scan.title)}",
        separator.join(item_text.sections_that_fit(sections, ROOM, "item")),
        "To leave out an item, reply `/drop N` or `/drop 2, 5` in chat or on GitHub, or delete its file on the branch. "
        "This expires in seven days.",
    ]
    if skipped:
        paragraphs += ["## What did not come across", _skipped_list(skipped)]
    return "\n\n".join(paragraphs)


def _skipped_list(skipped: Sequence[SkippedItem]) -> str:
    lines = [f"- {inert(line)}" for line in skipped_lines(skipped)]
    running_sizes = accumulate(utf16_length(line) + 1 for line in lines)
    fitting = sum(total < _ROOM_FOR_SKIPPED for total in running_sizes)
    if fitting < len(lines):
        lines = [*lines[:fitting], "- And more, which `quietdesk import` prints."]
    return "\n".join(lines)


def skipped_lines(skipped: Sequence[SkippedItem]) -> Iterator[str]:
    """Yield a line for each reason, with all that was skipped for it."""
    names_by_reason = defaultdict(list)
    for item in skipped:
        names_by_reason[item.why].append(_path_or_words(item.what))
    for reason, names in names_by_reason.items():
        yield f"{', '.join(abridged(names, 30))}: {_escaped(reason)}"


def section(scan: ImportScan, placed: Placed, number: int, before: Desk, after: Desk) -> str:
    """Return an item's part of the body. Each of its files has a number, beginning at `number`."""
    item = placed.item
    if item.text:
        return _fact_bullet(item, number)
    has_several_files = len(placed.changes) > 1
    lines = [f"From {_path_or_words(item.origin)}.", *_when_it_runs(scan, item, after)]
    lines += abridged([f"**Note:** {_escaped(remark)}" for remark in item.remarks], _MAX_REMARKS)
    numbers = str(number)
    if has_several_files:
        numbers += f" to {number + len(placed.changes) - 1}"
        lines.append(_file_list(placed, number))
    bullets = "\n".join(f"- {line}" for line in abridged(lines, 40))
    texts = item_text.sections_that_fit(
        _file_texts(item, before, has_several_files=has_several_files), 4 * _ROOM_FOR_FILE, "file"
    )
    whole = "\n\n".join([f"### {numbers}. {code(item.destination)}", bullets, *texts])
    # The sections of memory are joined as the lines of a list, and a heading needs a blank line.
    return f"\n{whole}" if item.part == "memory" else whole


def _fact_bullet(item: ImportItem, number: int) -> str:
    bullet = f"- **{number}.** {literal(item.text)}"
    if item.destination.startswith("coworkers/"):
        bullet += f" ({item.destination.split('/')[1]})"
    return bullet


def _file_list(placed: Placed, first_number: int) -> str:
    files = []
    for number, (path, content) in enumerate(placed.changes.items(), first_number):
        name = code(path.removeprefix(f"{placed.item.destination}/"))
        files.append(f"{number} {name} (deleted)" if content is None else f"{number} {name}")
    return f"Files: {clip(', '.join(files), 3_000)}."


def _file_texts(item: ImportItem, before: Desk, *, has_several_files: bool) -> list[str]:
    """Return the text of each file that is shown. A lone file is shown as an edit of the one that it replaces."""
    # Every file of a coworker says what it may do. A skill is known by its first.
    paths = list(item.paths) if item.part == "coworkers" else list(item.paths)[:1]
    old = {} if has_several_files else before.files.read(paths)
    texts = []
    for path in paths:
        text = item_text.show_edit(old.get(path), item.paths[path])
        if utf16_length(text) > _ROOM_FOR_FILE:
            text = _TOO_LONG
        if has_several_files:
            text = f"{code(name_of(path))}\n\n{text}"
        texts.append(text)
    return texts


def _when_it_runs(scan: ImportScan, item: ImportItem, desk: Desk) -> Iterator[str]:
    """Yield lines on a coworker's mode and its jobs' schedules, or on a job's schedule."""
    if item.part == "coworkers":
        role = desk.roles[name_of(item.destination)]
        yield f"Its mode is **{role.authority.mode}**."
        for job in desk.jobs.values():
            if job.role == role.name:
                yield f"**{job.name}**. {_describe_schedule(job, desk, scan.now)}"
    elif item.destination.startswith("jobs/"):
        name = item.destination.removeprefix("jobs/").removesuffix(".md")
        if name in desk.jobs:
            yield _describe_schedule(desk.jobs[name], desk, scan.now)


def _describe_schedule(job: Job, desk: Desk, now: datetime) -> str:
    if not job.triggers:
        return "It runs when its sensors have news." if job.watches else "**It has no schedule**, and runs when asked."
    zone = _display_zone(job, desk)
    first = job.triggers[0].schedule
    if len(job.triggers) == 1 and isinstance(first, Once):
        opening = "It runs" if job.schedules else "**Off.** It would run"
        return f"{opening} once, on {schedule.format_local_with_year(first.instant, zone, now)} ({zone.key})."
    opening = "Next" if job.schedules else "**Off.** It would run"
    times = list(islice(job.times(now), 3))
    text = f"{opening}: {', '.join(_local_time(time, zone, now) for time in times)} ({zone.key})."
    runs_a_day = len(list(takewhile(lambda time: time < times[0] + timedelta(days=1), job.times(now))))
    if runs_a_day > 6:
        text += f" That is **{runs_a_day} model runs a day**, if ticks come so often."
    return text


def _display_zone(job: Job, desk: Desk) -> ZoneInfo:
    """Return the zone of a job's schedules if they share one, and else the desk's."""
    schedules = job.schedules or [trigger.schedule for trigger in job.triggers]
    zones = {when.zone for when in schedules}
    return zones.pop() if len(zones) == 1 else desk.settings.timezone


def _local_time(time: datetime, zone: ZoneInfo, now: datetime) -> str:
    text = schedule.format_local(time, zone)
    year = time.astimezone(zone).year
    if year != now.astimezone(zone).year:
        text += f" in {year}"
    return text


def _path_or_words(what: str) -> str:
    """Return a path as code, and anything with a space as plain words."""
    return literal(clip(what, 200)) if " " in what else code(clip(what, 200))


def _escaped(text: str) -> str:
    """Return a text in which nothing is markup but for a short code span, since it may quote the source."""
    return re.sub(r"\\`([\w -]+)\\`", r"`\1`", literal(one_line(text, 400)))
