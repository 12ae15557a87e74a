"""Noticing that a channel went unread for longer than it keeps messages."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from quietdesk.base import schedule
from quietdesk.base.errors import DeskError
from quietdesk.base.text import proper_name
from quietdesk.context import Context
from quietdesk.desk.load import Desk
from quietdesk.ledger import outbox
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.ledger.state import State
from quietdesk.services.channel import Channel
from quietdesk.services.forge import WAKEUPS_KEPT
from quietdesk.services.local_forge import LocalForge


class Gap(NamedTuple):
    """A span whose messages may be gone."""

    start: datetime
    end: datetime


def trouble_key(channel: Channel) -> str:
    return f"channel:{channel.name}"


def find(ctx: Context, channel: Channel, state: State) -> Gap | None:
    """Return the span whose messages the channel may have dropped unread, if there is one.

    Idle ticks leave no mark in the ledger, so the logs of ticks in this clone and on GitHub count too.
    """
    polled = state.chat.polled.get(channel.name)
    now = ctx.clock()
    keeps = channel.keeps
    if not keeps or not polled or now - polled <= keeps:
        return None
    failing_since = _failing_since(channel, state) or now
    local_ticks = LocalForge(ctx.checkout).wakeups()
    gap = _span(_read_times([local_ticks], polled, failing_since, now), keeps)
    if gap and ctx.github:
        with suppress(DeskError):
            hosted_ticks = ctx.forge.wakeups(succeeded=True)
            gap = _span(_read_times([local_ticks, hosted_ticks], polled, failing_since, now), keeps)
    return gap


def is_worth_recording(channel: Channel, state: State, gap: Gap | None) -> bool:
    """Return whether having read a channel is worth a commit, even though it brought no message."""
    has_recovered = _failing_since(channel, state) is not None
    is_first_read = bool(channel.keeps) and channel.name not in state.chat.polled
    return gap is not None or has_recovered or is_first_read


def note_read(transaction: LedgerTransaction, desk: Desk, channel: Channel, gap: Gap | None, now: datetime) -> None:
    """Record that a channel has just been read, and tell the owner of any gap unless another tick has."""
    chat = transaction.state.chat
    transaction.state.troubles.pop(trouble_key(channel), None)
    chat.unread.pop(channel.name, None)
    if not channel.keeps:
        return
    if gap and chat.polled.get(channel.name, gap.start) <= gap.start:
        start = schedule.format_local(gap.start, desk.settings.timezone)
        end = schedule.format_local(gap.end, desk.settings.timezone)
        text = (
            f"I did not read {proper_name(channel.name)} for a while, and it drops messages after "
            f"{channel.keeps.total_seconds() / 3600:.0f} hours. If you wrote between {start} and {end}, send it again."
        )
        outbox.notify(transaction, desk.settings.chat.home, text, now)
    chat.polled[channel.name] = now


def _failing_since(channel: Channel, state: State) -> datetime | None:
    if channel.name in state.chat.unread:
        return state.chat.unread[channel.name]
    trouble = state.troubles.get(trouble_key(channel))
    return trouble.since if trouble else None


def _read_times(
    tick_logs: Sequence[Sequence[datetime]], polled: datetime, failing_since: datetime, now: datetime
) -> list[datetime]:
    """Return, in order, the times at which the channel is taken to have been read."""
    # Nothing is known of the time before a log that is cut short.
    cut_off = [log[0] for log in tick_logs if len(log) >= WAKEUPS_KEPT]
    start = min(failing_since, max([polled, *cut_off]))
    # The ticks since it began to fail are in the logs too, but read nothing.
    ticks = [time for log in tick_logs for time in log if start < time < failing_since]
    return sorted({start, *ticks, now})


def _span(read_times: Sequence[datetime], keeps: timedelta) -> Gap | None:
    """Return one span that covers every gap between the reads."""
    gaps = [Gap(earlier, later - keeps) for earlier, later in pairwise(read_times) if later - earlier > keeps]
    return Gap(gaps[0].start, gaps[-1].end) if gaps else None
