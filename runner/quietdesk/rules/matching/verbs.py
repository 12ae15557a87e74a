"""What the words of a tool's name say about whether it changes anything."""

import re

READS = frozenset({"get", "list", "search", "read", "fetch", "find", "view", "show", "query", "describe", "lookup"})
_WRITING_VERBS = """
accept add append apply approve archive assign ban block book buy cancel charge clear close comment commit complete
copy create decline delete deploy destroy disable dismiss done draft drop edit enable erase exec execute forward grant
import insert install invite kill label lock mark merge modify move order patch pay post publish purchase purge push
put refund reject remove rename reopen replace reply reset respond restart restore revert revoke rm run save schedule
send set share start stop submit subscribe sync tag toggle transfer trash trigger truncate unarchive unassign
uninstall unlock unsubscribe update upload upsert wipe write
"""
WRITES = frozenset(_WRITING_VERBS.split())
"""Many of these are nouns too, so they say nothing after a reading verb, as in `get_comment`."""
_ALWAYS_WRITES = re.compile(r"(?:delete|remove|destroy|purge|erase|create|send)(?!(?:d|s|ed|ers?)$)")
"""These count wherever they stand, and at the start of a longer word such as `sendmail`."""
_CONJUNCTIONS = ("and", "or", "then")


def words(name: str) -> list[str]:
    """Return the words of a name in snake, kebab, dotted or camel case, in lower case."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def always_writes(name: str) -> bool:
    """Return whether a name holds a word, such as delete or send, that no other word excuses."""
    return any(map(_ALWAYS_WRITES.match, words(name)))


def says_write(name: str) -> bool:
    """Return whether a name says that it changes something, as `mark_read` and `search_and_replace` do."""
    follows_a_read = False
    for word in words(name):
        if word in WRITES and not follows_a_read:
            return True
        if word in READS:
            follows_a_read = True
        elif word in _CONJUNCTIONS:
            follows_a_read = False
    return always_writes(name)


def says_read(name: str) -> bool:
    """Return whether a name holds a reading verb, and does not say that it changes something."""
    return not READS.isdisjoint(words(name)) and not says_write(name)
