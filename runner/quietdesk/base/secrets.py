"""Knows the secrets that this process holds, and keeps them out of everything that it writes."""

import base64
import json
import re
import threading
from collections.abc import Iterable, Mapping
from urllib.parse import quote

_SECRET_NAME = re.compile(r"(^|_)(KEY|TOKEN|SECRET|PASSWORD|PASSWD|PAT)$", re.IGNORECASE)
_SHORTEST = 8
"""Anything shorter, such as the placeholder key "ollama", would match ordinary words."""


class Secrets:
    """The values of the variables in `env` that are among `names`, or whose own names suggest a secret."""

    def __init__(self, env: Mapping[str, str], names: Iterable[str] = ()) -> None:
        self._forms: dict[str, str] = {}
        """Each way in which a secret can be spelled, with the secret's name."""
        self._lock = threading.Lock()
        for name in {*names, *filter(_SECRET_NAME.search, env)}:
            self.add(name, env.get(name, ""))

    def add(self, name: str, value: str) -> None:
        if len(value.strip()) >= _SHORTEST:
            with self._lock:  # Readers need none, as the table is replaced and never changed.
                self._forms = self._forms | dict.fromkeys(_forms(value.strip()), name)

    def redact(self, text: str) -> str:
        forms = self._forms
        for form in sorted(forms, key=len, reverse=True):
            text = text.replace(form, f"[{forms[form]} redacted]")
        return text

    def found_in(self, content: bytes) -> str | None:
        """Return the name of a secret that `content` holds, if it holds any."""
        for form, name in self._forms.items():
            if form.encode() in content:
                return name
        return None


def _forms(value: str) -> set[str]:
    """Return the value as typed, and as it appears in JSON, a URL, hex, and base64 at each of its three alignments."""
    raw = value.encode(errors="replace")
    forms = {raw.decode(), json.dumps(value)[1:-1], quote(raw, safe=""), raw.hex()}
    for skip in range(3):
        whole = raw[skip : skip + (len(raw) - skip) // 3 * 3]
        forms.add(base64.b64encode(whole).decode())
    return forms
