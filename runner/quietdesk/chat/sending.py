"""Sending the outbox, a part at a time. A part is noted after it has gone, so a crash may repeat one but loses none."""

import re
import time
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial

from quietdesk.base import schedule
from quietdesk.base.git import GitError
from quietdesk.base.markdown.escaping import closed, inert, without_images
from quietdesk.context import Context
from quietdesk.deliver.lease import DeliveryLease
from quietdesk.ledger import outbox, stored_attachments
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.ledger.chat_state import OutgoingMessage
from quietdesk.ledger.state import State
from quietdesk.model.chat import Address
from quietdesk.model.report import Report
from quietdesk.services.channel import Channel, ChannelError, Part

_SENT_KEPT = 300
_SHORT_WAIT = 5
_PAUSE = timedelta(seconds=20)
_PATIENCE = timedelta(hours=1)
_PUNCTUAL = timedelta(minutes=5)
_UNCOLLECTED = timedelta(days=1)
_STALE = timedelta(days=7)
_COMMAND = re.compile(r"(?<!\S)/(?:(?:approve|answer|cancel) \d|(?:reviews|status|jobs) (?:lists|N)|resume\b(?!:))")


def due(ctx: Context, state: State) -> list[OutgoingMessage]:
    """What this host can send now, in the order to send it."""
    now = ctx.clock()

    def goes(outgoing: OutgoingMessage) -> bool:
        if max(outgoing.due, outgoing.retry or outgoing.due) > now:
            return False
        return outgoing.to is None or (
            outgoing.to.channel in ctx.channels
            and state.chat.holds.get(_chat(outgoing.to), now) <= now
            and bool(outgoing.invited or outgoing.sent or ctx.settings.chat.next_chance(now) == now)
        )

    return sorted(
        filter(goes, state.chat.outgoing),
        key=lambda each: (2,) if each.refused else (not each.sent, bool(each.reminder)),
    )


def urgent(ctx: Context, state: State) -> list[OutgoingMessage]:
    """Return the due replies, which go before all else, less those whose receipt or link is about to be added."""
    replies = [outgoing for outgoing in due(ctx, state) if outgoing.invited and not outgoing.refused]
    unfinished = _runs_with_more_to_tell(state)
    return [outgoing for outgoing in replies if outgoing.about.run not in unfinished]


def _runs_with_more_to_tell(state: State) -> set[str]:
    """Return the runs whose message is still to be given a pull request's link or the receipt of an action."""
    runs = {commit.run for commit in state.pending_commits if commit.kind == "work"}
    for review in state.reviews:
        if review.kind == "work" and not review.described:
            runs |= {pushed.commit.run for pushed in review.pushed}
    return runs | {batch.run for batch in state.action_batches if not batch.reviewed}


def send(ctx: Context, lease: DeliveryLease, outgoing: OutgoingMessage, report: Report) -> None:
    text = _text(ctx, outgoing)
    if outgoing.to is None:
        return _remind_on_the_forge(ctx, lease, outgoing, text, report)
    channel, to = ctx.channels[outgoing.to.channel], outgoing.to
    if channel.name == "slack" and _COMMAND.search(text):
        text = f"{closed(text)}\n\nIn Slack, begin a command with ! in place of /."
    parts = channel.split(inert(text) if channel.name == "github" else without_images(text))
    ids: list[str] = []
    try:
        for part in parts[outgoing.sent : outgoing.sent + 1]:
            ids.append(_send_part(channel, to, part))
    except ChannelError as error:
        report.warnings.append(why := ctx.secrets.redact(f"A message to {to.channel.title()} has not gone. {error}"))
        return lease.save("Put off a message", partial(_put_off, outgoing, to, error, why, ctx.clock()))
    if last := outgoing.sent + 1 >= len(parts):
        report.delivered.append(f"Sent a {'reminder' if outgoing.reminder else 'message'} to {to.channel.title()}.")
    if outgoing.invited and not outgoing.reminder:
        report.channels_replied_on.add(to.channel)
    if last and outgoing.speech:
        try:
            channel.send_voice(to, stored_attachments.load(ctx.attachment_store, outgoing.speech))
        except (ChannelError, GitError) as error:  # The same words have gone as text.
            report.warnings.append(f"A voice note has not gone. {error}")

    def note(transaction: LedgerTransaction) -> None:
        chat, about = transaction.state.chat, outgoing.about
        chat.holds.pop(_chat(to), None)
        if not any(each.refused and each.number != outgoing.number for each in _bound_for(transaction.state, to)):
            transaction.state.troubles.pop(_trouble(to), None)
        if about.role or about.pull:
            sent = chat.sent | {outbox.sent_key(to, each): about for each in ids}
            chat.sent = dict(list(sent.items())[-_SENT_KEPT:])
        for known in (each for each in chat.outgoing if each.number == outgoing.number):
            known.sent, known.refused = known.sent + 1, False
        if last:
            outbox.remove(transaction, outgoing)
        if last and about.pull and about.head:
            outbox.note_shown(transaction.state, to.channel, about.pull, about.head, ctx.clock())

    return lease.save(f"Send message {outgoing.number}", note)


def is_untidy(ctx: Context, state: State) -> bool:
    now = ctx.clock()
    return bool(
        _stale(state, now)
        or stored_attachments.stale(state, now)
        or _uncollected(ctx, state).keys() - state.troubles.keys()
    )


def tidy(ctx: Context, lease: DeliveryLease) -> None:
    now = ctx.clock()
    if refs := stored_attachments.stale(ctx.ledger.read().state, now):
        with suppress(GitError):  # A ref that stays behind harms nothing.
            stored_attachments.delete(ctx.attachment_store, refs)

    def note(transaction: LedgerTransaction) -> None:
        state = transaction.state
        state.chat.stored_attachments = {
            ref: at for ref, at in state.chat.stored_attachments.items() if ref not in refs
        }
        for key, message in _uncollected(ctx, state).items():
            state.add_trouble(key, message, now)
        for outgoing in _stale(state, now):
            outbox.remove(transaction, outgoing)
            if outgoing.to and all(each.due > now for each in _bound_for(state, outgoing.to)):
                state.troubles.pop(_trouble(outgoing.to), None)

    lease.save("Tidy the outbox", note)


def _text(ctx: Context, outgoing: OutgoingMessage) -> str:
    text = outbox.read(ctx.ledger.read(), outgoing)
    if not outgoing.reminder:
        return text
    late, when = ctx.clock() - outgoing.due, schedule.local(outgoing.due, ctx.settings.timezone)
    if late > _PUNCTUAL:
        return f"**Reminder** ({schedule.spoken(late)} late; it was for {when}): {text}"
    return f"**Reminder**: {text}"


def _send_part(channel: Channel, to: Address, part: Part) -> str:
    try:
        return channel.send(to, part)
    except ChannelError as error:
        if 0 < error.wait <= _SHORT_WAIT:
            time.sleep(error.wait)
            return channel.send(to, part)
        if error.lasting and to.topic:  # The topic may have been deleted.
            return channel.send(to.model_copy(update={"topic": ""}), part)
        raise


def _put_off(
    outgoing: OutgoingMessage, to: Address, error: ChannelError, why: str, now: datetime, transaction: LedgerTransaction
) -> None:
    chat = transaction.state.chat
    if error.lasting or (not error.wait and outgoing.retry and now - outgoing.due > _PATIENCE):
        transaction.state.add_trouble(_trouble(to), why, now)
    if not error.lasting:
        chat.holds[_chat(to)] = now + (timedelta(seconds=error.wait) or _PAUSE)
    # The fault may lie with this one message, so each other gets a try. Those that were refused take turns, hourly.
    if error.lasting:
        chat.outgoing.sort(key=lambda each: each.number == outgoing.number)
    for each in (each for each in _bound_for(transaction.state, to) if each.due <= now):
        each.refused |= error.lasting and each.number == outgoing.number
        if each.refused or not error.lasting:
            each.retry = now + _PATIENCE if error.lasting else now


def _bound_for(state: State, to: Address) -> list[OutgoingMessage]:
    return [each for each in state.chat.outgoing if each.to and _chat(each.to) == _chat(to)]


def _remind_on_the_forge(
    ctx: Context, lease: DeliveryLease, outgoing: OutgoingMessage, text: str, report: Report
) -> None:
    mark = f"reminder {outgoing.number} {int(outgoing.due.timestamp())}"
    issue = ctx.forge.ask(mark, inert(f"Reminder: {outgoing.reminder}"), inert(text))
    report.delivered.append(plain := text.replace("**", "", 2))

    def note(transaction: LedgerTransaction) -> None:
        outbox.remove(transaction, outgoing)
        if issue is None:
            transaction.state.add_trouble(f"reminder:{outgoing.number}", plain, ctx.clock(), one_off=True)

    lease.save(f"Give reminder {outgoing.number}", note)


def _stale(state: State, now: datetime) -> list[OutgoingMessage]:
    return [each for each in state.chat.outgoing if now - each.due > _STALE and not each.reminder]


def _uncollected(ctx: Context, state: State) -> dict[str, str]:
    """Another host may hold the channel's token, so a message is given a day."""
    old = [each.to for each in state.chat.outgoing if each.to and ctx.clock() - each.due > _UNCOLLECTED]
    fix = "Give the workflow its token, start `quietdesk serve`, or take it out of assistant/settings.toml."
    return {
        _trouble(to): f"Messages to {to.channel.title()} have waited for over a day. {fix}"
        for to in old
        if to.channel not in ctx.channels
    }


def _chat(address: Address) -> str:
    return f"{address.channel}/{address.chat}"


def _trouble(address: Address) -> str:
    return f"channel:{_chat(address)}"
