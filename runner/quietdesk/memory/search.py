"""Searching the ledger's runs and conversations. The index is a cache, brought up to date a day's file at a time."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from pathlib import Path

from quietdesk.base import schedule, words
from quietdesk.base.errors import DeskError
from quietdesk.ledger import memories
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.memory import ranking
from quietdesk.model.run import Run

_PASSAGE = re.compile(r"\S.{0,700}(?:$|\n|[.!?]\s|\u3002)|\S.{0,700}\s|\S.{0,700}", re.DOTALL)
_SCHEMA = f"""
create table if not exists days (path text primary key, version text);
create table if not exists passages (id integer primary key, path text, run text, at text, role text, task text,
    speaker text, text text);
create index if not exists by_day on passages (path);
create virtual table if not exists texts using fts5(words, {ranking.TOKENIZER});
"""
_FIND = """
select run, at, role, task, speaker, text from texts(:query) join passages on passages.id = texts.rowid
where :role in ('', role) order by rank, at desc
"""


@dataclass(frozen=True)
class Hit:
    run: str
    at: datetime
    role: str
    task: str
    speaker: str
    """The owner, outside text, or the role."""
    text: str


def search(
    transaction: LedgerTransaction, folder: Path, wanted: str, *, role: str = "", most: int = 10, loosely: bool = False
) -> list[Hit]:
    """Passages with every word or, `loosely`, with any after those."""
    if not words.split(wanted):
        raise DeskError("There is no word in that to search for.")
    path = folder / "search-1.sqlite"
    folder.mkdir(exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=120)) as database:
            _refresh(database, transaction)
            return list(islice(_hits(database, transaction, wanted, role, ["AND", "OR"] if loosely else ["AND"]), most))
    except sqlite3.DatabaseError as error:
        raise DeskError(f"The search index cannot be used ({error}).", f"Delete {path}; it is rebuilt.") from None


def _hits(
    database: sqlite3.Connection, transaction: LedgerTransaction, wanted: str, role: str, joints: list[str]
) -> Iterator[Hit]:
    gone, given = memories.forgotten(transaction), set()
    hidden = memories.hidden_runs(gone)
    for joint in joints:
        for run, at, *who, text in database.execute(_FIND, {"query": ranking.query(wanted, joint), "role": role}):
            if run in hidden:
                continue
            left = memories.scrub_dated(text, gone, time := datetime.fromisoformat(at))
            # Even a hit with the sentence cut out would tell that it had those words.
            if left not in given and (left == text or set(words.stems(wanted)) & set(words.stems(left))):
                given.add(left)
                yield Hit(run, time, who[0], who[1], who[2], left)


def _refresh(database: sqlite3.Connection, transaction: LedgerTransaction) -> None:
    database.executescript(_SCHEMA)
    now = transaction.versions("runs/")
    if dict(database.execute("select * from days")) == now:
        return
    with database:
        database.execute("begin immediate")
        known = dict(database.execute("select * from days"))
        for path in (path for path in known if now.get(path) != known[path]):
            database.execute("delete from texts where rowid in (select id from passages where path = ?)", [path])
            database.execute("delete from passages where path = ?", [path])
            database.execute("delete from days where path = ?", [path])
        for path, content in transaction.read(path for path in now if now[path] != known.get(path)).items():
            database.execute("insert into days values (?, ?)", [path, now[path]])
            for run in map(Run.model_validate_json, content.splitlines()):
                _add(database, path, run)


def _add(database: sqlite3.Connection, path: str, run: Run) -> None:
    task = run.task
    own = task.text if task.traits.is_owners_message else ""
    outside = [each.quoted for each in task.said] + [each.title for items in task.items.values() for each in items]
    for speaker, text in (("owner", own), ("outside", "\n".join(outside)), (task.role, run.answer)):
        for passage in map(str.strip, _PASSAGE.findall(text)):
            row = [path, run.id, schedule.iso(run.at), task.role, task.label, speaker, passage]
            added = database.execute("insert into passages values (null, ?, ?, ?, ?, ?, ?, ?)", row)
            database.execute(
                "insert into texts (rowid, words) values (?, ?)", [added.lastrowid, ranking.stored(passage)]
            )
