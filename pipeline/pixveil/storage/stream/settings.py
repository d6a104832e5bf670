"""What a user can choose about a stream."""

import re
from dataclasses import dataclass

from pixveil.errors import UsageError
from pixveil.storage.writer import NewKey

QUALITY = 74  # of the public video by default. Without B-frames, 80 would nearly double the size.
CODECS = {"h264": "h264", "h265": "hevc"}  # A user's name for it, and FFmpeg's.

_BITRATE = re.compile(r"(?i)\s*(\d{1,12}(?:\.\d{1,9})?)\s*([km]?)(?:b/s|bps|bit/s)?\s*")
_BITRATES = range(8_000, 200_000_001)


@dataclass(frozen=True)
class StreamSettings:
    new_key: NewKey
    codec: str  # of the public video, by FFmpeg's name
    quality: int
    pad_to: int | None  # bits a second


def public_codec(chosen: str | None, source_codec: str) -> str:
    """A recorder that takes a camera's H.265 is given H.265."""
    if chosen:
        return CODECS[chosen]
    return "hevc" if source_codec == "hevc" else "h264"


def parse_bitrate(text: str | int) -> int:
    """Bits a second, from such as `2M`, `800k` or `1500000`."""
    match = _BITRATE.fullmatch(str(text))
    unit = match and {"": 1, "k": 1e3, "m": 1e6}[match[2].lower()]
    if not (match and unit and (bits := round(float(match[1]) * unit)) in _BITRATES):
        raise UsageError(
            f"{text!r} is not a bitrate from 8k to 200M", "give bits a second, such as 800k or 2M"
        )
    return bits
