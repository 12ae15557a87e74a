"""The two arguments that the runner adds to every write, with which an agent makes it an action for later."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from quietdesk.base import schedule
from quietdesk.base.errors import ToolError
from quietdesk.model.tools import Tool

PERFORM_AT = "perform_at"
UNLESS_CHANGED = "unless_changed"
_FURTHEST = timedelta(days=90)
_PROPERTIES = {
    PERFORM_AT: {
        "type": "string",
        "description": "Only to have it done later, without you: the owner's local time, as 2027-03-05T09:00.",
    },
    UNLESS_CHANGED: {
        "type": "string",
        "description": "With perform_at: a read tool that you just called, such as a search for someone's reply. "
        "That call is repeated then, and any change stops this.",
    },
}


def with_arguments(tool: Tool) -> Tool:
    """Return a write as the agent is offered it."""
    properties = {**tool.schema.get("properties", {}), **_PROPERTIES}
    return replace(tool, schema={**tool.schema, "properties": properties})


def parse_time(value: object, zone: ZoneInfo, now: datetime) -> datetime:
    """Return the time that `perform_at` gives. Raises ToolError unless it is a time of day in the near future."""
    try:
        if ":" not in str(value):
            raise ValueError(value)
        given = datetime.fromisoformat(str(value))
        time = given.replace(tzinfo=given.tzinfo or zone).astimezone(UTC)
    except (ValueError, OverflowError):
        raise ToolError(f"Not queued. Give `{PERFORM_AT}` in the form 2027-03-05T09:00.") from None
    if not now < time <= now + _FURTHEST:
        raise ToolError(
            f"Not queued. `{PERFORM_AT}` must be within the next {_FURTHEST.days} days, and it is now "
            f"{schedule.format_local(now, zone)}. Leave it out for what is to be done at once."
        )
    return time
