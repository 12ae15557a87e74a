"""The workflow's brief wait for a follow-up. Only something that the owner sent can start another run."""

import time

from quietdesk.base.errors import DeskError
from quietdesk.chat import receiving
from quietdesk.context import Context
from quietdesk.deliver.deliveries import deliver
from quietdesk.model.report import Report
from quietdesk.plan import claims
from quietdesk.services.channel import ChannelError


def linger(ctx: Context, report: Report) -> None:
    if not (ctx.github and report.channels_replied_on):
        return
    desk = ctx.committed()[1]
    # A comment on GitHub starts a run by itself.
    channels = [ctx.channels[name] for name in sorted(report.channels_replied_on - {"github"})]
    end = time.monotonic() + desk.settings.chat.linger

    def is_wanted() -> bool:
        tasks = claims.due(ctx.ledger.read().state, ctx.committed()[1], ctx.clock())
        return any(each.address and not (each.failures or each.excused) for each in tasks)

    try:
        while channels and not is_wanted() and (left := end - time.monotonic()) > 0:
            for channel in channels:
                batch = receiving.poll(ctx, channel, min(left, 3) if channels[1:] else left)
                receiving.take(ctx, desk, channel, batch)
            deliver(ctx, report)
    except ChannelError as error:
        report.warnings.append(ctx.secrets.redact(f"The wait for a follow-up ended early. {error}"))
    try:
        if is_wanted():
            ctx.forge.wake()
            report.delivered.append("Started another run, for your follow-up.")
    except DeskError as error:
        report.warnings.append(f"Your follow-up waits for the next tick. {error}")
