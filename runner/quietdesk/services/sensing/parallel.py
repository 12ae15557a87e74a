"""Reading several sensors side by side."""

from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor

from quietdesk.base.errors import ToolError
from quietdesk.model.sensors import Item, Sensor
from quietdesk.services import sensing, table
from quietdesk.services.sensing.sensor import SensorContext

Place = tuple[str, str]
"""A role's name and its sensor's."""
Readings = dict[Place, list[Item] | ToolError]
_AT_ONCE = 32


def read(places: Collection[Place], contexts: Mapping[str, SensorContext]) -> Readings:
    """Return each sensor's items, or why it could not be read. `contexts` are by role."""

    def sensor_at(place: Place) -> Sensor:
        role, name = place
        return contexts[role].role.sensors[name]

    def read_one(place: Place) -> list[Item] | ToolError:
        role, _ = place
        try:
            return sensing.read(sensor_at(place), contexts[role])
        except ToolError as error:
            return error

    # The desk's files come through git, which only this thread may use.
    outside = [place for place in places if not table.SENSOR_KINDS[sensor_at(place).kind].reads_desk]
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        outside_readings = pool.map(read_one, outside)
        readings = {place: read_one(place) for place in places if place not in outside}
        return readings | dict(zip(outside, outside_readings, strict=True))
