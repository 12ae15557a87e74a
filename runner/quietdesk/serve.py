"""The loops of `serve`. Each has a thread, opens the desk afresh every round, and meets the others in the ledger."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from quietdesk.base.errors import DeskError
from quietdesk.chat import receiving
from quietdesk.context import Context
from quietdesk.deliver.deliveries import deliver, pending
from quietdesk.model.report import Report
from quietdesk.model.task import Task, Ticket
from quietdesk.plan.scope import CHAT_ONLY, JOBS_ONLY
from quietdesk.services.channel import ChannelError
from quietdesk.tick import tick

_LONG_POLL = 25
_TYPING = 4
_LONGEST_BACKOFF = 60


class Loop(threading.Thread):
    """Takes a round, and rests for as long as that says or until it is nudged."""

    def __init__(self, name: str, loops: "Loops", round_: Callable[[Context], float]) -> None:
        super().__init__(name=name, daemon=True)
        self.nudged = threading.Event()
        self.polling = False
        """A poll consumes nothing, so nobody need wait for one to end."""
        self._loops, self._round = loops, round_

    def run(self) -> None:
        loops, failures = self._loops, 0
        while not loops.closing.is_set():
            self.nudged.clear()
            try:
                with loops.open() as ctx:
                    ctx.closing, ctx.stop = loops.closing, loops.stop
                    rest, failures = self._round(ctx), 0
            except Exception as error:  # The network comes back, and the owner mends the file.
                cause = str(error) if isinstance(error, DeskError) else f"Quietdesk met a bug: {error!r}"
                loops.tell(Report(warnings=[cause]))
                asked = error.wait if isinstance(error, ChannelError) else 0
                rest, failures = max(asked, min(_LONGEST_BACKOFF, 2**failures)), min(failures + 1, 10)
            self.nudged.wait(0 if loops.closing.is_set() else rest)


class Loops:
    def __init__(self, open_: Callable[[], Context], tell: Callable[[Report], None], every: float) -> None:
        self.open, self.tell, self._every = open_, tell, every
        self.closing, self.stop = threading.Event(), threading.Event()
        self._all: dict[str, Loop] = {}
        self._requests: list[Task] = []

    def start(self) -> None:
        rounds = {"post": self._post, "chat": self._chat, "jobs": self._jobs}
        self._all |= {name: Loop(name, self, each) for name, each in rounds.items()}
        for loop in list(self._all.values()):
            loop.start()

    def close(self) -> None:
        self.closing.set()
        for loop in list(self._all.values()):
            loop.nudged.set()

    @property
    def busy(self) -> bool:
        return any(loop.is_alive() and not loop.polling for loop in list(self._all.values()))

    def _jobs(self, ctx: Context) -> float:
        self.tell(tick(ctx, JOBS_ONLY))
        self._nudge_for_later(ctx)
        # Just after the minute, which is when jobs fall due.
        return self._every - ctx.clock().timestamp() % self._every + 0.1

    def _chat(self, ctx: Context) -> float:
        self.tell(tick(ctx, CHAT_ONLY, partial(_typing, ctx)))
        self._nudge_for_later(ctx)
        self._nudge_for_requests(ctx)
        return self._every

    def _post(self, ctx: Context) -> float:
        """Commands and reminders wait for no run."""
        desk = ctx.committed()[1]
        for name in ctx.channels.keys() - self._all.keys():
            self._all[name] = Loop(name, self, partial(self._listen, name))
            self._all[name].start()
            self.tell(Report(delivered=[f"Listening on {name.title()}."]))
        if pending(ctx, ctx.ledger.read().state) and ctx.has_become_public(desk):
            ctx.stop_because_public(desk)
        deliver(ctx, report := Report())
        self.tell(report)
        self._nudge_for_requests(ctx)
        chat, now = ctx.ledger.read().state.chat, ctx.clock()
        times = [*(each.due for each in chat.outgoing), *chat.holds.values()]
        return min([self._every, *((each - now).total_seconds() for each in times if each > now)])

    def _listen(self, name: str, ctx: Context) -> float:
        desk = ctx.committed()[1]
        if not (channel := ctx.channels.get(name)):
            return self._every
        loop, owners = self._all[name], desk.settings.chat.owners
        try:
            cursor = receiving.cursor(ctx, channel)
            loop.polling = True
            batch = channel.poll(cursor, ctx.clock(), _LONG_POLL)
            loop.polling = False
            if self.closing.is_set():
                return 0
            desk = ctx.committed()[1] if batch.messages else desk
            if desk.settings.chat.owners != owners:  # Who is heard changed during the wait, so read again.
                return 0
            receiving.take(ctx, desk, channel, receiving.settled(ctx, channel, batch))
        except ChannelError as error:
            loop.polling = False
            receiving.note_failure(ctx, channel, error, Report())
            raise
        state = ctx.ledger.read().state
        if batch.messages and any(task.traits.is_conversation for task in state.queue):
            self._all["chat"].nudged.set()
        if batch.messages and (state.chat.outgoing or state.chat.pending_commands):
            self._all["post"].nudged.set()
        if batch.messages:
            self._nudge_for_requests(ctx)
        return 0

    def _nudge_for_later(self, ctx: Context) -> None:
        if ctx.ledger.read().state.chat.outgoing:
            self._all["post"].nudged.set()

    def _nudge_for_requests(self, ctx: Context) -> None:
        """Once for each, or one that has to wait would have the loops wake each other without end."""
        requests = [task for task in ctx.ledger.read().state.queue if task.address and not task.traits.is_conversation]
        known, self._requests = self._requests, requests
        if any(task not in known for task in requests):
            self._all["jobs"].nudged.set()


@contextmanager
def _typing(ctx: Context, tickets: Sequence[Ticket]) -> Iterator[None]:
    claims, done = ctx.ledger.read().state.claims, threading.Event()
    addresses = [claims[each.run].task.address for each in tickets if each.run in claims]
    places = [(ctx.channels[each.channel], each) for each in addresses if each and each.channel in ctx.channels]

    def show() -> None:
        while True:
            for channel, address in places:
                with suppress(ChannelError):
                    channel.typing(address)
            if done.wait(_TYPING):
                return

    thread = threading.Thread(target=show, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join(1)
