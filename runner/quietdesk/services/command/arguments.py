"""Which arguments an agent may give to a program that holds a secret.

The program's grammar is unknown, so this goes by shape. The program runs in an empty folder, which makes a relative
name harmless: `notes/a.txt` and `@work` pass, as does a sentence that holds a link or a slash.
"""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import islice

from quietdesk.base.errors import ToolError
from quietdesk.base.text import code

_MAX_PATHS = 20
"""An argument with this many parts that start like a path is refused unread, which keeps the check fast."""
_OPTION = re.compile(r"(--?[A-Za-z0-9][\w.-]*)(?:=(.*))?", re.DOTALL)
_URL = re.compile(r"\s*(?:[a-z][a-z0-9+.-]*://|https?:\S)", re.IGNORECASE)
_ATTACHED_URL = re.compile(r"-[\w.-]*(?:=\S*)?://")
_SHORT_OPTIONS = re.compile(r"-[A-Za-z0-9]+")
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")

_RISKY_WORD = re.compile(
    r"\w*(url|uri)|api|host|hostname|endpoint|server|proxy|registry|socket"  # where the secret goes
    r"|\w*config|conf|insecure|cacert|token"  # what the program trusts
    r"|exec|eval|command|cmd|shell|script|editor|pager|browser|plugin|require"  # what it runs
)
_ABBREVIATED = ("hostname", "endpoint", "server", "proxy", "config")
"""Many parsers accept any unambiguous start of an option's name."""
_TEXT_OPTION = re.compile(r"--?(title|name|subject|description|content|body|text|notes?|comment|message|query|search)")


def check(args: Sequence[str]) -> None:
    """Raise ToolError for an argument that could reach a file of this machine, or send the secret elsewhere."""
    for previous, arg in zip(["", *args], args, strict=False):
        if _NOT_TEXT.search(arg):
            raise ToolError("An argument holds a character that is not text. Leave it out.")
        paths = list(islice(_possible_paths(arg), _MAX_PATHS))
        if len(paths) == _MAX_PATHS or any(map(_leaves_folder, paths)):
            raise ToolError(
                f"The argument {code(arg)} looks like a path on this machine, and the program may not be given one. "
                "If it is text, reword it."
            )
        option = _OPTION.fullmatch(arg)
        if option and _is_risky_option(option[1]):
            raise ToolError(
                f"The option {code(option[1])} could change where the program connects or what it runs. Leave it out."
            )
        if _gives_address(previous, arg):
            raise ToolError(
                f"The address in {code(arg)} is given to an option, which could send the program's secret there. "
                "Put it before the options, or inside a sentence."
            )


def _possible_paths(arg: str) -> Iterator[str]:
    """Yield each part that a program might open: `X`, `-fX`, `--file=X`, `@X`, `field=@X`, `a,X`."""
    arg = arg.lstrip()
    yield arg
    if short := _SHORT_OPTIONS.match(arg):
        yield arg[short.end() :]
    head = re.split(r"\s|https?://", arg, maxsplit=1)[0]
    for mark in re.finditer(r"[=@,<](?=[/~.]|(?i:file:))", head):
        yield arg[mark.end() :]


def _leaves_folder(value: str) -> bool:
    """Return whether `value`, taken as a path, would lead out of the program's empty folder."""
    if re.search(r"(^|/)\.\.(/|$)", value) or re.match(r"(?i:file:/)|~([A-Za-z_][\w.-]*)?(/|$)", value):
        return True
    if not value.startswith("/"):
        return False
    # "/r/python is down" is a sentence; "/home/me/My Notes" is not.
    top = value.lstrip("/").partition("/")[0]
    return not re.search(r"\s", value) or os.path.lexists(f"/{top}")


def _is_risky_option(option: str) -> bool:
    """Return whether the option's name suggests that it sets where the program connects, or what it trusts or runs."""
    hyphenated = re.sub(r"(?<=[a-z])(?=[A-Z])", "-", option.lstrip("-"))
    words = re.split(r"[-_.]+", hyphenated.lower())
    name = "-".join(words)
    abbreviates = len(name) > 1 and name != "end" and any(full.startswith(name) for full in _ABBREVIATED)
    return abbreviates or any(map(_RISKY_WORD.fullmatch, words))


def _gives_address(previous: str, arg: str) -> bool:
    """Return whether `arg` gives a URL to an option that is not for text. The option may be the `previous` argument."""
    if arg.startswith("-"):
        name, _, value = arg.partition("=")
        return bool(_ATTACHED_URL.match(arg) or _URL.match(value)) and not _TEXT_OPTION.fullmatch(name)
    takes_value = _OPTION.fullmatch(previous) and "=" not in previous
    return bool(takes_value and _URL.match(arg)) and not _TEXT_OPTION.fullmatch(previous)
