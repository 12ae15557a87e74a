"""The sections of settings.toml that say where and how the owner chats."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from quietdesk.base.errors import DeskError
from quietdesk.base.schedule.days import AmbiguousDays
from quietdesk.base.text import one_line
from quietdesk.desk import hours
from quietdesk.desk.fields import Fields
from quietdesk.desk.hours import Hours
from quietdesk.model.chat import Address

SECTIONS = ("chat", "telegram", "slack", "imessage")
LONGEST_LINGER = 120
_OWNERS = {
    "telegram": ("allow_user_ids", r"[1-9]\d{0,18}", "A Telegram user id is a number.", "Run `quietdesk pair`."),
    "slack": ("allow_user_ids", r"[UW][A-Z0-9]{2,30}", "A Slack member id looks like U012AB3CD.", "Copy it in Slack."),
    "imessage": (
        "allow_handles",
        r"\+\d{5,15}|[^\s@]+@[^\s@]+",
        "An iMessage handle is a number with its country code, or an address.",
        'Write it as "+15551234567".',
    ),
}


@dataclass(frozen=True)
class ChatSettings:
    owners: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By channel, for those that are set up: who is heard there."""
    home: Address | None = None
    """Where results, questions and failures go."""
    quiet_hours: Hours | None = None
    linger: int = 60
    """Seconds that the workflow waits for a follow-up."""
    github: bool = True

    def next_chance(self, now: datetime) -> datetime:
        """When the owner may next be disturbed."""
        minutes = (now.replace(second=0) + timedelta(minutes=each) for each in range(1, 8 * hours.DAY))
        quiet = self.quiet_hours
        return next((each for each in minutes if not quiet.covers(each)), now) if quiet and quiet.covers(now) else now


def parse(fields: Fields, zone: ZoneInfo) -> ChatSettings:
    chat, telegram = fields.table("chat"), fields.table("telegram")
    chat.only("quiet_hours", "linger", "github")
    owners = {name: found for name in _OWNERS if (found := _owners(name, fields.table(name)))}
    home = next((Address(channel=name, chat=found[0]) for name, found in owners.items()), None)
    group, topic = number(telegram, "chat_id"), number(telegram, "topic")
    if "telegram" in owners:
        home = Address(channel="telegram", chat=group or owners["telegram"][0], topic=topic)
    return ChatSettings(
        owners=owners,
        home=home,
        quiet_hours=chat.parsed("quiet_hours", lambda text: _quiet_hours(text, zone)),
        linger=chat.parsed("linger", _linger, "60"),
        github=chat.flag("github", True),
    )


def number(fields: Fields, key: str) -> str:
    if not re.fullmatch(r"(-?[1-9]\d{0,18})?", text := fields.text(key), re.ASCII):
        raise fields.error(key, f'"{key}" is a number.', "Send /help there, and the reply ends with it.")
    return text


def _owners(channel: str, fields: Fields) -> tuple[str, ...]:
    key, form, cause, fix = _OWNERS[channel]
    others = ("chat_id", "topic") if channel == "telegram" else ()
    fields.only(key, *others)
    found = fields.names(key)
    if channel == "imessage":
        found = tuple(each.lower() if "@" in each else re.sub(r"[\s().-]", "", each) for each in found)
    if not all(re.fullmatch(form, each, re.ASCII) for each in found):
        raise fields.error(key, cause, fix)
    return found


def _quiet_hours(text: str, zone: ZoneInfo) -> Hours | None:
    try:
        if not text or (found := hours.parse(text, zone)):
            return found if text else None
    except AmbiguousDays:
        raise
    except DeskError:
        pass
    raise DeskError(f'"{one_line(text, 80)}" cannot be read as quiet hours.', 'Write them as "22:00-07:00".')


def _linger(text: str) -> int:
    found = re.fullmatch(r"(\d{1,3}) ?(s|m)?", text)
    if not found or (seconds := int(found[1]) * (60 if found[2] == "m" else 1)) > LONGEST_LINGER:
        raise DeskError(f'"linger" is a number of seconds, from 0 to {LONGEST_LINGER}.')
    return seconds
