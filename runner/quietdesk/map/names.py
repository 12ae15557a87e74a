"""Names, links and lists, as people write them in a line of Markdown."""

import re
import unicodedata
from dataclasses import dataclass

from quietdesk.base.text import one_line

LONGEST = 80
LONGEST_GOAL = 200
_MOST_WORDS = 8
_LINK = re.compile(
    r"\[\[(?P<wiki>[^\[\]|]{1,200})(?:\|[^\[\]]{0,200})?\]\]"
    r"|!?\[(?P<text>[^\[\]]{0,300})\]\( ?(?P<target><[^<>]{0,999}>|(?:[^\s()]|\([^\s()]{0,99}\)){0,999})"
    r"(?: \"[^\"]{0,200}\"| [^()\"]{1,200}\.md)? ?\)"
)
_CODE = r"`[^`]{1,999}`"
_WHOLE = re.compile(rf'{_CODE}|{_LINK.pattern}|"[^"]{{1,200}}"|https?://[^\s,;)]+')
_LEADING = re.compile(rf"{_CODE}|{_LINK.pattern}|\*\*[^*]+\*\*|__[^_]+__")
DASH = r" (?:--?|[\u2013\u2014]) |\u2014"
_REMARK = re.compile(rf"{DASH}|[:.](?: |$)| \(")


@dataclass(frozen=True)
class Name:
    text: str
    target: str = ""
    """Where it links to."""
    linked: bool = False
    within: "Name | None" = None
    """A task's goal. Two goals can each have a task of the same name."""

    @property
    def key(self) -> str:
        return f"{self.within.key} > {key(self.text)}" if self.within else key(self.text)

    @property
    def is_name(self) -> bool:
        """As against a sentence."""
        return (
            bool(key(self.text))
            and len(self.text) <= LONGEST
            and (self.linked or len(self.text.split()) <= _MOST_WORDS)
        )


def key(text: str) -> str:
    folded = re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFKC", text).casefold())
    return folded.strip().removeprefix("@").removeprefix("the ")


def masked(text: str) -> str:
    """Of the same length, with links, code and quotations filled in, so that no punctuation is found inside them."""
    return _WHOLE.sub(lambda found: "\0" * len(found[0]), text)


def cut(text: str, separator: str) -> list[str]:
    ends = [0, *(at for found in re.finditer(separator, masked(text), re.I) for at in found.span()), len(text)]
    return [part for start, end in zip(ends[::2], ends[1::2], strict=True) if (part := text[start:end].strip())]


def listed(text: str) -> list[str]:
    """Split at commas. "And" splits only where it ends such a list or joins two links, since names can hold it."""
    text = re.sub(r"^\[([^\[\]]*)\]$", r"\1", text.strip())
    for found in reversed(list(re.finditer(r" ?\([^()]*\)", masked(text)))):
        text = text[: found.start()] + text[found.end() :]
    if remark := re.search(rf"{DASH}|\. ", flat := masked(text)):
        text = text[: remark.start()]
    parts = cut(text, r"[,;\u3001\uff0c] ?(?:and |or )?|(?<=\0) (?:and|or) | (?:and|or) (?=\0)")
    is_closed = re.search(r", (?:and|or) ", flat)
    return [*parts[:-1], *cut(parts[-1], " and ")] if parts[1:] and not is_closed else parts


def name(text: str) -> Name:
    """What a phrase begins by naming, without the remark that may follow."""
    text = text.strip()
    if leading := _LEADING.match(re.sub(r"(?i)^the (?=[`\[*])", "", text)):
        text = leading[0]
    elif remark := _REMARK.search(masked(text)):
        text = text[: remark.start()]
    link = next(iter(links(text)), None)
    return Name(bare(text), link.target if link else "", bool(link))


def links(text: str) -> list[Name]:
    return [
        Name(bare(found[0]), _target(found), linked=True)
        for found in re.finditer(f"{_CODE}|{_LINK.pattern}", text)
        if not found[0].startswith("`")
    ]


def bare(text: str) -> str:
    """Without its markup."""
    text = _LINK.sub(lambda found: found["wiki"] or found["text"] or "", text)
    text = re.sub(r"\\(?=[^\w\s])|\*\*|`|~~", "", text)
    return one_line(re.sub(r"""^([*_"']+)(.*)\1$""", r"\2", text.strip(" .:;,")).strip(" .:;,"), 1_000)


def _target(found: re.Match[str]) -> str:
    if found["target"] is None or found[0].endswith('")'):
        return (found["target"] or "").strip("<>")
    # Markdown wants a space in a path to be escaped, and people leave it as it is.
    return found.string[found.start("target") : found.end() - 1].strip("<> ")
