"""Markdown as Slack's markup. Every mention is in angle brackets, and only web and mail links get those."""

import html
import re

from quietdesk.base.markdown import link_labels, marked_text
from quietdesk.base.text import utf16_length

LONGEST = 4000
_FENCE = "```"
_LONGEST_LINK = 1500
"""Under half of a message, so that there is always somewhere to cut before one."""
_BARE_URL = re.compile(r"(https?://[^\s<>|`]*[^\s<>|`.,;:!?'\")\]*_~])")
_UNFINISHED = re.compile(r"<[^>]*\Z|&[a-z]*\Z|(?<!`)`{1,2}\Z")
_MARKS = {"bold": "*", "italic": "_", "strikethrough": "~", "code": "`", "pre": _FENCE}
_LABELLED_LINK = re.compile(r"<([^<>|]*)\|([^<>]*)>")
_PAIR_OF_MARKS = re.compile(r"(?<![^\W_])([*_~])(?<!\1\1)(?!\s)(?:(?!\1)[^\n`])+(?<!\s)\1(?![^\W_])")
"""Text that Slack would take for formatting, and show without its marks."""


def split(markdown: str) -> list[str]:
    """Return the messages for a text. A block of code is closed before a cut, and opened again after it."""
    text = marked_text.render(markdown, marked_text.Dialect(_MARKS, _text, _escaped, _link))
    room_for_fences = 2 * len(f"{_FENCE}\n")
    messages = []
    in_code = False
    for piece in marked_text.split_to_fit(text, LONGEST - room_for_fences, _UNFINISHED):
        message = f"{_FENCE}\n{piece}" if in_code else piece
        in_code = message.count(_FENCE) % 2 == 1
        if in_code:
            message += f"\n{_FENCE}"
        messages.append(_with_destinations(message))
    return messages


def _with_destinations(message: str) -> str:
    """Show where each labelled link leads. This follows the cutting, so that no cut parts a label from its host."""
    with_hosts = _LABELLED_LINK.sub(_with_host, message)
    if utf16_length(with_hosts) <= LONGEST:
        return with_hosts
    return _LABELLED_LINK.sub(_with_address, message)


def _with_host(link: re.Match[str]) -> str:
    url, label = link.groups()
    if url == f"mailto:{label}":
        return link[0]
    host = link_labels.host(html.unescape(url))
    if host is None:
        return _with_address(link)
    if link_labels.names_another_site(label, host):
        return f"{label} (<{url}|{host}>)"
    return f"<{url}|{label}> ({host})"


def _with_address(link: re.Match[str]) -> str:
    """Write the whole address after the label. That takes no more room than the link did."""
    url, label = link.groups()
    return f"{label} <{url}>"


def _escaped(text: str) -> str:
    """Return text that Slack shows as it is, within code as well."""
    # Slack has no escape for a backtick, so an invisible joiner keeps a row of them from being a fence.
    return re.sub("`(?=`)", "`\u2060", html.escape(text, quote=False))


def _text(text: str) -> str:
    """Return ordinary text in Slack's markup. Slack is told to parse nothing, so a bare address is linked here."""
    written = []
    for index, part in enumerate(_BARE_URL.split(text)):
        if index % 2:
            written.append(_link(part, part) or _escaped(part))
        else:
            # Slack has no escape for its marks either, but it leaves them alone in code.
            written.append(_PAIR_OF_MARKS.sub(r"`\g<0>`", _escaped(part)))
    return "".join(written)


def _link(label: str, url: str) -> str | None:
    """Return a link in Slack's markup, or None if it must stay text."""
    if not url.startswith(("https://", "http://", "mailto:")):
        return None
    if label in (url, ""):
        link = f"<{_escaped(url)}>"
    else:
        one_line_label = label.replace("\n", " ")
        link = f"<{_escaped(url)}|{_escaped(one_line_label)}>"
    if len(link.encode()) > _LONGEST_LINK:
        return None
    return link
