"""Starts decoding a video in the middle."""

from collections.abc import Callable, Generator
from contextlib import closing
from typing import Any

import av
from av.container import InputContainer

from pixveil.media import demux
from pixveil.media.video import decode

# Containers that store each frame's time. Elsewhere FFmpeg counts, and a seek changes its answer.
_TIMED_FAMILIES = {"mov", "matroska", "avi", "mpegts", "flv"}
_BACK_SECONDS = (0, 1, 4, 16, 64)


def decode_from(
    container: InputContainer, index: int, time: int, sought: Callable[[], None]
) -> Generator[tuple[decode.Stamp, av.VideoFrame]]:
    """Decodes from a keyframe at or before `time`, in ticks. Yields nothing if it finds none."""
    stream: Any = container.streams[index]
    family = demux.family(container)
    if family not in _TIMED_FAMILIES or (family == "avi" and stream.codec_context.has_b_frames):
        return
    # A transport stream has no index, and MP4 seeks by decoding time: both can land late.
    for back in _BACK_SECONDS:
        try:
            container.seek(time - round(back / stream.time_base), stream=stream)
        except av.FFmpegError:
            continue
        sought()
        stream.codec_context.flush_buffers()
        with closing(decode.with_pyav(container, index, [], from_keyframe=True)) as decoded:
            first = next(decoded, None)
            if first and first[0].time is not None and first[0].time <= time:
                yield first
                yield from decoded
                return
