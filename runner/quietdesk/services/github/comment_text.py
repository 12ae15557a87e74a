"""A comment's Markdown: whose words are whose, and where a long one may be cut."""

import re

from quietdesk.base.markdown.escaping import inert
from quietdesk.base.text import printable

PIECE = 30_000
"""Making a text inert can at most double it, and a comment holds 65,536 characters."""
_FENCE = re.compile(r" {0,3}(`{3,99}(?=[^`]*$)|~{3,99})(.*)")
_QUOTE = re.compile(r" {0,3}(> ?)+")
_MARK = re.compile(r"<!-- quietdesk[^>]{0,99}-->")
# In a comment that came by e-mail, GitHub may hide each address behind stars.
_SENDER = r"(?:notifications@github\.com|\*\*\*@\*\*\*)"
_ATTRIBUTION = re.compile(rf"(?:On .{{0,200}}\n)?.{{0,200}}{_SENDER}.{{0,40}}(?:\nwrote)?: *$", re.MULTILINE)
_TRAILER = re.compile(
    rf"-- $|-{{2,20}} ?Original Message|(?:_{{20,99}}\n)?From: .{{0,200}}{_SENDER}"
    r"|(?:—\n)?Reply to this email directly",
    re.MULTILINE,
)
_SIGN_OFF = re.compile(r"(Sent from my \w+( \w+)?|Get Outlook for .{1,60})\.?")


def parted(body: str) -> tuple[str, str]:
    """The writer's own words, and the rest: what they quote, and what their mail program added."""
    lines = printable(body).split("\n")
    own: list[str] = []
    others: list[str] = []
    fence, attributing = "", 0
    for index, line in enumerate(lines):
        ahead = "\n".join(lines[index : index + 3])
        if attributing:
            attributing -= 1
            others.append(line)
        elif fence:
            own.append(line)
            fence = _fence_after(line, fence)
        elif quote := _QUOTE.match(line):
            others.append(_MARK.sub("", line[quote.end() :]))
        elif (found := _ATTRIBUTION.match(ahead)) or _TRAILER.match(ahead):
            # Where the old mail is quoted line by line, the reply may go on beneath it.
            attributing = found[0].count("\n") if found else 0
            if not (found and "".join(lines[index + attributing + 1 :][:5]).lstrip().startswith(">")):
                others += lines[index:]
                break
            others.append(line)
        else:
            (others if _SIGN_OFF.fullmatch(line.strip()) else own).append(line)
            fence = _fence_after(line, fence)
    return "\n".join(own).strip(), "\n".join(others).strip()


def pieces(markdown: str) -> list[str]:
    """Cut at a line's end where there is one. A block of code is closed before a cut, and opened again after it."""
    from quietdesk.services.github.comment_links import (
        without_false_links,  # An idle tick has no use for a Markdown parser.
    )

    rest, found, fence = printable(markdown), [], ""
    while True:
        cut = len(rest) if len(rest) <= PIECE else _cut(rest[:PIECE])
        piece, rest = f"{fence}\n{rest[:cut]}" if fence else rest[:cut], rest[cut:]
        fence = ""
        for line in piece.split("\n"):
            fence = _fence_after(line, fence)
        # Only after cutting, which can turn the end of an address into a mention.
        comment = inert(piece.removesuffix("\n") + f"\n{fence}" if fence and rest else piece)
        found.append(without_false_links(comment))
        if not rest:
            return found


def _cut(text: str) -> int:
    ends = (text.rfind(gap, len(text) // 2) for gap in ("\n\n", "\n", " "))
    return next((end + 1 for end in ends if end >= 0), len(text))


def _fence_after(line: str, fence: str) -> str:
    """The fence that is open after this line, given the one that was open before it."""
    if not (found := _FENCE.match(line)):
        return fence
    if not fence:
        return found[1]
    return "" if found[1].startswith(fence) and not found[2].strip() else fence
