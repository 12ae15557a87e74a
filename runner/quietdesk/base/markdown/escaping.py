"""An agent's Markdown, made harmless to show on GitHub. An invisible joiner breaks each active form."""

import re

from quietdesk.base.text import printable

_JOINER = "\u2060"
# Showing an image fetches its address, which could carry the desk's contents to a stranger.
_LOADS = re.compile(r"!(?=\[)|<(?=(?:img|image|picture|source|video|audio|svg)\b)", re.IGNORECASE)
# Tags can hide the text that follows, mentions notify people, and "fixes #1" closes an issue on merging.
_ACTS = re.compile(
    r"<(?!https?://)(?=[a-z!/?])|(?<![a-z0-9/])@(?=\w)|&(?=#|commat|num)"
    r"|(?<![a-z])(?:clos|fi|resolv)(?=(?:e[sd]?|x|xe[sd])[\W_]*(?:[\w.-]+/[\w.-]+)?(?:#|gh-|https?://))",
    re.IGNORECASE,
)


def without_images(text: str) -> str:
    return _LOADS.sub(rf"\g<0>{_JOINER}", printable(text))


def inert(text: str) -> str:
    return _ACTS.sub(rf"\g<0>{_JOINER}", without_images(text))


def quoted(text: str) -> str:
    """As a quotation, so that it cannot pass for the runner's words or leave a code block open."""
    return "\n".join(f"> {line}" if line else ">" for line in inert(text).strip().split("\n"))


def closed(text: str) -> str:
    """With no code block left open to swallow what follows."""
    fence = ""
    for marks, rest in re.findall(r"(?m)^ {0,3}(`{3,}(?!.*`)|~{3,})(.*)$", text):
        fence = ("" if marks.startswith(fence) and not rest.strip() else fence) if fence else marks
    return f"{text}\n{fence}" if fence else text


def literal(text: str) -> str:
    return inert(escaped(" ".join(text.split())))


def escaped(text: str) -> str:
    """Rendered, a link would hide its address, and a table or a fence some of its text."""
    return re.sub(r"[\\\[`|~$]", r"\\\g<0>", text)
