"""Opens a container and reads its packets, noticing when there are fewer than it promised."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, BinaryIO

import av
from av.codec.hwaccel import HWAccel
from av.container import InputContainer

from pixveil import limits
from pixveil.media.info import Opener, note

if TYPE_CHECKING:
    Packet = av.Packet[Any]
else:
    Packet = av.Packet  # It is generic only in its stubs.

# Formats whose stated duration comes from a header, not from the data that is present.
_STATES_DURATION = ("mov", "matroska", "flv", "asf")
_MAX_ERRORS_IN_A_ROW = 100  # failed reads, after which the file counts as ended
DECODER_LIMITS = {"max_pixels": str(limits.VIDEO_PIXELS + (1 << 20))}  # Decoders pad each row.
# PyAV 18 fails on a tag that is not UTF-8 unless told otherwise. PyAV 19 always escapes it.
_ESCAPE_BAD_TEXT: dict[str, Any] = (
    {"metadata_errors": "surrogateescape"} if av.__version__.startswith("18.") else {}
)


@contextmanager
def open_container(
    opener: Opener,
    format_name: str | None = None,
    hwaccel: HWAccel | None = None,
    **demuxer_options: str,
) -> Iterator[InputContainer]:
    with opener() as file:
        # With no protocol allowed, a playlist cannot pull in other files or addresses.
        options = {"protocol_whitelist": "none", **DECODER_LIMITS, **demuxer_options}
        with open_input(file, format_name, options, hwaccel=hwaccel) as container:
            yield container


def open_input(
    source: str | BinaryIO,
    format_name: str | None,
    options: dict[str, str],
    timeout: float | None = None,
    io_open: Callable[..., BinaryIO] | None = None,
    hwaccel: HWAccel | None = None,
) -> InputContainer:
    """Opens a file or address, with tags that are valid text. `timeout` is in seconds."""
    container: InputContainer = av.open(
        source,
        "r",
        format_name,
        options,
        timeout=timeout,
        io_open=io_open,
        hwaccel=hwaccel,
        **_ESCAPE_BAD_TEXT,
    )
    for tags in (container.metadata, *(stream.metadata for stream in container.streams)):
        repaired = {valid_text(name): valid_text(text) for name, text in tags.items()}
        tags.clear()
        tags.update(repaired)
    return container


def valid_text(text: str) -> str:
    """Puts U+FFFD for bytes that were not UTF-8. PyAV gives surrogates, which JSON cannot hold."""
    return text.encode(errors="surrogateescape").decode(errors="replace")


def family(container: InputContainer) -> str:
    return container.format.name.partition(",")[0]


def read_packets(container: InputContainer, damage: list[str]) -> Iterator[Packet]:
    """Yields the packets of all streams, reading on past damage and noting it."""
    errors, reached = 0, 0.0
    while errors < _MAX_ERRORS_IN_A_ROW:
        try:
            for packet in container.demux():
                if not packet.size:
                    continue
                errors = 0
                if packet.is_corrupt:
                    note(damage, "some of its data is corrupt")
                time = packet.dts if packet.pts is None else packet.pts
                if time is not None:
                    reached = max(
                        reached, float((time + (packet.duration or 0)) * packet.time_base)
                    )
                yield packet
            break
        except (av.FFmpegError, IndexError):  # IndexError: a stream appeared in mid-file.
            errors += 1
            note(damage, "parts of it cannot be read")
    stated, frame_time = _stated_duration(container)
    if reached < stated - max(0.1, 1.5 * frame_time):
        note(damage, f"it ends after {reached:.1f} of the {stated:.1f} seconds that it states")


def _stated_duration(container: InputContainer) -> tuple[float, float]:
    video = container.streams.video[0]
    frame_time = float(1 / video.guessed_rate) if video.guessed_rate else 1.0
    if family(container) == "avi" and video.time_base:
        return float(video.frames * video.time_base), frame_time
    if family(container) in _STATES_DURATION:
        # What an edit list cuts from a fragmented MP4 lies before 0, and FFmpeg 8 counts it twice.
        cut = max(0, -(container.start_time or 0)) if family(container) == "mov" else 0
        return ((container.duration or 0) - 2 * cut) / av.time_base, frame_time
    return 0.0, frame_time
