"""The map of the work: goals, things, who owns each, and who reports and escalates to whom. It is pure."""

from typing import TYPE_CHECKING

from quietdesk.desk.load import Desk

if TYPE_CHECKING:
    from quietdesk.map.work_map import WorkMap


def build_map(desk: Desk, *, notes: bool = True, off: bool = False) -> "WorkMap":
    """Return the map that a desk's files describe.

    Without `notes`, no note is fetched. With `off`, the files of coworkers that are switched off are read too.
    """
    # An idle tick needs no map, and its grammar is slow to compile.
    from quietdesk.map import source_files
    from quietdesk.map.builder import MapBuilder
    from quietdesk.map.work_map import WorkMap

    entities, statements, problems = source_files.read(desk, notes=notes, off=off)
    builder = MapBuilder(desk, entities, statements)
    return WorkMap(desk, builder.graph, builder.readings, [*problems, *builder.problems])
