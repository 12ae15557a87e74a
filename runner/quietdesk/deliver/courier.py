"""The lease that lets one tick at a time deliver, so that racing ticks do not each open the same issue."""

import secrets
import time
from collections.abc import Callable
from datetime import timedelta
from typing import TypeVar

from quietdesk.ledger import lease_files
from quietdesk.ledger.branch import Page
from quietdesk.ledger.lease_files import LeaseFile
from quietdesk.ledger.state import Lease, State
from quietdesk.office import Office

LEASE = timedelta(minutes=15)
_STAMINA = 360
T = TypeVar("T")


class Dismissed(Exception):
    """This tick was so slow that another has taken over."""


class Courier:
    def __init__(self, office: Office) -> None:
        self._office = office
        self._name = secrets.token_hex(6)
        self._began = time.monotonic()
        self._folder = office.cache / "deliveries"
        self._lease_file = LeaseFile(self._folder)

    @property
    def tired(self) -> bool:
        """Whether to leave further actions to the next tick, rather than be stopped in the middle of one."""
        return time.monotonic() - self._began > _STAMINA

    def hire(self) -> bool:
        """Take the lease if it is free, has expired, or belongs to a tick that died in this clone of the desk."""
        dead = lease_files.abandoned(self._folder)

        def take(page: Page) -> bool:
            held = page.state.courier
            if held and held.expires > self._office.clock() and held.holder not in dead.spent:
                return False
            page.state.courier = self._lease()
            return True

        self._office.callback(self._lease_file.close)
        self._lease_file.hold([self._name])
        if dead.paths:
            self._office.ledger.refresh()
        hired = self._office.ledger.update("Begin delivering", take)
        dead.remove()
        if not hired:
            self._lease_file.remove()
        return hired

    def save(self, subject: str, change: Callable[[Page], T]) -> T:
        """Change the ledger, renewing the lease, provided that it is still ours."""

        def guarded(page: Page) -> T:
            if not page.state.courier or page.state.courier.holder != self._name:
                raise Dismissed
            result = change(page)
            if page.changed and page.state.courier:
                page.state.courier = self._lease()
            return result

        return self._office.ledger.update(subject, guarded)

    def leave(self, unless: Callable[[State], bool]) -> bool:
        def release(page: Page) -> bool:
            if not unless(page.state):
                page.state.courier = None
            return page.state.courier is None

        released = self.save("Finish delivering", release)
        if released:
            self._lease_file.remove()
        return released

    def _lease(self) -> Lease:
        return Lease(holder=self._name, expires=self._office.clock() + LEASE)
