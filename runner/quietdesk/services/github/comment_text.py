"""A comment's Markdown: whose words are whose, and where a long one may be cut."""

import re

from quietdesk.base.markdown.escaping import inert
from quietdesk.base.text import printable

PIECE = 30_000
"""The most characters that go into one comment. It holds 65,536, and making a text inert can double it."""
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


def own_and_quoted_text(body: str) -> tuple[str, str]:
    """Return the writer's own words, and the rest: what they quote, and what their mail program added."""
    lines = printable(body).split("\n")
    own: list[str] = []
    others: list[str] = []
    fence = ""
    index = 0
    while index < len(lines):
        line = lines[index]
        next_lines = "\n".join(lines[index : index + 3])
        step = 1
        if fence:
            own.append(line)
            fence = _fence_after(line, fence)
        elif quote := _QUOTE.match(line):
            others.append(_MARK.sub("", line[quote.end() :]))
        elif attribution := _ATTRIBUTION.match(next_lines):
            step = attribution[0].count("\n") + 1
            # Only where the old mail is quoted line by line can the reply go on beneath it.
            if not _starts_with_quote(lines[index + step : index + step + 5]):
                step = len(lines)
            others += lines[index : index + step]
        elif _TRAILER.match(next_lines):
            others += lines[index:]
            break
        elif _SIGN_OFF.fullmatch(line.strip()):
            others.append(line)
        else:
            own.append(line)
            fence = _fence_after(line, fence)
        index += step
    return "\n".join(own).strip(), "\n".join(others).strip()


def _starts_with_quote(lines: list[str]) -> bool:
    return "".join(lines).lstrip().startswith(">")


def split_into_comments(markdown: str) -> list[str]:
    """Cut Markdown into comments that fit and are safe to post.

    A block of code is closed before a cut, and opened again after it.
    """
    # An idle tick has no use for a Markdown parser.
    from quietdesk.services.github.comment_links import without_false_links

    comments = []
    rest = printable(markdown)
    fence = ""
    while True:
        length = _length_of_first_piece(rest)
        piece = rest[:length]
        rest = rest[length:]
        if fence:
            piece = f"{fence}\n{piece}"
        fence = _fence_left_open(piece)
        if fence and rest:
            piece = piece.removesuffix("\n") + f"\n{fence}"
        # Only after cutting, which can turn the end of an address into a mention.
        comments.append(without_false_links(inert(piece)))
        if not rest:
            return comments


def _length_of_first_piece(text: str) -> int:
    """Return how much goes into one comment, which ends between paragraphs, lines or words if it can."""
    if len(text) <= PIECE:
        return len(text)
    for gap in ("\n\n", "\n", " "):
        position = text.rfind(gap, PIECE // 2, PIECE)
        if position >= 0:
            return position + 1
    return PIECE


def _fence_left_open(text: str) -> str:
    fence = ""
    for line in text.split("\n"):
        fence = _fence_after(line, fence)
    return fence


def _fence_after(line: str, fence: str) -> str:
    """Return the code fence that is open after this line, given the one that was open before it."""
    match = _FENCE.match(line)
    if not match:
        return fence
    marks, language = match.groups()
    if not fence:
        return marks
    if marks.startswith(fence) and not language.strip():
        return ""
    return fence
