"""RITUALS.md: what a coworker does by the clock, when it works, and the tempo that it aims for."""

import re
import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from zoneinfo import ZoneInfo

from quietdesk.base.errors import DeskError, Problem
from quietdesk.base.markdown.bullets import Bullet, Outline, outline
from quietdesk.base.schedule import Schedule
from quietdesk.base.schedule.once import Once
from quietdesk.desk import hours, job_schedule
from quietdesk.desk.hours import Hours
from quietdesk.desk.job_schedule import JobSchedule
from quietdesk.model.task import NEWS
from quietdesk.model.task_kinds import TASK_KINDS
from quietdesk.rules.boundaries import RuleEntry
from quietdesk.rules.parsing.stray_lines import strays, unmarked

RESERVED = (NEWS, *(name for name, kind in TASK_KINDS.items() if kind.origin != "job"))
"""The names of a coworker's other tasks."""

_LONGEST_WHEN = 200
_MOST_LINES = 1000
_HOURS = re.compile(r"[*_`]*(?:work(?:ing)?|office) hours[*_` ]*+(?:[:=][*_` ]*|$|(?:are )?(?=.*\d))(.*)", re.I)
_TEMPO = re.compile(r"[\W_]*tempo\b", re.IGNORECASE)
_SEPARATOR = re.compile(r"(?:(?<!\d):|:(?!\d))[*_]*(?= |$)|:(?=[^\W\d])| (?:--?|->|[\u2013\u2192]) |\u2014")
_UNTIMED = re.compile(r"[\W_]*(?:(?:every|each) (?:tick|run|wake)|on|upon|when|whenever|after)\b", re.IGNORECASE)
_TIMELIKE = re.compile(
    r"[\W_]*(?:every|each|twice|once|\d)|.{0,40}?(?:\d:\d\d|\d ?[ap]m\b|(?:mon|tues|wednes|thurs|fri|satur|sun)day"
    r"|(?:dai|week|month|hour|night|quarter|year)ly)",
    re.IGNORECASE,
)
_DAYS_OR_PERIOD = re.compile(r"\b(?:mon|tue|wed|thu|fri|sat|sun|week|daily|day|every|each|once)")
_FILLER = {"a", "an", "the", "and", "or", "of", "to", "for", "in", "on", "with", "that", "which", "what", "any"}
_FIX = 'Write "Monday 10:00: what to do", "09:00 daily: ..." or "Every 2 hours: ...".'


@dataclass(frozen=True)
class Ritual:
    name: str
    prompt: str
    schedules: tuple[Schedule | Once, ...]
    fixed: bool
    """Whether it names a time of day."""
    line: int = 1


@dataclass(frozen=True)
class Rituals:
    rituals: tuple[Ritual, ...] = ()
    hours: Hours | None = None
    tempo: tuple[str, ...] = ()
    entries: tuple[RuleEntry, ...] = ()
    warnings: tuple[Problem, ...] = ()


def parse(file: str, text: str, zone: ZoneInfo) -> Rituals:
    if text.count("\n") > _MOST_LINES:
        raise DeskError(f"This is over {_MOST_LINES} lines.", "Move the detail to a skill.", file=file)
    read = outline(file, text)
    working, about_hours = _hours(file, read, zone)
    reading = f"the working hours are {working or 'unlimited'}"
    entries = {each.line: RuleEntry(file, each.line, each.text, True, reading) for each in about_hours}
    rituals: dict[str, Ritual] = {}
    tempo, warnings = [], []

    def note(bullet: Bullet, reading: str, *, enforced: bool = False) -> None:
        entries.setdefault(bullet.line, RuleEntry(file, bullet.line, bullet.text, enforced, reading))

    for top in read.bullets:
        if top.line in entries:
            continue
        if any(map(_TEMPO.match, top.headings)) or (_TEMPO.match(top.text) and top.children):
            for each in top.walk():
                if each.text and each.line not in entries and not (each.children and _TEMPO.match(each.text)):
                    tempo.append(each.text)
                note(each, "a target that the role is shown; for a hard limit, use BOUNDARIES.md")
            continue
        when, what = _split(top, zone, working)
        task = "\n".join([what, *_nested(top)]).strip()
        if when and not when.schedules:
            beneath, warning = "its times can be read in several ways", f"This bullet is only advice. {when.caveat}"
        elif when and task:
            name = _name(task, rituals)
            condition = f"\n\nDo this only {when.condition}. Otherwise call `noop`." if when.condition else ""
            rituals[name] = Ritual(name, task + condition, when.schedules, when.fixed, top.line)
            judged = "; each run judges the condition for itself" if condition else ""
            note(top, f"the ritual {name} runs {when.reading}{judged}", enforced=True)
            warning, beneath = when.caveat, f"it is part of the prompt of {name}"
        else:
            beneath, warning = _why_advice(top.text, timed=bool(when))
            if not (warning or _UNTIMED.match(top.text)) and job_schedule.of_ritual(_heading(top), zone, working):
                warning = f"A heading schedules nothing, so this bullet is only advice. {_FIX}"
        for each in top.walk():
            note(each, beneath)
        if warning:
            warnings.append(Problem(file, top.line, "warning", warning))
    heads = {heading for top in read.bullets for heading in top.headings}
    for line in (each for each in strays(read) if each.line not in entries and each.text not in heads):
        if all(_split(line, zone, working)):
            message = 'This has no effect, because it is not a bullet. Start the line with "- ".'
            warnings += [Problem(file, line.line, "warning", message)]
    ordered = tuple(entry for _, entry in sorted(entries.items()))
    return Rituals(tuple(rituals.values()), working, tuple(tempo), ordered, tuple(warnings))


def _hours(file: str, read: Outline, zone: ZoneInfo) -> tuple[Hours | None, list[Bullet]]:
    """The hours, and the lines that give them: one that begins "Working hours:", or those beneath such a label."""
    said: list[tuple[Bullet, str]] = []
    settings = []
    bullets = [each for top in read.bullets for each in top.walk()]
    for line in sorted([*read.titles, *read.prose, *bullets], key=lambda each: each.line):
        label = _HOURS.match(line.headings[-1]) if line.headings else None
        if found := _HOURS.match(line.text) or _HOURS.match(unmarked(line.text)):
            values = [(line, found[1])] if found[1] else [(each, each.text) for each in line.children]
            if not values and not any(line.text in each.headings for each in (*read.prose, *bullets)):
                values = [(line, "")]
            settings += [line] if values else []
            said += [(line, ""), *values] if line.children and not found[1] else values
        elif label and not label[1] and (line in read.bullets or (line in read.prose and re.search(r"\d", line.text))):
            said.append((line, line.text))
    if len(settings) > 1:
        fix = 'Keep one line, with ";" between its parts.'
        raise DeskError("The working hours are set twice.", fix, file=file, line=settings[1].line)
    parts = []
    for line, words in said:
        try:
            parts += [hours.parse(words, zone)] if words or not line.children else []
        except DeskError as error:
            raise DeskError(error.message, file=file, line=line.line) from None
    limited = [each for each in parts if each]
    if len({each.zone.key for each in limited}) > 1:
        raise DeskError("The working hours are in two time zones.", "Use one.", file=file, line=said[-1][0].line)
    spans = tuple(span for each in limited for span in each.spans)
    return Hours(spans, limited[0].zone) if limited and all(parts) else None, [line for line, _ in said]


def _split(bullet: Bullet, zone: ZoneInfo, working: Hours | None) -> tuple[JobSchedule | None, str]:
    """The longest opening that reads as a time, since "Mon - Fri 09:00: ..." holds a separator of its own."""
    text = re.sub(r"^\[[ xX]\] ", "", bullet.text)
    cuts = [found.span() for found in _SEPARATOR.finditer(text) if found.start() <= _LONGEST_WHEN][:4]
    whole = [(len(text), len(text))] if not cuts and len(text) <= _LONGEST_WHEN else []
    for start, end in [*whole, *reversed(cuts)]:
        words = text[:start]
        if when := job_schedule.of_ritual(words, zone, working):
            # Under the heading "Monday", a bare "10:00" is not every day.
            if bullet.headings and when.fixed and _is_only_times(words, zone):
                when = job_schedule.of_ritual(f"{_heading(bullet)} {words}", zone, working) or when
            return when, text[end:].strip()
    return None, text


def _is_only_times(words: str, zone: ZoneInfo) -> bool:
    """Return whether `words`, which read as a time, name no days. A remark or a condition does not count."""
    plain, _ = hours.zoned(job_schedule.without_condition(words), zone)
    return not _DAYS_OR_PERIOD.search(plain)


def _heading(bullet: Bullet) -> str:
    return bullet.headings[-1][:_LONGEST_WHEN] if bullet.headings else ""


def _why_advice(text: str, *, timed: bool) -> tuple[str, str]:
    """The reading, and a warning if the owner seems to expect a schedule."""
    if timed:
        return "it does not say what to do", f"This names a time, but nothing to do. {_FIX}"
    opening = _SEPARATOR.split(text[:_LONGEST_WHEN], maxsplit=1)[0]
    if _UNTIMED.match(text) and not re.search(r"\d:\d\d", opening):
        return "it applies whenever the role wakes, and wakes nothing itself", ""
    warning = f"This time is not understood, so the bullet is only advice. {_FIX}" if _TIMELIKE.match(opening) else ""
    return "it names no time that the runner understands", warning


def _nested(bullet: Bullet, indent: str = "") -> Iterator[str]:
    for child in bullet.children:
        yield f"{indent}- {child.text}"
        yield from _nested(child, indent + "  ")


def _name(task: str, taken: Collection[str]) -> str:
    clause = re.split(r"[.,;:!?](?:\s|$)|\n", task, maxsplit=1)[0]
    letters = unicodedata.normalize("NFKD", clause.lower().replace("'", "")).encode("ascii", "ignore").decode()
    words = [word for word in re.findall(r"[a-z0-9]+", letters) if word not in _FILLER]
    stem = "-".join(words[:3])[:40].strip("-") or "ritual"
    name = stem = f"{stem}-ritual" if stem in RESERVED else stem
    number = 1
    while name in taken:
        number += 1
        name = f"{stem}-{number}"
    return name
