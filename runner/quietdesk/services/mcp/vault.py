"""Sign-ins, encrypted so that the ledger can hold them."""

import json
import threading
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace

from cryptography.fernet import Fernet, InvalidToken

from quietdesk.base.errors import ToolError
from quietdesk.model.tools import VAULT_KEY


@dataclass(frozen=True)
class _Entry:
    name: str
    url: str
    value: str
    signed_in: int
    saved: int

    @property
    def age(self) -> tuple[int, int]:
        """The owner's latest sign-in outranks any refresh of an earlier one, however late that comes back."""
        return self.signed_in, self.saved


def new_secret() -> str:
    return Fernet.generate_key().decode()


class Vault:
    """One value for each server. The secret is needed only once a value is read or written."""

    def __init__(self, secret: str, sealed: Mapping[str, str]) -> None:
        self._secret = secret.strip()
        self._sealed = dict(sealed)
        self._open: dict[str, _Entry] = {}
        self._lock = threading.Lock()
        self.changed: dict[str, str] = {}
        """Sealed values, by server name, that the ledger does not have yet."""

    def get(self, name: str, url: str) -> str | None:
        """None also if the server has moved, so that its tokens never go to another address."""
        with self._lock:
            entry = self._held(name)
        return entry.value if entry and entry.url == url else None

    def put(self, name: str, url: str, value: str) -> None:
        """Store a new sign-in. It replaces any other, even one under a secret that is lost."""
        with self._lock:
            old = self._unseal(name, self._sealed.get(name, ""))
            now = _after(old.signed_in if old else 0)
            self._keep(_Entry(name, url, value, now, now))

    def swap(self, name: str, url: str, expected: str | None, value: str, *, lasting: bool) -> bool:
        """Replace the value of a sign-in if it is still `expected`. Only a lasting one reaches `changed`."""
        with self._lock:
            entry = self._held(name)
            if not entry or (entry.url, entry.value) != (url, expected):
                return False
            if lasting:
                self._keep(replace(entry, value=value, saved=_after(entry.saved)))
            else:
                self._open[name] = replace(entry, value=value)
            return True

    def newer(self, name: str, candidate: str) -> bool:
        """Whether `candidate` was sealed under this secret, for this name, and after the value held. Never raises."""
        with self._lock:
            offered, held = self._unseal(name, candidate), self._unseal(name, self._sealed.get(name, ""))
        return offered is not None and (held is None or offered.age > held.age)

    def require_secret(self) -> None:
        self._cipher()

    def _held(self, name: str) -> _Entry | None:
        if name in self._sealed and name not in self._open:
            self.require_secret()
            entry = self._unseal(name, self._sealed[name])
            if not entry:
                raise ToolError(
                    f"{VAULT_KEY} does not open the sign-in to {name}. "
                    f"Set it to the value that it had then, or run `quietdesk connect {name}` again."
                )
            self._open[name] = entry
        return self._open.get(name)

    def _keep(self, entry: _Entry) -> None:
        sealed = self._cipher().encrypt(json.dumps(asdict(entry)).encode()).decode()
        self._open[entry.name] = entry
        self._sealed[entry.name] = self.changed[entry.name] = sealed

    def _unseal(self, name: str, sealed: str) -> _Entry | None:
        try:
            entry = _Entry(**json.loads(self._cipher().decrypt(sealed)))
        except (InvalidToken, ToolError, TypeError, ValueError):
            return None
        return entry if entry.name == name else None

    def _cipher(self) -> Fernet:
        try:
            return Fernet(self._secret)
        except ValueError:
            raise ToolError(
                f"{VAULT_KEY} is {'not a valid key' if self._secret else 'not set'}, and sign-ins are kept under it. "
                "Set it, as a repository secret or in the environment, to the key that `quietdesk connect` made."
            ) from None


def _after(stamp: int) -> int:
    """Now, unless this machine's clock is behind that of the one which wrote `stamp`."""
    return max(time.time_ns(), stamp + 1)
