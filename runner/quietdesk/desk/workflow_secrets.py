"""The lines of the workflow that pass the tools' secrets. GitHub gives a step only the secrets that it names."""

import re
from collections.abc import Collection
from itertools import takewhile

from quietdesk.base.errors import DeskError

PATH = ".github/workflows/assistant.yml"
_BEGIN = "# Tool secrets, written by `quietdesk secrets`:"
_END = "# End of tool secrets."
_BLOCK = re.compile(rf"(?ms)^(?P<indent> *){_BEGIN}\n(?P<lines>.*?)^ *{re.escape(_END)}$")


def passed_secrets(text: str) -> set[str]:
    """Return the secrets that the workflow in `text` passes to every stage."""
    names_by_block = []
    for block in _BLOCK.finditer(text):
        names_in_block = set(re.findall(r"(?m)^ *(\w+):", block["lines"]))
        names_by_block.append(names_in_block | _names_around(block))
    if not names_by_block:
        return set()
    return set.intersection(*names_by_block)


def with_secrets(text: str, names: Collection[str]) -> str:
    """Return the workflow with exactly `names` in each block, but for those that the block's step has anyway.

    A line that the owner has altered is kept as it is.
    """
    if not _BLOCK.search(text):
        fix = f'Put the lines "{_BEGIN}" and "{_END}" into the env of each `quietdesk stage` step.'
        raise DeskError("There is no place for the tools' secrets.", fix, file=PATH)
    return _BLOCK.sub(lambda block: _rewritten(block, names), text)


def _rewritten(block: re.Match[str], names: Collection[str]) -> str:
    old_lines = {line.partition(":")[0].strip(): line.strip() for line in block["lines"].splitlines()}
    needed = sorted(set(names) - _names_around(block))
    lines = [old_lines.get(name, f"{name}: ${{{{ secrets.{name} }}}}") for name in needed]
    return "\n".join(block["indent"] + line for line in [_BEGIN, *lines, _END])


def _names_around(block: re.Match[str]) -> set[str]:
    """Return the other names in a block's `env`. GitHub refuses a whole workflow for a name that is there twice."""

    def is_inside(line: str) -> bool:
        return line.startswith(block["indent"]) or line.strip()[:1] in ("", "#")

    above = block.string[: block.start()].splitlines()
    below = block.string[block.end() :].splitlines()
    lines = [*takewhile(is_inside, reversed(above)), *takewhile(is_inside, below)]
    return set(re.findall(rf"(?m)^{block['indent']}(\w+):", "\n".join(lines)))
