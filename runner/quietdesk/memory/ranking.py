"""Finding texts by their words, with SQLite's FTS5."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from itertools import zip_longest

from quietdesk.base import words

# The words are split before they are stored, so all that is left for SQLite is English endings.
TOKENIZER = "tokenize = 'porter ascii'"
_TERMS = 600
_BEST, _NEAR, _RELATED = 5, 35, 60


def stored(text: str) -> str:
    return " ".join(words.split(text))


def query(text: str, joint: str) -> str:
    """Each word is quoted, so none is an operator."""
    return f" {joint} ".join(_terms(text))


def ranked(texts: Sequence[str], wanted: str) -> list[int]:
    """The indexes of those that share a word with `wanted`, and then of those that share one with the best of them.

    The second step leads from a task that names a person to the facts about that person's affairs.
    """
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"create virtual table texts using fts5(words, {TOKENIZER})")
        database.executemany("insert into texts (rowid, words) values (?, ?)", enumerate(map(stored, texts)))
        near = _spread(database, wanted)
        related = _spread(database, " ".join(texts[index] for index in near[:_BEST]))
    return list(dict.fromkeys([*near[:_NEAR], *related[:_RELATED], *near]))


def _spread(database: sqlite3.Connection, wanted: str) -> list[int]:
    """After the best few, each word has a turn, the rarest first, so that one common word cannot fill the room."""

    def matching(asked: str, order: str = "") -> list[int]:
        return [row[0] for row in database.execute(f"select rowid from texts(?) {order}", [asked])] if asked else []

    places = {index: place for place, index in enumerate(matching(query(wanted, "OR"), "order by rank"))}
    lists = sorted((sorted(matching(term), key=places.__getitem__) for term in _terms(wanted)), key=len)
    turns = (index for turn in zip_longest(*lists) for index in turn if index is not None)
    return list(dict.fromkeys([*list(places)[:_BEST], *turns]))


def _terms(text: str) -> list[str]:
    return [_term(word) for word in list(dict.fromkeys(words.telling(text) or words.split(text)))[:_TERMS]]


def _term(word: str) -> str:
    """Other languages have endings too, and a prefix finds most of them."""
    if len(word) > 4 and not word.isascii():
        return f'"{word[: max(4, len(word) - 2)]}"*'
    if len(word) > 6 and word.isalpha():
        return f'("{word}" OR "{word[:-2]}"*)'
    return f'"{word}"' + ("*" if words.is_unspaced(word) else "")
