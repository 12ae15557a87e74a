"""Comparing texts by their words, in any script."""

import re
import unicodedata
from collections.abc import Sequence

_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
"""Thai, Lao, Burmese, Khmer, Japanese and Chinese have no spaces, and Korean joins particles to its words."""
_VOWEL_SIGNS = "\u0900-\u0963\u0966-\u0dff"
_WORD = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]|[{_VOWEL_SIGNS}])+)")
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u0652\u200b-\u200d\u2060\u00ad]")
_SLIGHT_WORDS = """a about also am an and are as at be been but by can could did do does for from had has have he her
him his how i if in into is it its me my of on or our owner please s she should so than that the their them then there
these they this to us user was we were what when where which who will with would you your m ll ve"""
_SLIGHT = frozenset(_SLIGHT_WORDS.split())
_FILLERS = "actually always currently definitely generally just much now often really soon still usually very"


def split(text: str) -> list[str]:
    """Without case or accents. A run of a script with no spaces becomes its overlapping pairs."""
    bare = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold())))
    found = []
    for run, word in _WORD.findall(bare):
        found += [word] if word else [run[index : index + 2] for index in range(max(1, len(run) - 1))]
    return found


def is_unspaced(word: str) -> bool:
    return bool(re.match(f"[{_UNSPACED}]", word))


def telling(text: str) -> list[str]:
    """Those that carry its meaning."""
    return [word for word in split(text) if word not in _SLIGHT]


def stems(text: str) -> list[str]:
    return [re.sub(r"(?<=[a-z]{3})(?:ings?|ed|es|e|s)$", "", word) for word in telling(text)]


_FILLING = frozenset(stems(_FILLERS))


def holds(text: str, phrase: str) -> bool:
    """Word for word, whatever the case, spacing and punctuation."""
    wanted = " ".join(split(phrase))
    return bool(wanted) and f" {wanted} " in f" {' '.join(split(text))} "


def same(one: Sequence[str], other: Sequence[str]) -> bool:
    """Whether two lists of stems say one thing: only fillers may differ.

    Any other word may be a denial, in some language, or may say that it is of somebody else.
    """
    left, right = ([word for word in each if word not in _FILLING] for each in (one, other))
    return bool(left) and left == right


def overlap(one: Sequence[str], other: Sequence[str]) -> float:
    return len(set(one) & set(other)) / max(1, len({*one, *other}))
