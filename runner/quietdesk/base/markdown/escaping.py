"""An agent's Markdown, made harmless to show on GitHub. An invisible joiner breaks each active form."""

import re

from quietdesk.base.text import printable

_JOINER = "\u2060"
# Showing an image fetches its address, which could carry the desk's contents to a stranger.
_IMAGE_STARTS = re.compile(r"!(?=\[)|<(?=(?:img|image|picture|source|video|audio|svg)\b)", re.IGNORECASE)
# Tags can hide the text that follows, mentions notify people, and "fixes #1" closes an issue on merging.
_ACTIVE_FORMS = re.compile(
    r"<(?!https?://)(?=[a-z!/?])|(?<![a-z0-9/])@(?=\w)|&(?=#|commat|num)"
    r"|(?<![a-z])(?:clos|fi|resolv)(?=(?:e[sd]?|x|xe[sd])[\W_]*(?:[\w.-]+/[\w.-]+)?(?:#|gh-|https?://))",
    re.IGNORECASE,
)


def without_images(text: str) -> str:
    """Return `text` with no image or other media that GitHub would load."""
    return _IMAGE_STARTS.sub(rf"\g<0>{_JOINER}", printable(text))


def inert(text: str) -> str:
    """Return `text` with no working image, tag, mention or keyword that closes an issue."""
    return _ACTIVE_FORMS.sub(rf"\g<0>{_JOINER}", without_images(text))


def quoted(text: str) -> str:
    """Return `text` as an inert quotation, which cannot pass for the runner's words or leave a code block open."""
    lines = inert(text).strip().split("\n")
    return "\n".join(f"> {line}" if line else ">" for line in lines)


def with_fence_closed(text: str) -> str:
    """Return `text` with no code block left open to swallow what follows."""
    open_fence = ""
    for marks, rest in re.findall(r"(?m)^ {0,3}(`{3,}(?!.*`)|~{3,})(.*)$", text):
        if not open_fence:
            open_fence = marks
        elif marks.startswith(open_fence) and not rest.strip():
            open_fence = ""
    if open_fence:
        return f"{text}\n{open_fence}"
    return text


def literal(text: str) -> str:
    """Return `text` as one inert line in which nothing is hidden by rendering."""
    return inert(escaped(" ".join(text.split())))


def escaped(text: str) -> str:
    """Escape the marks by which rendering hides text: a link hides its address, and a table or a fence some text."""
    return re.sub(r"[\\\[`|~$]", r"\\\g<0>", text)
