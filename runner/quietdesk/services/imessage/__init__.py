"""One-to-one iMessage chats, through the Messages app of the Mac that the desk runs on."""

import sys
from collections.abc import Mapping

from quietdesk.desk.settings import Settings
from quietdesk.services.channel import Channel


def connect(settings: Settings, env: Mapping[str, str]) -> Channel | None:
    if not (env.get("IMESSAGE_DB") or sys.platform == "darwin"):
        return None
    from quietdesk.services.imessage.channel import IMessage

    return IMessage(settings.chat.owners.get("imessage", ()), env)
