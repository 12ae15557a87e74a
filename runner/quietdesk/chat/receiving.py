"""Taking in what the owner sent. A message is stored before its channel is told to forget it."""

import time
from collections.abc import Sequence
from datetime import timedelta

from quietdesk.chat import gaps, routing, unpacking
from quietdesk.context import Context
from quietdesk.desk.load import Desk
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.ledger.state import State
from quietdesk.model.chat import IncomingMessage
from quietdesk.model.report import Report
from quietdesk.services.channel import Channel, ChannelError, Contested, MessageBatch

_REMEMBERED = timedelta(days=3)
_ROUNDS = 10
_ALBUM_SETTLES = 1.5


def collect(ctx: Context, desk: Desk, report: Report) -> None:
    """Read every channel once. One that fails holds up nothing else."""
    for channel in ctx.channels.values():
        try:
            for _ in range(_ROUNDS):
                batch = poll(ctx, channel)
                read_at = ctx.clock()
                take(ctx, desk, channel, batch)
                if channel.keeps:
                    report.channels_read[channel.name] = read_at
                if not batch.more:
                    break
        except ChannelError as error:
            note_failure(ctx, channel, error, report)


def begin(ctx: Context, text: str) -> bool:
    """Give words that came with no place for an answer an issue of their own, if the desk chats on GitHub."""
    from quietdesk.services.github.channel import GitHubChannel

    desk, channel = ctx.committed()[1], ctx.channels.get("github")
    if not isinstance(channel, GitHubChannel):
        return False
    ctx.refuse_public(desk)
    try:
        take(ctx, desk, channel, channel.start(text, ctx.clock()))
    except ChannelError:
        return False
    return True


def note_read_times(ctx: Context, report: Report, state: State) -> None:
    """For a commit that is being made anyway: note how far each channel has been read."""
    state.chat.polled |= report.channels_read
    if "github" in ctx.channels and "github" not in state.chat.cursors:
        from quietdesk.services.github.channel import first_cursor

        state.chat.cursors["github"] = first_cursor(ctx.clock())


def poll(ctx: Context, channel: Channel, wait: float = 0) -> MessageBatch:
    return settled(ctx, channel, channel.poll(cursor(ctx, channel), ctx.clock(), wait))


def cursor(ctx: Context, channel: Channel) -> str:
    return ctx.ledger.read().state.chat.cursors.get(channel.name, "")


def settled(ctx: Context, channel: Channel, batch: MessageBatch) -> MessageBatch:
    """An album arrives a photo at a time, so one that has only just begun is given a moment."""
    for _ in range(_ROUNDS):
        if not (batch.messages and batch.messages[-1].album and _is_fresh(ctx, batch.messages[-1])):
            break
        time.sleep(_ALBUM_SETTLES)
        before, batch = batch, channel.poll(cursor(ctx, channel), ctx.clock())
        if len(batch.messages) <= len(before.messages):
            break
    return batch


def take(ctx: Context, desk: Desk, channel: Channel, batch: MessageBatch) -> None:
    now, name, state = ctx.clock(), channel.name, ctx.ledger.read().state
    fresh = [each for each in batch.messages if f"{name}/{each.key}" not in state.chat.heard]
    gap = gaps.find(ctx, channel, state)

    def enter(transaction: LedgerTransaction, unpacked: Sequence[unpacking.UnpackedMessage]) -> None:
        chat = transaction.state.chat
        gaps.enter(transaction, desk, channel, gap, now)
        for each in unpacked:
            if (key := f"{name}/{each.message.key}") not in chat.heard:
                chat.heard[key] = now
                routing.route(transaction, desk, each, now)
        # A channel's overlap reaches back from its newest message, however long ago that came.
        if unpacked:
            old = {key for key, at in chat.heard.items() if key.startswith(name) and now - at > _REMEMBERED}
            old -= {f"{name}/{each.key}" for each in batch.messages}
            chat.heard = {key: at for key, at in chat.heard.items() if key not in old}
        chat.cursors |= {} if batch.cursor is None else {name: batch.cursor}

    if fresh or batch.cursor is not None or gaps.is_news(channel, state, gap):
        ctx.refuse_public(desk)
        unpacked = [unpacking.unpack(ctx, channel, each) for each in fresh]
        ctx.ledger.update("Take in messages", lambda transaction: enter(transaction, unpacked))
    if batch.receipt:
        channel.confirm(batch)


def note_failure(ctx: Context, channel: Channel, error: ChannelError, report: Report) -> None:
    message = ctx.secrets.redact(f"Messages from {channel.name.title()} could not be read. {error}")
    report.warnings.append(message)

    def note(transaction: LedgerTransaction) -> None:
        if error.lasting:
            transaction.state.add_trouble(gaps.trouble(channel), message, ctx.clock())
        if channel.keeps and channel.name in transaction.state.chat.polled and not isinstance(error, Contested):
            transaction.state.chat.unread.setdefault(channel.name, ctx.clock())

    ctx.ledger.update("Note a trouble", note)


def _is_fresh(ctx: Context, message: IncomingMessage) -> bool:
    return timedelta(seconds=-5) < ctx.clock() - message.at < timedelta(seconds=10)
