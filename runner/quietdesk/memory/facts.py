"""A fact's file: the fact, the quotation that it rests on, and a few bullets."""

import hashlib
import re
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import PurePosixPath

from quietdesk.base import words
from quietdesk.base.errors import DeskError, Problem
from quietdesk.base.files import Files
from quietdesk.desk.reader import Reader
from quietdesk.model.memory import MAX_FACT, Source

PATH = re.compile(r"(assistant|coworkers/[^/]+)/memory/facts/(.+/)?(?!readme\.md)[^/.][^/]*\.md", re.IGNORECASE)
SOURCES: dict[Source, str] = {"owner": "the owner", "outside": "outside text", "unverified": "unverified"}
_FIELD = re.compile(
    r"(?:[-*+\u2022\u2013\u2014]|\d+[.)])?\s*[*_]*(said by|date|review|about|replaces)[*_]*\s*:[*_]*\s*(.*)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Fact:
    path: str
    text: str
    quote: str = ""
    source: Source = "owner"
    learned: date | None = None
    review: date | None = None
    about: str = ""
    replaces: tuple[str, ...] = ()

    @cached_property
    def name(self) -> str:
        return PurePosixPath(self.path).stem

    @property
    def folder(self) -> str:
        """Its role's."""
        return folder_of(self.path)

    @cached_property
    def stems(self) -> list[str]:
        return words.stems(self.text)

    def is_stale(self, today: date) -> bool:
        return self.review is not None and self.review < today

    def file(self) -> str:
        fields = {"Said by": SOURCES[self.source], "Date": self.learned, "Review": self.review, "About": self.about}
        bullets = [
            f"- {key}: {value}" for key, value in {**fields, "Replaces": ", ".join(self.replaces)}.items() if value
        ]
        return "\n\n".join(filter(None, [self.text, self.quote and f"> {self.quote}", "\n".join(bullets)])) + "\n"


def folder_of(path: str) -> str:
    """Return the folder of the role that keeps the fact at `path`."""
    return path.lower().partition("/memory/facts/")[0]


def path_for(folder: str, text: str, run: str) -> str:
    slug = "-".join([word for word in words.telling(text) if word.isascii()][:4])[:40] or "fact"
    return f"{folder}/memory/facts/{slug}-{hashlib.sha256(f'{run} {text}'.encode()).hexdigest()[:6]}.md"


def read(files: Files) -> tuple[list[Fact], list[Problem]]:
    reader, facts = Reader(files, [PATH]), []
    for path, text in reader.texts(PATH).items():
        with reader.noting():
            facts.append(parse(path, text))
    return facts, reader.problems


def parse(path: str, text: str) -> Fact:
    """A file with nothing but a sentence is the owner's own word, and never goes stale."""
    said, quote, fields = [], [], dict[str, tuple[int, str]]()
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if found := _FIELD.fullmatch(line):
            if (key := found[1].lower()) in fields:
                raise DeskError(f'"{found[1]}" is given twice.', "Keep one.", file=path, line=number)
            fields[key] = number, found[2].strip()
        elif line.startswith(">"):
            quote.append(line[1:])
        elif line != "---":
            said.append(line)

    def value(key: str) -> str:
        return fields.get(key, (1, ""))[1]

    def day(key: str) -> date | None:
        try:
            return None if value(key).lower() in ("", "never") else date.fromisoformat(value(key))
        except ValueError:
            cause = f"The {key} cannot be read, so this fact is not in use."
            raise DeskError(cause, "Write it as 2027-03-29.", file=path, line=fields[key][0]) from None

    if not 0 < len(fact := " ".join(" ".join(said).split())) <= MAX_FACT:
        fix = "Put anything longer in MEMORY.md, or in a note under memory/."
        raise DeskError(f"A fact holds 1 to {MAX_FACT} characters, so this one is not in use.", fix, file=path)
    by = value("said by").lower()
    source: Source = (
        "owner" if by in ("", "me", "owner", "the owner") else "unverified" if by == "unverified" else "outside"
    )
    replaces = tuple(name for each in value("replaces").split(",") if (name := each.strip(" `").removesuffix(".md")))
    return Fact(
        path, fact, " ".join(" ".join(quote).split()), source, day("date"), day("review"), value("about"), replaces
    )
