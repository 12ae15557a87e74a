"""The workflow's brief wait for a follow-up message. Only something that the owner sent can start another run."""

import time
from collections.abc import Sequence

from quietdesk.base.errors import DeskError
from quietdesk.chat import receiving
from quietdesk.context import Context
from quietdesk.deliver.deliveries import deliver
from quietdesk.model.report import Report
from quietdesk.plan import claims
from quietdesk.services.channel import Channel, ChannelError

_SECONDS_PER_CHANNEL = 3
"""How long one of several channels is listened to before it is the next one's turn."""


def linger(ctx: Context, report: Report) -> None:
    """After a reply to the owner, listen for a while, and start another run of the workflow if they write again."""
    if not (ctx.github and report.channels_replied_on):
        return
    # A comment on GitHub starts a run by itself.
    channels = [ctx.channels[name] for name in sorted(report.channels_replied_on - {"github"})]
    try:
        _listen(ctx, report, channels)
    except ChannelError as error:
        report.warnings.append(ctx.secrets.redact(f"The wait for a follow-up ended early. {error}"))
    try:
        if _has_follow_up(ctx):
            ctx.forge.wake()
            report.delivered.append("Started another run, for your follow-up.")
    except DeskError as error:
        report.warnings.append(f"Your follow-up waits for the next tick. {error}")


def _listen(ctx: Context, report: Report, channels: Sequence[Channel]) -> None:
    desk = ctx.committed()[1]
    end = time.monotonic() + desk.settings.chat.linger
    while channels and not _has_follow_up(ctx):
        wait = end - time.monotonic()
        if wait <= 0:
            return
        if len(channels) > 1:
            wait = min(wait, _SECONDS_PER_CHANNEL)
        for channel in channels:
            receiving.store_batch(ctx, desk, channel, receiving.poll(ctx, channel, wait))
        deliver(ctx, report)


def _has_follow_up(ctx: Context) -> bool:
    tasks = claims.due(ctx.ledger.read().state, ctx.committed()[1], ctx.clock())
    return any(task.address and not (task.failures or task.was_told_why_it_waits) for task in tasks)
