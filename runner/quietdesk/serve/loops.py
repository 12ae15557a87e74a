"""The loops of `serve`. Each has a thread, opens the desk afresh every round, and meets the others in the ledger."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from quietdesk import inbox
from quietdesk.channels.base import ChannelError
from quietdesk.deliver import deliver, pending
from quietdesk.model.errors import DeskError
from quietdesk.model.report import Report
from quietdesk.model.task import Task, Ticket
from quietdesk.office import Office
from quietdesk.tick import tick

_LONG_POLL = 25
_TYPING = 4
_LONGEST_BACKOFF = 60


class Loop(threading.Thread):
    """Takes a round, and rests for as long as that says or until it is nudged."""

    def __init__(self, name: str, loops: "Loops", round_: Callable[[Office], float]) -> None:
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
                with loops.open() as office:
                    office.closing, office.stop = loops.closing, loops.stop
                    rest, failures = self._round(office), 0
            except Exception as error:  # The network comes back, and the owner mends the file.
                cause = str(error) if isinstance(error, DeskError) else f"Quietdesk met a bug: {error!r}"
                loops.tell(Report(warnings=[cause]))
                asked = error.wait if isinstance(error, ChannelError) else 0
                rest, failures = max(asked, min(_LONGEST_BACKOFF, 2**failures)), min(failures + 1, 10)
            self.nudged.wait(0 if loops.closing.is_set() else rest)


class Loops:
    def __init__(self, open_: Callable[[], Office], tell: Callable[[Report], None], every: float) -> None:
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

    def _jobs(self, office: Office) -> float:
        self.tell(tick(office, "jobs"))
        self._nudge_for_later(office)
        # Just after the minute, which is when jobs fall due.
        return self._every - office.clock().timestamp() % self._every + 0.1

    def _chat(self, office: Office) -> float:
        self.tell(tick(office, "chat", partial(_typing, office)))
        self._nudge_for_later(office)
        self._nudge_for_requests(office)
        return self._every

    def _post(self, office: Office) -> float:
        """Commands and reminders wait for no run."""
        desk = office.committed()[1]
        for name in office.channels.keys() - self._all.keys():
            self._all[name] = Loop(name, self, partial(self._listen, name))
            self._all[name].start()
            self.tell(Report(delivered=[f"Listening on {name.title()}."]))
        if pending(office, office.ledger.page().state) and office.has_become_public(desk):
            office.stop_because_public(desk)
        deliver(office, report := Report())
        self.tell(report)
        self._nudge_for_requests(office)
        chat, now = office.ledger.page().state.chat, office.clock()
        times = [*(each.due for each in chat.letters), *chat.holds.values()]
        return min([self._every, *((each - now).total_seconds() for each in times if each > now)])

    def _listen(self, name: str, office: Office) -> float:
        desk = office.committed()[1]
        if not (channel := office.channels.get(name)):
            return self._every
        loop, owners = self._all[name], desk.settings.chat.owners
        try:
            cursor = inbox.cursor(office, channel)
            loop.polling = True
            batch = channel.poll(cursor, office.clock(), _LONG_POLL)
            loop.polling = False
            if self.closing.is_set():
                return 0
            desk = office.committed()[1] if batch.messages else desk
            if desk.settings.chat.owners != owners:  # Who is heard changed during the wait, so read again.
                return 0
            inbox.take(office, desk, channel, inbox.settled(office, channel, batch))
        except ChannelError as error:
            loop.polling = False
            inbox.note_failure(office, channel, error, Report())
            raise
        state = office.ledger.page().state
        if batch.messages and any(task.kind == "chat" for task in state.queue):
            self._all["chat"].nudged.set()
        if batch.messages and (state.chat.letters or state.chat.orders):
            self._all["post"].nudged.set()
        if batch.messages:
            self._nudge_for_requests(office)
        return 0

    def _nudge_for_later(self, office: Office) -> None:
        if office.ledger.page().state.chat.letters:
            self._all["post"].nudged.set()

    def _nudge_for_requests(self, office: Office) -> None:
        """Once for each, or one that has to wait would have the loops wake each other without end."""
        requests = [task for task in office.ledger.page().state.queue if task.address and task.kind != "chat"]
        known, self._requests = self._requests, requests
        if any(task not in known for task in requests):
            self._all["jobs"].nudged.set()


@contextmanager
def _typing(office: Office, tickets: Sequence[Ticket]) -> Iterator[None]:
    claims, done = office.ledger.page().state.claims, threading.Event()
    addresses = [claims[each.run].task.address for each in tickets if each.run in claims]
    places = [(office.channels[each.channel], each) for each in addresses if each and each.channel in office.channels]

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
