"""Quietdesk's version, and what its changelog says of each."""

import re
import tomllib
from itertools import pairwise

from markdown_it import MarkdownIt

from quietdesk.admin.scaffold import manifest

CHANGELOG = "CHANGELOG.md"


def running_version() -> str:
    return declared_version((manifest.product_root() / "pyproject.toml").read_bytes())


def declared_version(pyproject: bytes) -> str:
    return str(tomllib.loads(pyproject.decode())["project"]["version"])


def is_newer(version: str, than: str) -> bool:
    return _numbers(version) > _numbers(than)


def changes_since(version: str | None, changelog: str) -> dict[str, str]:
    """Return the changelog's text for each version that is newer than `version`; for all, if that is unknown."""
    text = _unwrapped(changelog)
    lines = text.split("\n")
    tokens = MarkdownIt().parse(text)
    headings = [token.map[0] for token in tokens if token.tag == "h2" and token.map]
    changes = {}
    for start, end in pairwise([*headings, len(lines)]):
        heading = lines[start].lstrip("# ")
        if version is None or is_newer(heading, version):
            changes[heading] = "\n".join(lines[start + 1 : end]).strip()
    return changes


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]


def _unwrapped(markdown: str) -> str:
    """Put each paragraph on one line, since GitHub shows every line break in a pull request."""
    lines = markdown.split("\n")
    for token in reversed(MarkdownIt().enable("table").parse(markdown)):
        if token.type == "paragraph_open" and token.map:
            start, end = token.map
            continuations = [line.strip() for line in lines[start + 1 : end]]
            lines[start:end] = [" ".join([lines[start], *continuations])]
    return "\n".join(lines)
