"""An action that is for later, in words."""

from zoneinfo import ZoneInfo

from quietdesk.base import schedule
from quietdesk.base.text import one_line
from quietdesk.model.action import Action


def in_words(action: Action, zone: ZoneInfo) -> str:
    """Return plain text such as "on Fri 08 Jan 09:00, unless its target changes", or "" if it is not for later."""
    if not action.not_before:
        return ""
    when = f"on {schedule.format_local(action.not_before, zone)}"
    if condition := action.condition:
        arguments = ", ".join(f"{name}: {value}" for name, value in condition.arguments.items() if value)
        read = condition.tool.removeprefix("mcp.").removeprefix("cli.").replace(".", " ").replace("_", " ")
        return f"{when}, unless this changes first: {read} {one_line(arguments, 200)}".strip()
    return f"{when}, unless its target changes first" if action.target_snapshot else when
