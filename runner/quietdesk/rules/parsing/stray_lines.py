"""Lines that may have been meant as bullets, though Markdown takes them for something else."""

import re
from collections.abc import Iterator
from dataclasses import replace

from quietdesk.base.markdown.bullets import Bullet, Outline

_LONGEST = 2000
_MARK = re.compile(r"\A(?:\[[ xX]\]|\d+[.)](?!\d\d[^:\d])|[a-z]\)|\*(?!.*\*)|[^\w\s`\"'\u00ab*(\[<$@#~./])? ?")


def unmarked(line: str) -> str:
    """Without the mark of a list or a table, whichever keyboard or program made it."""
    return _MARK.sub("", line[:_LONGEST], count=1).strip("| ")


def strays(found: Outline) -> Iterator[Bullet]:
    """Prose, and each heading as if it stood under the last. A line of dashes makes a heading of the line above."""
    above: tuple[str, ...] = ()
    for line in found.prose:
        yield replace(line, text=unmarked(line.text))
    for title in found.titles:
        yield replace(title, text=unmarked(title.text), headings=above)
        above = (title.text,)
