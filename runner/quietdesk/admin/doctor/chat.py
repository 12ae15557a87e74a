"""The chat channels. No message is fetched: even looking would cut off a `serve` that is waiting for one."""

from collections.abc import Iterator, Mapping
from contextlib import closing

from quietdesk.admin.doctor.finding import Finding, failed
from quietdesk.admin.needs import CHAT_TOKENS
from quietdesk.base.errors import DeskError, ToolError
from quietdesk.context import Context
from quietdesk.desk.load import Desk
from quietdesk.services import imessage
from quietdesk.services.slack.client import SlackClient, SlackRefused
from quietdesk.services.telegram.api import TelegramApi


def channels(ctx: Context, desk: Desk) -> Iterator[Finding]:
    env, owners = ctx.env, desk.settings.chat.owners
    if env.get(CHAT_TOKENS["telegram"], "").strip() and "telegram" not in owners:
        fix = "Run `quietdesk pair`, and commit the settings."
        yield Finding("telegram", "warning", "There is a bot's token, but nobody is paired, so nobody is heard.", fix)
    for name, examine in (("telegram", _telegram), ("slack", _slack)):
        token = CHAT_TOKENS[name]
        if name in owners and env.get(token, "").strip():
            yield examine(env)
        elif name in owners and ctx.github:
            yield Finding(name, "note", f"It was not tried, since this shell has no {token}.")
        elif name in owners:
            yield Finding(name, "error", f"{token} is not set.", "Set it wherever the desk runs.")
    if "imessage" in owners:
        yield _imessage(ctx, desk)


def _telegram(env: Mapping[str, str]) -> Finding:
    try:
        with closing(TelegramApi(env)) as api:
            if api.call("getWebhookInfo").get("url"):
                message = f"@{api.username} has a webhook, so its messages go to another program."
                fix = "Give the desk a bot of its own, or remove the webhook if nothing needs it."
                return Finding("telegram", "error", message, fix)
            return Finding("telegram", "ok", f"@{api.username} answers, and you are paired.")
    except DeskError as error:
        return failed("telegram", error, "Check the network, and TELEGRAM_API_URL if it is set.")


def _slack(env: Mapping[str, str]) -> Finding:
    try:
        SlackClient(env).call("auth.test")
    except ToolError as error:
        fix = error.fix if isinstance(error, SlackRefused) else ""
        return Finding("slack", "error", str(error).removesuffix(fix).strip(), fix or "Check the network.")
    return Finding("slack", "ok", "Slack accepts the bot's token.")


def _imessage(ctx: Context, desk: Desk) -> Finding:
    if not (channel := imessage.connect(desk.settings, ctx.env)):
        fix = "Run `quietdesk serve` on a Mac, or remove [imessage] from the settings."
        return Finding("imessage", "warning", "Messages cannot be read on this machine.", fix)
    try:
        with closing(channel):
            channel.poll("", ctx.clock())  # The place up to which it has read is in the ledger, and stays there.
    except DeskError as error:
        return failed("imessage", error)
    return Finding("imessage", "ok", "The Messages database can be read.")
