"""Where the owner chats. Each kind's module has `connect(settings, env)`, which gives None if this host cannot."""

from collections.abc import Mapping
from importlib import import_module

from quietdesk.desk.settings import Settings
from quietdesk.services.channel import Channel


def connect(settings: Settings, env: Mapping[str, str], repository: str = "") -> dict[str, Channel]:
    """Those that the settings name and this host has the means for. No request is made."""
    found = {name: import_module(f"{__package__}.{name}").connect(settings, env) for name in settings.chat.owners}
    if repository:
        found["github"] = import_module(f"{__package__}.github.channel").connect(repository, env)
    return {name: channel for name, channel in found.items() if channel}
