"""Which of a desk's files the map is read from."""

import re

from quietdesk.base.errors import DeskError, Problem
from quietdesk.desk import entities
from quietdesk.desk.entities import Entity
from quietdesk.desk.load import Desk
from quietdesk.desk.reader import Reader
from quietdesk.map import statements
from quietdesk.map.node_index import MOST_NODES
from quietdesk.map.statements import MapStatement
from quietdesk.model.task import ASSISTANT
from quietdesk.rules import verdict

MOST_NOTES = MOST_NODES - 1_000
MOST_STATEMENTS = 20_000
_DOCS = r"(?:role/)?(?:workspace|responsibilities|relationships|goals)\.md"


def read(desk: Desk, *, notes: bool, off: bool) -> tuple[list[Entity], list[MapStatement], list[Problem]]:
    idle = [role for role in desk.roles.values() if role.is_off and role.name != ASSISTANT]
    texts = {
        path: text
        for role in desk.roles.values()
        for path, text in role.docs.items()
        if re.fullmatch(rf"assistant/plan\.md|{re.escape(role.folder)}/{_DOCS}", path, re.I)
    }
    if off and idle:
        kind = re.compile(rf"(?:{'|'.join(re.escape(role.folder) for role in idle)})/{_DOCS}", re.I)
        texts |= Reader(desk.files, [kind]).texts(kind)
    found, faults = entities.read(desk.files) if notes else ([], [])
    problems = [Problem(each.file, each.line, "warning", each.message) for each in faults]
    unread, rules = tuple(f"{role.folder}/" for role in idle if not off), desk.roles[ASSISTANT].rules
    found = [note for note in found if not (note.path.startswith(unread) or verdict.for_path(rules, note.path))]
    if found[MOST_NOTES:]:
        message = f"The map holds up to {MOST_NOTES:,} notes, so this one and those after it are left out."
        problems.append(Problem(found[MOST_NOTES].path, 1, "warning", message))
    kept, said = found[:MOST_NOTES], list[MapStatement]()
    # A note's text has lost its leading blank lines, which count towards the line numbers.
    raw = desk.files.read(note.path for note in kept) if kept else {}
    for path, text in (texts | {note.path: _blank_lines(raw[note.path]) + note.text for note in kept}).items():
        try:
            said += statements.read(path, text, is_note=path not in texts)
        except DeskError as error:
            problems.append(Problem(path, error.line, "warning", f"This file is not on the map. {error.message}"))
        if said[MOST_STATEMENTS:]:
            message = f"The map holds up to {MOST_STATEMENTS:,} statements, so this and those after it are left out."
            problems.append(Problem(path, said[MOST_STATEMENTS].line, "warning", message))
            break
    return kept, said[:MOST_STATEMENTS], problems


def _blank_lines(content: bytes) -> str:
    content = content.removeprefix(b"\xef\xbb\xbf")
    return "\n" * content.count(b"\n", 0, len(content) - len(content.lstrip()))
