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
"""Seconds between polls. A long poll does not wait while anything is unconfirmed."""


def new_code() -> str:
    return f"pair-{secrets.token_hex(5)}"


def wait_for(api: TelegramApi, code: str, timeout: int) -> Json:
    """Return the user who sends `code` in a private chat. Nothing is confirmed, so the desk gets every message."""
    deadline = time.monotonic() + timeout
    while True:
        started = time.monotonic()
        seconds_left = math.ceil(max(deadline - started, 0))
        pause = _PAUSE
        trouble = ""
        try:
            updates = api.updates(min(seconds_left, LONGEST_POLL))
        except ChannelError as error:
            if error.lasting:
                raise
            pause = max(pause, error.wait)
            trouble = f" {error}"
        else:
            if person := _sender_of_code(code, updates):
                return person
        next_poll = max(started + pause, time.monotonic())
        if next_poll >= deadline:
            fix = "Run `quietdesk pair` for a new code. Stop `quietdesk serve` first, or it may take the message."
            raise DeskError(f"The code did not arrive within {count(timeout, 'second')}.{trouble}", fix)
        time.sleep(max(next_poll - time.monotonic(), 0))


def _sender_of_code(code: str, updates: list[Json]) -> Json | None:
    """Return who typed the code, if anyone did. Raises DeskError if it could be hidden behind a full page."""
    for update in updates:
        if "message" not in update:
            continue
        message = update["message"]
        pairing = PAIRING.fullmatch(message.get("text", ""))
        in_person = message["chat"]["type"] == "private" and sender(message) and not is_relayed(message)
        if pairing and in_person and pairing[1].lower() == code:
            return dict(message["from"])
    if len(updates) >= PAGE:
        raise DeskError(
            f"{PAGE} or more messages are waiting for this bot, and the code cannot be seen without discarding them.",
            "Let the desk collect them, wait 24 hours for them to expire, or use a new bot.",
        )
    return None
