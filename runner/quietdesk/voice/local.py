"""Whisper and Piper on this machine's processor. They come with the voice extra."""

import functools
import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from faster_whisper import WhisperModel
from piper import PiperVoice

from quietdesk.base.errors import DeskError
from quietdesk.desk.voice_settings import VoiceSettings
from quietdesk.voice import sound, whisper
from quietdesk.voice.base import IN_SETTINGS
from quietdesk.voice.hub import VoiceModel, model_folder

_SPEAKERS = "rhasspy/piper-voices"
_SPEAKERS_REVISION = "787e2bde51f316fdd6727dbe37b765f37c766413"
_ONE_AT_A_TIME = threading.Lock()
"""A model is loaded once, and each already keeps the processor busy."""


class Local:
    def __init__(self, settings: VoiceSettings, env: Mapping[str, str]) -> None:
        self._settings = settings
        self._env = env

    def transcribe(self, audio: bytes) -> str:
        samples = sound.decode(audio)
        model = whisper.model_named(self._settings.hearing_model or "whisper-base")
        with _running(model):
            transcriber = _load_whisper(model_folder(model, self._env, whisper.convert))
            # Whisper makes up words for silence, so it is given only the stretches that hold speech.
            segments, _ = transcriber.transcribe(samples, vad_filter=True, condition_on_previous_text=False)
            return "".join(segment.text for segment in segments)

    def synthesize(self, text: str) -> bytes:
        model = _speaker_model(self._settings.speaker or "en_US-ljspeech-medium")
        with _running(model):
            speaker = _load_speaker(model_folder(model, self._env, _move_files))
            rate = speaker.config.sample_rate
            pause = np.zeros(rate // 4, np.float32)
            pieces = []
            for sentence in speaker.synthesize(text):
                pieces += [sentence.audio_float_array, pause]
            return sound.encode(np.concatenate(pieces, dtype=np.float32), rate)


@contextmanager
def _running(model: VoiceModel) -> Iterator[None]:
    """Run one model at a time, and turn whatever goes wrong into a DeskError."""
    try:
        with _ONE_AT_A_TIME:
            yield
    except DeskError:
        raise
    except Exception as error:  # The native libraries' errors have no narrower base in common.
        fix = "Check that there is free disk space and memory, or delete quietdesk/voice from the cache folder."
        raise DeskError(f"I could not run {model.name} ({type(error).__name__}).", fix) from error


@functools.lru_cache(maxsize=1)
def _load_whisper(folder: Path) -> WhisperModel:
    return WhisperModel(str(folder), device="cpu", compute_type="int8")


@functools.lru_cache(maxsize=1)
def _load_speaker(folder: Path) -> PiperVoice:
    return PiperVoice.load(next(folder.glob("*.onnx")), download_dir=folder)


def _speaker_model(name: str) -> VoiceModel:
    parts = re.fullmatch(r"(([a-z]+)_[A-Z]+)-(\w+)-(\w+)", name)
    if not parts:
        fix = f'Set speaker {IN_SETTINGS} to a voice from {_SPEAKERS}, such as "en_GB-cori-high".'
        raise DeskError("The local voice engine has no such speaker.", fix)
    locale, language, speaker, quality = parts.groups()
    file = f"{language}/{locale}/{speaker}/{quality}/{name}.onnx"
    return VoiceModel(name, _SPEAKERS, _SPEAKERS_REVISION, (f"{file}.json", file), "speaker")


def _move_files(files: list[Path], folder: Path) -> None:
    for file in files:
        file.rename(folder / file.name)
