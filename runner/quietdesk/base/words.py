"""Comparing texts by their words, in any script."""

import re
import unicodedata
from collections.abc import Sequence

_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
"""Thai, Lao, Burmese, Khmer, Japanese and Chinese have no spaces, and Korean joins particles to its words."""
_VOWEL_SIGNS = "\u0900-\u0963\u0966-\u0dff"
_WORD = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]|[{_VOWEL_SIGNS}])+)")
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u0652\u200b-\u200d\u2060\u00ad]")
_STOP_WORDS_TEXT = """a about also am an and are as at be been but by can could did do does for from had has have he
her him his how i if in into is it its me my of on or our owner please s she should so than that the their them then
there these they this to us user was we were what when where which who will with would you your m ll ve"""
_STOP_WORDS = frozenset(_STOP_WORDS_TEXT.split())
_FILLERS = "actually always currently definitely generally just much now often really soon still usually very"


def split(text: str) -> list[str]:
    """Return the words, without case or accents. A run of a script with no spaces becomes its overlapping pairs."""
    decomposed = unicodedata.normalize("NFKD", text.casefold())
    unaccented = unicodedata.normalize("NFC", _ACCENTS.sub("", decomposed))
    words = []
    for run, word in _WORD.findall(unaccented):
        if word:
            words.append(word)
        else:
            words += [run[index : index + 2] for index in range(max(1, len(run) - 1))]
    return words


def is_unspaced(word: str) -> bool:
    """Return whether `word` is in a script that puts no spaces between words."""
    return bool(re.match(f"[{_UNSPACED}]", word))


def content_words(text: str) -> list[str]:
    """Return the words that carry the meaning of `text`, which are all but the stop words."""
    return [word for word in split(text) if word not in _STOP_WORDS]


def stems(text: str) -> list[str]:
    """Return the words that carry the meaning of `text`, without their English endings."""
    return [re.sub(r"(?<=[a-z]{3})(?:ings?|ed|es|e|s)$", "", word) for word in content_words(text)]


_FILLER_STEMS = frozenset(stems(_FILLERS))


def contains_phrase(text: str, phrase: str) -> bool:
    """Return whether `text` contains `phrase` word for word, whatever the case, spacing and punctuation."""
    phrase_words = " ".join(split(phrase))
    text_words = " ".join(split(text))
    return bool(phrase_words) and f" {phrase_words} " in f" {text_words} "


def same_meaning(one: Sequence[str], other: Sequence[str]) -> bool:
    """Return whether two lists of stems say one thing: only fillers may differ.

    Any other word may be a denial, in some language, or may say that it is of somebody else.
    """
    left = [stem for stem in one if stem not in _FILLER_STEMS]
    right = [stem for stem in other if stem not in _FILLER_STEMS]
    return bool(left) and left == right


def overlap(one: Sequence[str], other: Sequence[str]) -> float:
    """Return the share, from 0 to 1, of all their distinct words that both lists have."""
    return len(set(one) & set(other)) / max(1, len({*one, *other}))
