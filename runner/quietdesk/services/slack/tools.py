"""Posting to Slack as a bot."""

import html
from collections.abc import Mapping

from quietdesk.model.tools import Arguments, Tool
from quietdesk.services.slack.client import SlackClient
from quietdesk.services.toolbox import TIMEOUT, string, tool

_POST = tool(
    "slack.post",
    "Post a message in Slack. It cannot mention anyone, and its links get no preview.",
    {"channel": string("A channel's id, or its name as #name.", 100), "body": string("The whole text.", 4000)},
    {"thread": string("To reply in a thread: the `ts` of its first message.", 30) | {"pattern": r"^\d+\.\d+$"}},
    writes=True,
)


class SlackTools:
    def __init__(self, env: Mapping[str, str], timeout: float = TIMEOUT) -> None:
        self._client = SlackClient(env, timeout)

    def tools(self) -> list[Tool]:
        return [_POST]

    def call(self, name: str, arguments: Arguments) -> str:
        # Every mention, and every link that hides its address, is written in angle brackets.
        text = html.escape(arguments["body"], quote=False)
        ts = self._client.post(arguments["channel"], text, arguments.get("thread", ""))
        return f"Posted in {arguments['channel']}, with ts {ts}."

    def target(self, name: str, arguments: Arguments) -> None:
        return None

    def describe(self, name: str, arguments: Arguments) -> str:
        return ""

    def close(self) -> None:
        """No connection outlasts its call."""
