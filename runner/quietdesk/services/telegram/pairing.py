"""Learning the owner's user id from a message that holds a one-time code."""

import math
import secrets
import time

from quietdesk.base.errors import DeskError
from quietdesk.base.text import count
from quietdesk.services.channel import ChannelError
from quietdesk.services.telegram.api import LONGEST_POLL, PAGE, Json, TelegramApi
from quietdesk.services.telegram.incoming import PAIRING, is_relayed, sender

_PAUSE = 1.0
"""A long poll does not wait while anything is unconfirmed."""


def new_code() -> str:
    return f"pair-{secrets.token_hex(5)}"


def wait_for(api: TelegramApi, code: str, timeout: int) -> Json:
    """The user who sends `code` in a private chat. Nothing is confirmed, so the desk still gets every message."""
    deadline = time.monotonic() + timeout
    while True:
        started, pause, trouble = time.monotonic(), _PAUSE, ""
        try:
            if person := _find(code, api.updates(min(math.ceil(max(deadline - started, 0)), LONGEST_POLL))):
                return person
        except ChannelError as error:
            if error.lasting:
                raise
            pause, trouble = max(pause, error.wait), f" {error}"
        if (again := max(started + pause, time.monotonic())) >= deadline:
            fix = "Run `quietdesk pair` for a new code. Stop `quietdesk serve` first, or it may take the message."
            raise DeskError(f"The code did not arrive within {count(timeout, 'second')}.{trouble}", fix)
        time.sleep(max(again - time.monotonic(), 0))


def _find(code: str, updates: list[Json]) -> Json | None:
    for message in (each["message"] for each in updates if "message" in each):
        said = PAIRING.fullmatch(message.get("text", ""))
        in_person = message["chat"]["type"] == "private" and sender(message) and not is_relayed(message)
        if said and in_person and said[1].lower() == code:
            return dict(message["from"])
    if len(updates) >= PAGE:
        raise DeskError(
            f"{PAGE} or more messages are waiting for this bot, and the code cannot be seen without discarding them.",
            "Let the desk collect them, wait 24 hours for them to expire, or use a new bot.",
        )
    return None
