"""The direct messages between the owner's own Slack app and each listed member."""

from collections.abc import Mapping

from quietdesk.desk.settings import Settings
from quietdesk.services.channel import Channel


def connect(settings: Settings, env: Mapping[str, str]) -> Channel | None:
    if not env.get("SLACK_BOT_TOKEN", "").strip():
        return None
    from quietdesk.services.slack.channel import Slack

    return Slack(settings.chat.owners.get("slack", ()), env)
