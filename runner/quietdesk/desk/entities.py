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
_ALIASES = re.compile(r"(?im)^[-*_ ]*(?:alias(?:es)?|also known as|aka)[*_ ]*:[*_ ]*(.*(?:\n +- .*)*)")
_LISTED = re.compile(r"(?im)^aliases:\s*((?:\n- .*)+)")


@dataclass(frozen=True)
class Entity:
    path: str
    name: str
    aliases: tuple[str, ...]
    text: str


def read(files: Files) -> tuple[list[Entity], list[Problem]]:
    reader = Reader(files, [_NOTE])
    return [_parse(path, text) for path, text in reader.texts(_NOTE).items()], reader.problems


def _parse(path: str, text: str) -> Entity:
    heading, listed = re.search(r"(?m)^#[^\S\n]+(\S.*)", text), _LISTED.search(text) or _ALIASES.search(text)
    name = (
        re.sub(r"\s#+$", "", heading[1].strip()).strip("*_ ")
        if heading
        else re.sub("[-_]", " ", PurePosixPath(path).stem)
    )
    aliases = (
        each.strip().strip("-[]\"'`*\u201c\u201d ")
        for each in re.split(r"[,;\n\u3001\uff0c]", listed[1] if listed else "")
    )
    return Entity(path, name, tuple(filter(None, aliases)), text.strip())
