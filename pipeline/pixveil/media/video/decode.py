"""The two ways to decode a video: OpenCV where it is right, and PyAV everywhere else."""

import heapq
import os
from collections import deque
from collections.abc import Callable, Generator, Iterator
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

_REORDER_DEPTH = 16  # frames; the most that H.264 and H.265 allow
_TIME_TOLERANCE_MS = 0.5  # between OpenCV's time for a frame and its packet's
_MAX_NOT_CODED_BYTES = 8  # An MPEG-4 packet up to this size stands for a frame that is not coded.
_INTRA_ONLY_FRAMES = 3  # A video that starts with this many keyframes is taken to have no others.
_SEEK_BACK_SECONDS = (0, 1, 4, 16, 64)  # how much earlier to aim, after a seek that lands late
# Containers with a dependable time on every packet, which OpenCV's frames are paired by.
_OPENCV_FAMILIES = {"mov", "matroska", "avi"}
# Containers that store each frame's time. Elsewhere FFmpeg counts, and a seek changes its answer.
_TIMED_FAMILIES = {*_OPENCV_FAMILIES, "mpegts", "flv"}
UNDECODABLE = "some frames do not decode"

# OpenCV's FFmpeg reads this once. Damage is reported by us, in one line.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
if "OPENCV_LOG_LEVEL" not in os.environ:
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


class Timestamp(NamedTuple):
    """A frame's time as the container gives it, in the stream's time base."""

    time: int | None
    duration: int
    failures: int = 0  # packets that did not decode, since the frame before


def _packets(container: InputContainer, index: int, damage: list[str]) -> Iterator[Packet]:
    return (p for p in demux.read_packets(container, damage) if p.stream.index == index)


def with_pyav(
    container: InputContainer, index: int, damage: list[str], *, from_keyframe: bool = False
) -> Generator[tuple[Timestamp, av.VideoFrame]]:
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
            note(damage, UNDECODABLE)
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
            yield Timestamp(time, frame.duration or 0, failures), frame
            failures = 0


def with_pyav_from(
    container: InputContainer, index: int, time: int, sought: Callable[[], None]
) -> Generator[tuple[Timestamp, av.VideoFrame]]:
    """Decodes from a keyframe at or before `time`, in ticks. Yields nothing if it finds none."""
    stream: Any = container.streams[index]
    family = demux.family(container)
    if family not in _TIMED_FAMILIES or (family == "avi" and stream.codec_context.has_b_frames):
        return
    # A transport stream has no index, and MP4 seeks by decoding time: both can land late.
    for back in _SEEK_BACK_SECONDS:
        try:
            container.seek(time - round(back / stream.time_base), stream=stream)
        except av.FFmpegError:
            continue
        sought()
        stream.codec_context.flush_buffers()
        with closing(with_pyav(container, index, [], from_keyframe=True)) as decoded:
            first = next(decoded, None)
            if first and first[0].time is not None and first[0].time <= time:
                yield first
                yield from decoded
                return


def frames_for_opencv(container: InputContainer, index: int, start: int) -> int | None:
    """How many frames OpenCV must give, or None if PyAV has to decode. It reads the whole file.

    OpenCV is silent when it conceals damage, and when it rescales after a change of size. A new
    size comes with a keyframe, so those are checked. `start` is the first frame's time, in ticks.
    """
    stream, family = container.streams[index], demux.family(container)
    decoder: Any = stream.codec_context
    if family not in _OPENCV_FAMILIES or (family == "avi" and decoder.has_b_frames):
        return None
    if stream is not container.streams.video[0] or decoder.name == "vp8":  # It has hidden frames.
        return None
    decoder.options = dict(demux.DECODER_LIMITS)
    size = decoder.width, decoder.height
    damage: list[str] = []
    frames = keyframes = 0
    for packet in _packets(container, index, damage):
        time = _shown_at(packet, family)
        if time is None or damage or (time < start and not packet.is_discard):
            return None
        if decoder.name == "mpeg4" and packet.size <= _MAX_NOT_CODED_BYTES:
            return None
        if not packet.is_discard:
            frames += 1
        if packet.is_keyframe:
            keyframes += 1
            if keyframes == frames == _INTRA_ONLY_FRAMES:  # To check it is to decode it twice.
                return None
            if not _is_intact(decoder, packet, size):
                return None
    if damage or 0 < stream.frames < frames:  # OpenCV stops at the number that the header states.
        return None
    return frames


def with_opencv(
    path: Path, container: InputContainer, index: int, count: int, damage: list[str]
) -> Generator[tuple[Timestamp, Pixels]]:
    """Pairs each frame with its packet's time. A packet that is left over counts as damage."""
    tick_ms = 1000 * float(container.streams[index].time_base or 0)
    stamps = in_display_order(container, index)
    stamp, offset_ms = next(stamps, None), None
    capture = cv2.VideoCapture(f"file:{path.absolute()}", cv2.CAP_FFMPEG)
    try:
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 0)
        failures = 0
        while failures <= count:  # A read fails at a bad packet just as it does at the end.
            found, pixels = capture.read()
            if not found:
                if stamp is None:
                    break
                failures += 1
                continue
            time_ms = capture.get(cv2.CAP_PROP_POS_MSEC)
            if offset_ms is None:
                offset_ms = (stamp.time or 0) * tick_ms - time_ms if stamp else 0
            while stamp and (stamp.time or 0) * tick_ms < time_ms + offset_ms - _TIME_TOLERANCE_MS:
                note(damage, UNDECODABLE)
                stamp = next(stamps, None)
            yield stamp or Timestamp(None, 0), pixels
            stamp = next(stamps, None)
        if offset_ms is not None and stamp:
            note(damage, UNDECODABLE)
    finally:
        capture.release()
        stamps.close()


def in_display_order(container: InputContainer, index: int) -> Generator[Timestamp]:
    """The times of the frames, from their packets alone."""
    family = demux.family(container)
    stamps = (
        Timestamp(_shown_at(packet, family), packet.duration or 0)
        for packet in _packets(container, index, [])
        if not packet.is_discard
    )
    heap = sorted(islice(stamps, _REORDER_DEPTH))
    for stamp in stamps:
        yield heapq.heappushpop(heap, stamp)
    yield from sorted(heap)


def _shown_at(packet: Packet, family: str) -> int | None:
    return packet.dts if family == "avi" else packet.pts


def _is_intact(decoder: Any, keyframe: Packet, size: tuple[int, int]) -> bool:
    try:
        frames = decoder.decode(keyframe) + decoder.decode(None)
    except av.FFmpegError:
        return False
    decoder.flush_buffers()
    return (decoder.width, decoder.height) == size and not any(f.is_corrupt for f in frames)
