"""The lease that lets one tick at a time deliver, so that racing ticks do not each open the same issue."""

import secrets
import time
from collections.abc import Callable
from datetime import timedelta
from typing import TypeVar

from quietdesk.context import Context
from quietdesk.ledger import lease_files
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.ledger.lease_files import LeaseFile
from quietdesk.ledger.state import Lease, State

_DURATION = timedelta(minutes=15)
_WORKING_SECONDS = 360
T = TypeVar("T")


class LeaseLost(Exception):
    """This tick was so slow that another has taken over."""


class DeliveryLease:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._name = secrets.token_hex(6)
        self._began = time.monotonic()
        self._folder = ctx.cache / "deliveries"
        self._lease_file = LeaseFile(self._folder)

    @property
    def out_of_time(self) -> bool:
        """Whether to leave further actions to the next tick, rather than be stopped in the middle of one."""
        return time.monotonic() - self._began > _WORKING_SECONDS

    def acquire(self) -> bool:
        """Take the lease if it is free, has expired, or belongs to a tick that died in this clone of the desk."""
        dead = lease_files.abandoned(self._folder)

        def take(transaction: LedgerTransaction) -> bool:
            held = transaction.state.delivery_lease
            if held and held.expires > self._ctx.clock() and held.holder not in dead.spent:
                return False
            transaction.state.delivery_lease = self._new_lease()
            return True

        self._ctx.callback(self._lease_file.close)
        self._lease_file.hold([self._name])
        if dead.paths:
            self._ctx.ledger.refresh()
        acquired = self._ctx.ledger.update("Begin delivering", take)
        dead.remove()
        if not acquired:
            self._lease_file.remove()
        return acquired

    def save(self, subject: str, change: Callable[[LedgerTransaction], T]) -> T:
        """Change the ledger and renew the lease, or raise `LeaseLost` if another tick now holds it."""

        def guarded(transaction: LedgerTransaction) -> T:
            held = transaction.state.delivery_lease
            if held is None or held.holder != self._name:
                raise LeaseLost
            result = change(transaction)
            if transaction.changed and transaction.state.delivery_lease:
                transaction.state.delivery_lease = self._new_lease()
            return result

        return self._ctx.ledger.update(subject, guarded)

    def release(self, unless: Callable[[State], bool]) -> bool:
        """Give up the lease, unless the latest state calls for keeping it. Return whether it was given up."""

        def give_up(transaction: LedgerTransaction) -> bool:
            if not unless(transaction.state):
                transaction.state.delivery_lease = None
            return transaction.state.delivery_lease is None

        released = self.save("Finish delivering", give_up)
        if released:
            self._lease_file.remove()
        return released

    def _new_lease(self) -> Lease:
        return Lease(holder=self._name, expires=self._ctx.clock() + _DURATION)
