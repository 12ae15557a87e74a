"""Reading sensors, which changes nothing and costs no model call."""

from quietdesk.base.errors import ToolError
from quietdesk.base.text import one_line
from quietdesk.model.sensors import Item, Sensor
from quietdesk.services import table
from quietdesk.services.sensing.items import to_items
from quietdesk.services.sensing.sensor import SensorContext, SensorRequest
from quietdesk.services.toolbox import TIMEOUT


def read(sensor: Sensor, context: SensorContext, timeout: float = TIMEOUT) -> list[Item]:
    """Return all that the sensor sees now. Whatever goes wrong is a ToolError, and never a shorter list."""
    request = SensorRequest(sensor, context, timeout)
    try:
        spec = table.SENSOR_KINDS[sensor.kind]
        see = table.load(spec.see)
        if spec.reads_desk:  # The desk's files belong to the caller's thread.
            return to_items(see(request), request)
        return request.run_with_deadline("The source", lambda: to_items(see(request), request))
    except ToolError as error:
        raise ToolError(one_line(context.secrets.redact(str(error)), 1500)) from None
    except Exception as error:  # Only the type is named: a library's message can quote an address or a key.
        raise ToolError(f"The source could not be read ({type(error).__name__}).") from None
