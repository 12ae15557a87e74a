"""Read-only looks at the world, which cost no model call."""

from importlib import import_module
from typing import cast

from quietdesk.base.errors import ToolError
from quietdesk.base.text import one_line
from quietdesk.model.sensors import Item, Sensor
from quietdesk.services.sensing.items import itemised
from quietdesk.services.sensing.sensor import SensorContext, SensorKind, SensorRequest
from quietdesk.services.toolbox import TIMEOUT

KINDS = {
    "mcp": "quietdesk.services.mcp.sensor",
    "github": "quietdesk.services.github.sensor",
    "json": "quietdesk.services.web.json_sensor",
    "page": "quietdesk.services.web.page_sensor",
    "feed": "quietdesk.services.web.feed_sensor",
    "mail": "quietdesk.services.mail.sensor",
    "calendar": "quietdesk.services.calendar.sensor",
    "command": "quietdesk.services.command.sensor",
    "files": "quietdesk.services.files.sensor",
}
"""By name, since the clients are slow to import and a desk pays only for those that it uses."""


def read(sensor: Sensor, context: SensorContext, timeout: float = TIMEOUT) -> list[Item]:
    """All that the sensor sees now. Whatever goes wrong is a ToolError, and never a shorter list."""
    look = SensorRequest(sensor, context, timeout)
    try:
        kind = cast(SensorKind, import_module(KINDS[sensor.kind]))

        def work() -> list[Item]:
            return itemised(kind.see(look), look)

        # The desk's files belong to the caller's thread.
        return work() if sensor.kind == "files" else look.within("The source", work)
    except ToolError as error:
        raise ToolError(one_line(context.secrets.redact(str(error)), 1500)) from None
    except Exception as error:  # Only the kind is named: a library's message can quote an address or a key.
        raise ToolError(f"The source could not be read ({type(error).__name__}).") from None
