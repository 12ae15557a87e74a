"""Chat through a Telegram bot, by polling."""

import math
import time
from collections.abc import Collection, Mapping
from datetime import datetime, timedelta

from quietdesk.desk.settings import Settings
from quietdesk.model.chat import Address, Attachment
from quietdesk.services.channel import Channel, MessageBatch, Part
from quietdesk.services.telegram.api import LONGEST_POLL, PAGE, TOKEN, BadRequest, Json, TelegramApi
from quietdesk.services.telegram.incoming import GENERAL, read, with_targets


def connect(settings: Settings, env: Mapping[str, str]) -> Channel | None:
    return Telegram(TelegramApi(env), settings.telegram_user_ids) if env.get(TOKEN, "").strip() else None


class Telegram:
    name = "telegram"
    keeps: timedelta | None = timedelta(hours=24)

    def __init__(self, api: TelegramApi, owners: Collection[int]) -> None:
        self._api = api
        self._owners = owners
        self._polled = -math.inf

    def poll(self, cursor: str, now: datetime, wait: float = 0) -> MessageBatch:
        """Telegram's queue is the cursor. It shows only its first page until that is confirmed."""
        # Asked the same within half a second, Telegram gives one update however many are waiting.
        page = 1 if time.monotonic() - self._polled < 1 else PAGE
        left = math.ceil(wait)
        while True:
            self._polled = time.monotonic()
            updates = self._api.updates(min(left, LONGEST_POLL))
            left -= LONGEST_POLL
            if updates or left <= 0:
                break
        return MessageBatch(
            messages=tuple(message for each in updates if (message := read(each, self._owners, self._api))),
            receipt=str(updates[-1]["update_id"] + 1) if updates else "",
            more=len(updates) in (page, PAGE),
        )

    def confirm(self, batch: MessageBatch) -> None:
        if batch.receipt:
            self._api.call("getUpdates", {"offset": int(batch.receipt), "limit": 1})
            self._polled = -math.inf

    def fetch(self, attachment: Attachment) -> bytes:
        return self._api.download(attachment.ref, attachment.size)

    def split(self, markdown: str) -> list[Part]:
        from quietdesk.services.telegram.parts import split  # An idle tick has no use for a Markdown parser.

        return split(markdown)

    def send(self, address: Address, part: Part) -> str:
        # A preview fetches its address, which could carry the desk's contents to a stranger.
        values = _place(address) | {"link_preview_options": {"is_disabled": True}}
        try:
            sent = self._api.call("sendMessage", values | part)
        except BadRequest:
            if not part.get("entities"):
                raise
            sent = self._api.call("sendMessage", values | {"text": with_targets(part["text"], part["entities"])})
        return str(sent["message_id"])

    def send_voice(self, address: Address, opus: bytes) -> None:
        self._api.call("sendVoice", _place(address), files={"voice": ("voice.ogg", opus, "audio/ogg")})

    def typing(self, address: Address) -> None:
        self._api.call("sendChatAction", _place(address) | {"action": "typing"})

    def close(self) -> None:
        self._api.close()


def _place(address: Address) -> Json:
    topic = {} if address.topic in ("", GENERAL) else {"message_thread_id": int(address.topic)}
    return {"chat_id": int(address.chat), **topic}
