"""The map's grammar: from one file to the statements in it. Nothing is looked up here."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cache
from pathlib import PurePosixPath

from quietdesk.base.markdown.bullets import Bullet, outline
from quietdesk.base.text import clip
from quietdesk.map import names
from quietdesk.map.names import Name
from quietdesk.rules.parsing.stray_lines import unmarked

LONGEST_LINE = 2_000
_KEYS = {
    "owns": ("owns", "i own", "you own", "responsible for"),
    "owner": ("owner", "owners", "owned by"),
    "depends on": ("depends on", "depend on", "relies on", "blocked by"),
    "part of": ("part of",),
    "reports to": ("reports to", "report to", "i report to", "you report to"),
    "escalates to": ("escalates to", "escalate to", "i escalate to", "you escalate to", "escalation path"),
    "matches": ("matches", "keywords"),
    "aliases": ("aliases", "alias", "also known as", "aka"),
}
_SPELLINGS = {spelling: key for key, spellings in _KEYS.items() for spelling in spellings}
_CASELESS = re.IGNORECASE | re.ASCII
"""Otherwise a Turkish dotless i would match, and then be found in no spelling."""
_ANY = "|".join(each.replace(" ", "[ _-]") for each in sorted(_SPELLINGS, key=len, reverse=True))
_KEY = re.compile(
    rf"(?:^|[(;,.|] ?|{names.DASH}|(?<=\0) )[*_]{{0,2}}({_ANY})[*_]{{0,2}} ?[:\uff1a][*_]{{0,2}}", _CASELESS
)
_VERBS = "owns|own|owned by|responsible for|depends? on|relies on|blocked by|part of|reports? to|escalates? to"
_SENTENCE = re.compile(rf"(?:(.{{1,400}}?) )??(?:is |are |am )?({_VERBS}) (.+)", _CASELESS)
_LOOKS_LIKE = re.compile(
    r"\b(?:owns|(?:i|you|we) own|^own|owned by|responsible for|depends on|reports to|escalates? to)\b", re.I
)
_SECTIONS = {
    "system": "systems|services|components",
    "document": "documents|docs",
    "customer": "customers|clients",
    "project": "projects",
    "person": "people",
}
_GOALS = re.compile(r"\b(?:goals?|priorities|objectives?|okrs?)\b")
_NOT_GOALS = re.compile(r"\b(?:not|non|never|later|someday|done|watch|out of scope)\b")
_BOX = re.compile(r"\[([ xX])\] ")


@dataclass(frozen=True)
class MapStatement:
    file: str
    line: int
    text: str
    key: str
    """One of the grammar's; or "is", "links to", "unread" (it only looks like a statement) or "refused"."""
    values: tuple[str, ...]
    subject: Name | None = None
    """None for the role or the note whose file it is."""
    loose: bool = False
    """A plain sentence. It counts only if it names what is already on the map."""
    done: bool = False


def read(file: str, text: str, *, is_note: bool) -> list[MapStatement]:
    return sorted(_File(file, text, is_note).statements(), key=lambda each: each.line)


def kind_of(heading: str) -> str:
    """Of what is listed under a heading, or kept in a folder."""
    said = names.key(names.bare(heading))
    return next((kind for kind, form in _SECTIONS.items() if re.fullmatch(rf"(?:\w+ )?(?:{form})", said)), "")


class _File:
    def __init__(self, file: str, text: str, is_note: bool) -> None:
        self._file, self._doc = file, "note" if is_note else PurePosixPath(file).stem.lower()
        self._listing = cache(self._listed_under)
        self._outline = outline(file, _without_fences(text))
        self._heads = {each.headings[-1] for each in self._outline.bullets if each.headings}
        # A heading names a thing where a line directly under it says whose that thing is, or what matches it.
        self._things = {
            each.headings
            for each in (*self._outline.bullets, *self._outline.prose)
            if each.headings and self._doc not in ("note", "relationships") and not self._listing(each.headings)[1]
            if (split := _split(each.text))[0] == "" and {"owner", "matches"} & {key for key, _ in split[1]}
        }

    def statements(self) -> Iterator[MapStatement]:
        for bullet in self._outline.bullets:
            under, kind = self._listing(bullet.headings)
            yield from self._visit(bullet, self._heading(bullet), under, kind)
        columns: list[str] = []
        for line in self._outline.prose:
            cells = [each.strip() for each in line.text.strip("|").split("|")]
            if not cells[1:]:
                columns = []
            if columns and not re.fullmatch(r"[-:| ]+", line.text):
                yield from self._row(line, columns, cells)
            elif cells[1:] and any(map(_key, cells[1:])):
                columns = cells
            elif not (_key(line.text) and line.text in self._heads):
                yield from self._prose(line)
        for title in self._outline.titles:
            if any(value for _, value in _split(unmarked(title.text))[1]):
                why = "The map takes nothing from a heading's own line. Put this in a bullet."
                yield MapStatement(self._file, title.line, title.text, "refused", (why,))
            elif _key(title.text) and not (title.text in self._heads and self._listing((title.text,))[0]):
                yield MapStatement(self._file, title.line, title.text, "unread", ())
        for each in (*self._outline.titles, *self._outline.prose, *self._walk()):
            if "](" in each.text or "[[" in each.text:
                yield MapStatement(self._file, each.line, each.text, "links to", (each.text,))

    def _prose(self, line: Bullet) -> Iterator[MapStatement]:
        """A mark that Markdown does not know would hide the key that follows it."""
        if len(line.text) <= LONGEST_LINE and _split(bare := unmarked(line.text))[1]:
            line = replace(line, text=bare)
        return self._visit(line, self._heading(line), "", "")

    def _walk(self) -> Iterator[Bullet]:
        return (each for bullet in self._outline.bullets for each in bullet.walk())

    def _heading(self, line: Bullet) -> Name | None:
        return names.name(line.headings[-1][:LONGEST_LINE]) if line.headings in self._things else None

    def _listed_under(self, headings: tuple[str, ...]) -> tuple[str, str]:
        """The key whose values the bullets under these headings are, or else the kind of thing that they name."""
        last, said = headings[-1] if headings else "", [names.key(names.bare(each)) for each in headings]
        if (key := _key(last)) and (key not in ("owner", "matches", "aliases") or ":" in last):
            return key, ""
        wanted = self._doc == "goals" or (self._doc == "plan" and any(map(_GOALS.search, said)))
        if wanted and not any(map(_NOT_GOALS.search, said)):
            return "", "goal"
        return "", "" if self._doc == "note" else kind_of(last)

    def _visit(self, bullet: Bullet, subject: Name | None, under: str, kind: str) -> Iterator[MapStatement]:
        said = MapStatement(self._file, bullet.line, bullet.text, "unread", (), subject)
        box = _BOX.match(bullet.text)
        head, pairs = _split(bullet.text[box.end() if box else 0 :])
        if len(bullet.text) > LONGEST_LINE and (pairs or under or kind):
            yield replace(said, key="refused", values=(f"A map line holds up to {LONGEST_LINE:,} characters.",))
            return
        inner, inner_under, inner_kind = subject, "", ""
        if head:
            within = subject if kind == "task" else None
            inner = Name(_title(head), within=within) if kind in ("goal", "task") else names.name(head)
            if under:
                yield replace(said, key=under, values=(head,))
            elif kind in ("goal", "task"):
                done, inner_kind = bool(box and box[1] != " ") or head.startswith("~~"), "task"
                yield replace(said, key="is", values=(kind, head), subject=inner, done=done)
            elif not pairs and (hint := _sentence(said, head)):
                yield hint
            elif kind and inner.is_name:
                yield replace(said, key="is", values=(kind,), subject=inner)
        for key, value in pairs:
            if value:
                values = (value,) if key == "escalates to" else tuple(names.listed(value))
                yield replace(said, key=key, values=values, subject=inner)
            elif bullet.children:
                inner_under = key
            else:
                yield replace(said, key="refused", values=("Nothing follows the colon.",))
        if not head and pairs and pairs[-1][0] == "owns" and len(owned := names.listed(pairs[-1][1])) == 1:
            inner = names.name(owned[0])
        for child in bullet.children:
            yield from self._visit(child, inner, inner_under, inner_kind)

    def _row(self, line: Bullet, columns: list[str], cells: list[str]) -> Iterator[MapStatement]:
        said = MapStatement(self._file, line.line, line.text, "is", (), names.name(cells[0][:LONGEST_LINE]))
        if kind := kind_of(f"{columns[0]}s") or self._listing(line.headings)[1]:
            yield replace(said, values=(kind,))
        for column, cell in zip(columns[1:], cells[1:], strict=False):
            if (key := _key(column)) and re.search(r"\w", cell := cell[:LONGEST_LINE]):
                yield replace(said, key=key, values=(cell,) if key == "escalates to" else tuple(names.listed(cell)))


def _key(text: str) -> str:
    return _SPELLINGS.get(names.key(names.bare(text[:100])).removeprefix("what "), "")


def _split(text: str) -> tuple[str, list[tuple[str, str]]]:
    """What comes before the first key, and each key with its value."""
    text = text[: 2 * LONGEST_LINE]
    found = list(_KEY.finditer(names.masked(text)))
    starts = [*(each.start() for each in found), len(text)]
    pairs = []
    for each, end in zip(found, starts[1:], strict=True):
        value = text[each.end() : end].strip(" .")
        value = value.rpartition(")")[0] if value.count(")") > value.count("(") else value
        pairs.append((_SPELLINGS[names.key(each[1])], value))
    return text[: starts[0]].strip(), pairs


def _sentence(said: MapStatement, text: str) -> MapStatement | None:
    """For a line with no key: a plain sentence that may be a statement, or a key that is misspelt."""
    label, colon, _ = text.partition(":")
    if colon and len(label) < 20 and (meant := _misspelt(names.key(names.bare(label)))):
        fix = f'Did you mean "{meant.capitalize()}:"?'
        return replace(said, key="refused", values=(f'"{names.bare(label)}" is not a word of the map. {fix}',))
    flat = names.masked(text)
    if (found := _SENTENCE.fullmatch(flat)) and not re.search(r"[:.,]", found[1] or ""):
        who, key = text[: max(0, found.end(1))], _key(found[2]) or "owns"
        value = text[found.start(3) :].strip(" .")
        subject = said.subject if who.lower() in ("", "i", "you", "it") else Name(names.bare(who), *_linked(who))
        if not who or _LOOKS_LIKE.search(flat):
            values = (value,) if key == "escalates to" else tuple(names.listed(value))
            return replace(said, key=key, values=values, subject=subject, loose=True)
    return said if _LOOKS_LIKE.search(flat) else None


def _misspelt(label: str) -> str:
    if label.startswith("report") and " " not in label:  # "Reports:" and "Reporters:" mean something else.
        return ""
    swapped = [each for each in _SPELLINGS if sorted(each) == sorted(label) and each[0] == label[0]]
    return next((_SPELLINGS[each] for each in swapped or get_close_matches(label, _SPELLINGS, 1, 0.8)), "")


def _linked(text: str) -> tuple[str, bool]:
    return next(((each.target, True) for each in names.links(text)), ("", False))


def _title(text: str) -> str:
    """A goal is a sentence, so its name is its bold beginning, or all up to the first full stop."""
    bold = re.match(r"\*\*[^*]+\*\*", text)
    return clip(names.bare(bold[0] if bold else next(iter(names.cut(text, r"\. ")), "")), names.LONGEST_GOAL)


def _without_fences(text: str) -> str:
    """Frontmatter's keys are read as any other lines."""
    found = re.match(r"(?s)(---|\+\+\+)[ \t]*\n(.*?\n)\1[ \t]*(?=\n|$)", text)
    return "\n" + re.sub(r"(?m)^(\w+) ?= ?", r"\1: ", found[2]) + text[found.end() :] if found else text
