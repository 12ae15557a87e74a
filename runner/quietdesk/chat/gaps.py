"""Noticing that a channel went unread for longer than it keeps messages."""

from contextlib import suppress
from datetime import datetime
from itertools import pairwise

from quietdesk.base import schedule
from quietdesk.base.errors import DeskError
from quietdesk.context import Context
from quietdesk.desk.load import Desk
from quietdesk.ledger import outbox
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.ledger.state import State
from quietdesk.services.channel import Channel
from quietdesk.services.forge import WAKEUPS_KEPT
from quietdesk.services.local_forge import LocalForge

Gap = tuple[datetime, datetime]


def trouble(channel: Channel) -> str:
    return f"channel:{channel.name}"


def find(ctx: Context, channel: Channel, state: State) -> Gap | None:
    """The span whose messages may be gone. Idle ticks leave no mark in the ledger, so their other traces count."""
    polled, now, keeps = state.chat.polled.get(channel.name), ctx.clock(), channel.keeps
    if not (keeps and polled) or now - polled <= keeps:
        return None
    # The ticks since it began to fail have left traces too, but read nothing.
    complaint = state.troubles.get(trouble(channel))
    failing = state.chat.unread.get(channel.name, complaint.since if complaint else now)

    def among(*traces: list[datetime]) -> Gap | None:
        # Nothing is known of the time before a trace that is cut short.
        start = min(failing, max([polled, *(each[0] for each in traces if len(each) >= WAKEUPS_KEPT)]))
        times = sorted({start, now, *(time for each in traces for time in each if start < time < failing)})
        gaps = [(earlier, later - keeps) for earlier, later in pairwise(times) if later - earlier > keeps]
        return (gaps[0][0], gaps[-1][1]) if gaps else None

    gap = among(here := LocalForge(ctx.checkout).wakeups())
    if gap and ctx.github:
        with suppress(DeskError):
            gap = among(here, ctx.forge.wakeups(succeeded=True))
    return gap


def is_news(channel: Channel, state: State, gap: Gap | None) -> bool:
    failed = trouble(channel) in state.troubles or channel.name in state.chat.unread
    return bool(gap or failed or (channel.keeps and channel.name not in state.chat.polled))


def enter(transaction: LedgerTransaction, desk: Desk, channel: Channel, gap: Gap | None, now: datetime) -> None:
    """For a channel that has just been read."""
    transaction.state.troubles.pop(trouble(channel), None)
    transaction.state.chat.unread.pop(channel.name, None)
    if not channel.keeps:
        return
    if gap and transaction.state.chat.polled.get(channel.name, gap[0]) <= gap[0]:
        start, end = (schedule.local(each, desk.settings.timezone) for each in gap)
        text = (
            f"I did not read {channel.name.title()} for a while, and it drops messages after "
            f"{channel.keeps.total_seconds() / 3600:.0f} hours. If you wrote between {start} and {end}, send it again."
        )
        outbox.notify(transaction, desk.settings.chat.home, text, now)
    transaction.state.chat.polled[channel.name] = now
