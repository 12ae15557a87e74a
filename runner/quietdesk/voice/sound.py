"""Recordings to samples and back, with the FFmpeg that the voice extra brings."""

import io

import av
import numpy as np
from numpy.typing import NDArray

from quietdesk.voice.base import check_length, unreadable

Samples = NDArray[np.float32]
SAMPLE_RATE = 16_000
"""Whisper's samples per second."""
# Some of FFmpeg's other formats are playlists, which would have it open files and addresses.
_ALLOWED_FORMATS = {"format_whitelist": "ogg,mov,matroska,caf,wav,flac,mp3,aac,amr"}


def decode(audio: bytes) -> Samples:
    """Return mono samples at SAMPLE_RATE. The length is counted while decoding, since a header may not give it."""
    resampler = av.AudioResampler("flt", "mono", SAMPLE_RATE)
    pieces = []
    seconds = 0.0
    try:
        with av.open(io.BytesIO(audio), "r", options=_ALLOWED_FORMATS, metadata_errors="ignore") as recording:
            check_length((recording.duration or 0) / av.time_base)
            for frame in recording.decode(audio=0):
                seconds += frame.samples / frame.sample_rate
                check_length(seconds)
                pieces += resampler.resample(frame)
        pieces += resampler.resample(None)
        return np.concatenate([piece.to_ndarray()[0] for piece in pieces], dtype=np.float32)
    except (av.FFmpegError, IndexError, OSError, ValueError):
        raise unreadable() from None


def encode(samples: Samples, rate: int) -> bytes:
    """Return mono samples as Ogg Opus."""
    frame = av.AudioFrame.from_ndarray(samples[np.newaxis], format="flt", layout="mono")
    frame.sample_rate = rate
    note = io.BytesIO()
    with av.open(note, "w", format="ogg") as ogg:
        stream = ogg.add_stream("libopus", rate=48_000, layout="mono", bit_rate=32_000)
        ogg.mux([*stream.encode(frame), *stream.encode(None)])
    return note.getvalue()
