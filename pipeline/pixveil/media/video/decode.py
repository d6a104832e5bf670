"""The two ways to decode a video: OpenCV where it is right, and PyAV everywhere else."""

import heapq
import os
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import Any, NamedTuple

import av
import cv2
from av.container import InputContainer

from pixveil.frame import Pixels
from pixveil.media import demux
from pixveil.media.demux import Packet
from pixveil.media.info import note

_REORDER_DEPTH = 16  # the most that H.264 and H.265 allow
# OpenCV's FFmpeg reads this once. Damage is reported by us, in one line.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
if "OPENCV_LOG_LEVEL" not in os.environ:
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


class Stamp(NamedTuple):
    """A frame's time as the container gives it, in the stream's time base."""

    time: int | None
    duration: int
    failures: int = 0  # packets that did not decode, since the frame before


class OpenCVDisagrees(Exception):
    """OpenCV's next frame cannot be trusted; PyAV has to take over."""


def _packets(container: InputContainer, index: int, damage: list[str]) -> Iterator[Packet]:
    return (p for p in demux.read_packets(container, damage) if p.stream.index == index)


def with_pyav(
    container: InputContainer, index: int, damage: list[str], *, from_keyframe: bool = False
) -> Generator[tuple[Stamp, av.VideoFrame]]:
    decoder: Any = container.streams[index].codec_context
    decoder.options = dict(demux.DECODER_LIMITS)
    # AVI has no display times: its frames are shown in the slots that its packets occupy.
    slots: deque[int | None] | None = deque() if demux.family(container) == "avi" else None
    failures = 0
    packets = _packets(container, index, damage)
    if from_keyframe:
        packets = dropwhile(lambda packet: not packet.is_keyframe, packets)
    for packet in chain(packets, [None]):
        try:
            frames = decoder.decode(packet)
        except av.FFmpegError:
            note(damage, "some frames do not decode")
            failures += 1
            continue
        if slots is not None and packet is not None:
            slots.append(packet.dts)
        for frame in frames:
            if frame.is_corrupt:
                note(damage, "some frames decode only in part")
            time = frame.best_effort_timestamp if frame.pts is None else frame.pts
            if slots is not None:
                time = slots.popleft() if slots else None
            yield Stamp(time, frame.duration or 0, failures), frame
            failures = 0


def with_opencv(
    path: Path, container: InputContainer, index: int, damage: list[str]
) -> Generator[tuple[Stamp, Pixels]]:
    """Decodes with OpenCV for as long as each frame matches the container's next time."""
    tick_ms = 1000 * float(container.streams[index].time_base or 0)
    capture = cv2.VideoCapture(f"file:{path.absolute()}", cv2.CAP_FFMPEG)
    try:
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 0)
        offset_ms = None
        with closing(_expected_stamps(container, index, damage)) as stamps:
            for time, duration in stamps:
                found, pixels = capture.read()
                error_ms = capture.get(cv2.CAP_PROP_POS_MSEC) - time * tick_ms
                offset_ms = error_ms if offset_ms is None else offset_ms
                if not found or abs(error_ms - offset_ms) > 0.5:
                    raise OpenCVDisagrees
                yield Stamp(time, duration), pixels
        if capture.grab():
            raise OpenCVDisagrees
    finally:
        capture.release()


def _expected_stamps(
    container: InputContainer, index: int, damage: list[str]
) -> Generator[tuple[int, int]]:
    """The times of the frames in display order, from their packets alone."""
    times = _packet_times(container, index, damage)
    heap = sorted(islice(times, _REORDER_DEPTH))
    for stamp in times:
        yield heapq.heappushpop(heap, stamp)
    yield from sorted(heap)


def _packet_times(
    container: InputContainer, index: int, damage: list[str]
) -> Iterator[tuple[int, int]]:
    decoder: Any = container.streams[index].codec_context
    size = decoder.width, decoder.height
    is_avi = demux.family(container) == "avi"
    for packet in _packets(container, index, damage):
        time = packet.dts if is_avi else packet.pts
        if time is None or damage or (packet.is_keyframe and not _is_sound(decoder, packet, size)):
            raise OpenCVDisagrees
        if not packet.is_discard:
            yield time, packet.duration or 0


def _is_sound(decoder: Any, keyframe: Packet, size: tuple[int, int]) -> bool:
    """OpenCV is silent when it conceals damage, and when it rescales after a change of size.

    A new size comes with a keyframe. To look for damage elsewhere would mean decoding twice.
    """
    try:
        frames = decoder.decode(keyframe) + decoder.decode(None)
    except av.FFmpegError:
        return False
    decoder.flush_buffers()
    return (decoder.width, decoder.height) == size and not any(f.is_corrupt for f in frames)
