"""The lines of the workflow that pass the tools' secrets. GitHub gives a step only the secrets that it names."""

import re
from collections.abc import Collection
from itertools import takewhile

from quietdesk.base.errors import DeskError

PATH = ".github/workflows/assistant.yml"
_BEGIN, _END = "# Tool secrets, written by `quietdesk secrets`:", "# End of tool secrets."
_BLOCK = re.compile(rf"(?ms)^(?P<indent> *){_BEGIN}\n(?P<lines>.*?)^ *{re.escape(_END)}$")


def passed(text: str) -> set[str]:
    """The secrets that reach every stage."""
    blocks = [set(re.findall(r"(?m)^ *(\w+):", found["lines"])) | _beside(found) for found in _BLOCK.finditer(text)]
    return set.intersection(*blocks) if blocks else set()


def passing(text: str, names: Collection[str]) -> str:
    """The workflow with exactly these in each block, but for those that its step has anyway.

    A line that the owner has altered is kept as it is.
    """
    if not _BLOCK.search(text):
        fix = f'Put the lines "{_BEGIN}" and "{_END}" into the env of each `quietdesk stage` step.'
        raise DeskError("There is no place for the tools' secrets.", fix, file=PATH)

    def block(found: re.Match[str]) -> str:
        before = {line.partition(":")[0].strip(): line.strip() for line in found["lines"].splitlines()}
        lines = [before.get(name, f"{name}: ${{{{ secrets.{name} }}}}") for name in sorted({*names} - _beside(found))]
        return "\n".join(found["indent"] + line for line in [_BEGIN, *lines, _END])

    return _BLOCK.sub(block, text)


def _beside(block: re.Match[str]) -> set[str]:
    """The other names in the same `env`. GitHub refuses a whole workflow for a name that is there twice."""

    def is_inside(line: str) -> bool:
        return line.startswith(block["indent"]) or line.strip()[:1] in ("", "#")

    above, below = block.string[: block.start()].splitlines(), block.string[block.end() :].splitlines()
    lines = [*takewhile(is_inside, reversed(above)), *takewhile(is_inside, below)]
    return set(re.findall(rf"(?m)^{block['indent']}(\w+):", "\n".join(lines)))
