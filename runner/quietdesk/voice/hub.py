"""Models from their makers' repositories on the model hub, fetched once into the cache."""

import fcntl
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import hf_hub_download

from quietdesk.base.errors import DeskError
from quietdesk.base.paths import cache_dir
from quietdesk.voice.base import IN_SETTINGS


@dataclass(frozen=True)
class VoiceModel:
    name: str
    repository: str
    revision: str
    files: tuple[str, ...]
    setting: str
    """The key that chose it."""


def fetched(model: VoiceModel, env: Mapping[str, str], prepare: Callable[[list[Path], Path], None]) -> Path:
    """The folder that `prepare(files, folder)` filled. It appears whole or not at all, and is all that is kept."""
    folder = cache_dir() / "voice" / f"{model.name}-{model.revision[:12]}"
    if folder.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as guard:
        fcntl.flock(guard, fcntl.LOCK_EX)
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                (made := Path(scratch, "made")).mkdir()
                prepare([_download(model, file, scratch, env) for file in model.files], made)
                made.rename(folder)
    return folder


def _download(model: VoiceModel, file: str, folder: str, env: Mapping[str, str]) -> Path:
    hub = env.get("HF_ENDPOINT")
    try:
        return Path(
            hf_hub_download(
                model.repository, file, revision=model.revision, local_dir=folder, token=False, endpoint=hub
            )
        )
    except Exception as error:  # The client passes on its HTTP library's errors, which can quote a proxy's password.
        cause = f"I could not download {model.name} from {model.repository} ({type(error).__name__})."
        raise DeskError(cause, f"Try again later, or check {model.setting} {IN_SETTINGS}.") from None
