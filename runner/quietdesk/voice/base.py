"""What an engine does, and the refusals that the engines share."""

from importlib.util import find_spec
from typing import Protocol

from quietdesk.base.errors import DeskError

MAX_MINUTES = 10
IN_SETTINGS = "under [voice] in assistant/settings.toml"
INSTALL = "run ./quietdesk with QUIETDESK_EXTRAS=voice, or install `quietdesk[voice]`"


class Engine(Protocol):
    def transcribe(self, audio: bytes) -> str:
        """Return the words of a recording, which are empty if nobody speaks."""

    def synthesize(self, text: str) -> bytes:
        """Return `text` spoken, as Ogg Opus."""


def has_extra() -> bool:
    """Return whether the packages of `quietdesk[voice]` are installed."""
    return all(map(find_spec, ("av", "faster_whisper", "piper", "safetensors")))


def check_length(seconds: float) -> None:
    """Raise DeskError for a recording that is too long to transcribe."""
    if seconds > MAX_MINUTES * 60:
        raise DeskError(f"That recording is longer than {MAX_MINUTES} minutes.", "Send it in shorter parts.")


def unreadable() -> DeskError:
    """Return the error for a recording that cannot be decoded."""
    return DeskError("I could not play that recording.", "Record it again, or type your message.")
