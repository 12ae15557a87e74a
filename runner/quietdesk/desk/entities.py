"""Notes on people, projects and customers: any Markdown in a folder of its own under a role's memory/."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath

from quietdesk.base.errors import Problem
from quietdesk.base.files import Files
from quietdesk.desk.reader import Reader

_NOTE = re.compile(
    r"(assistant|coworkers/[^/]+)/memory/(?!facts/|journal/)[^/]+/(.+/)?(?!readme\.md)[^/.][^/]*\.md", re.I
)
_ALIAS_LINE = re.compile(r"(?im)^[-*_ ]*(?:alias(?:es)?|also known as|aka)[*_ ]*:[*_ ]*(.*(?:\n +- .*)*)")
_YAML_ALIASES = re.compile(r"(?im)^aliases:\s*((?:\n- .*)+)")


@dataclass(frozen=True)
class Entity:
    path: str
    name: str
    aliases: tuple[str, ...]
    text: str


def read(files: Files) -> tuple[list[Entity], list[Problem]]:
    """Return the notes of every role, and what is wrong with those that cannot be read."""
    reader = Reader(files, [_NOTE])
    entities = []
    for path, text in reader.texts(_NOTE).items():
        entities.append(Entity(path, _name(path, text), _aliases(text), text.strip()))
    return entities, reader.problems


def _name(path: str, text: str) -> str:
    """Return the note's first top-level heading, or else the words of its file name."""
    heading = re.search(r"(?m)^#[^\S\n]+(\S.*)", text)
    if not heading:
        return re.sub("[-_]", " ", PurePosixPath(path).stem)
    return re.sub(r"\s#+$", "", heading[1].strip()).strip("*_ ")


def _aliases(text: str) -> tuple[str, ...]:
    listed = _YAML_ALIASES.search(text) or _ALIAS_LINE.search(text)
    if not listed:
        return ()
    items = re.split(r"[,;\n\u3001\uff0c]", listed[1])
    aliases = [item.strip().strip("-[]\"'`*\u201c\u201d ") for item in items]
    return tuple(alias for alias in aliases if alias)
