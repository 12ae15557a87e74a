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
    """The name of the setting that chose this model."""


def model_folder(model: VoiceModel, env: Mapping[str, str], prepare: Callable[[list[Path], Path], None]) -> Path:
    """Return the model's folder in the cache. The first time, download its files and have `prepare` fill the folder.

    The folder appears whole or not at all, and is all that is kept.
    """
    folder = cache_dir() / "voice" / f"{model.name}-{model.revision[:12]}"
    if folder.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                files = [_download(model, file, scratch, env) for file in model.files]
                prepared = Path(scratch, "prepared")
                prepared.mkdir()
                prepare(files, prepared)
                prepared.rename(folder)
    return folder


def _download(model: VoiceModel, file: str, folder: str, env: Mapping[str, str]) -> Path:
    endpoint = env.get("HF_ENDPOINT")
    try:
        path = hf_hub_download(
            model.repository, file, revision=model.revision, local_dir=folder, token=False, endpoint=endpoint
        )
    except Exception as error:  # The client passes on its HTTP library's errors, which can quote a proxy's password.
        cause = f"I could not download {model.name} from {model.repository} ({type(error).__name__})."
        raise DeskError(cause, f"Try again later, or check {model.setting} {IN_SETTINGS}.") from None
    return Path(path)
