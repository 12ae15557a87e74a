"""The grammar of an escalation path, as in "manager after 4 hours, then the owner after a day"."""

import re
from dataclasses import dataclass
from datetime import timedelta

from quietdesk.base import schedule
from quietdesk.base.errors import DeskError
from quietdesk.base.text import one_line
from quietdesk.map import names
from quietdesk.map.names import Name

_SHORTEST_WAIT = timedelta(minutes=10)
_LONGEST_WAIT = timedelta(days=90)
_STEP_SEPARATOR = r"[,;]? ?(?:and )?then |[,;] (?!after )| ?(?:->|\u2192) ?"
_WAIT = re.compile(r",? \(?after (.+?)(?: with(?:out an| no) (?:answer|reply))?\)?$", re.I)
_CONDITION = re.compile(r" (?:if|when|unless|only|for|about) ")
_NUMBER_WORDS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_LEADING_NUMBER_WORD = re.compile("|".join(rf"^{word}\b" for word in _NUMBER_WORDS))


@dataclass(frozen=True)
class WrittenStep:
    name: Name
    wait: str
    """The words that follow "after". Empty if there are none."""


def steps(text: str) -> list[WrittenStep]:
    """Return the steps of a path. There is always one at least, though its name may be empty."""
    return [_step(part) for part in names.split(_without_remark(text), _STEP_SEPARATOR) or [""]]


def condition(text: str) -> str:
    """Return the first word, such as "if", that makes a path conditional. It is empty if there is none."""
    match = _CONDITION.search(names.masked(_without_remark(text)))
    return match[0].strip() if match else ""


def parse_wait(text: str) -> timedelta:
    """Return the length of a wait such as "4 hours" or "another day". Raise DeskError if it is none."""
    try:
        wait = schedule.duration(_as_duration(text))
    except DeskError:
        fix = 'Write minutes, hours, days or weeks by the clock, as in "after 4 hours".'
        raise DeskError(f'"{one_line(text, 40)}" is not a wait.', fix) from None
    if not _SHORTEST_WAIT <= wait <= _LONGEST_WAIT:
        raise DeskError("A wait is from 10 minutes to 90 days.")
    return wait


def _without_remark(text: str) -> str:
    """Return a path without the remark or the sentence that follows it."""
    return names.first_part(text, rf"\. |{names.DASH}")


def _step(text: str) -> WrittenStep:
    wait = ""
    if match := _WAIT.search(names.masked(text)):
        wait = text[match.start(1) : match.end(1)]
        text = text[: match.start()]
    return WrittenStep(names.name(re.sub(r"(?i)^to ", "", text)), wait)


def _as_duration(text: str) -> str:
    """Return a wait in the form that `schedule.duration` reads: with a count in digits, and weeks as days."""
    text = names.bare(text).lower()
    text = re.sub(r"^another (?=day|hour|week)", "1 ", text)
    text = re.sub(r"\b(?:another|more|further) ", "", text)
    text = re.sub(r"^an? (?=\D)", "1 ", text)
    text = re.sub(r"^an? (?=\d)", "", text)
    text = _LEADING_NUMBER_WORD.sub(lambda match: str(_NUMBER_WORDS.index(match[0]) + 1), text)
    return re.sub(r"^(\d{1,3}) ?(?:weeks?|w)$", lambda match: f"{int(match[1]) * 7}d", text)
