"""Cuts a video into overlapping pieces that start at keyframes. It decodes next to nothing."""

from array import array
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from pixveil.frame import Layout
from pixveil.media import demux
from pixveil.media.source import open_file, open_source
from pixveil.media.video.read import VideoSource
from pixveil.regions.finder import VideoFile

# Two pieces share at least what an unbroken search looks ahead, and more than it holds a lost
# track for. So every frame has a piece that saw enough before it, and one that saw enough after.
OVERLAP_FRAMES = 200
OVERLAP_SECONDS = 8.0
_PIECES_PER_WORKER = 4  # Writing starts with the first piece, and overlaps the search of the rest.
_USUAL_OVERLAPS = 4  # A piece's length, at least, unless that would leave a worker idle.
_MAX_OVERLAPS = 12  # A piece's length, at most. Its findings wait in memory.
_REORDER_DEPTH = 32  # Packets by which a frame may be stored out of order; fields count singly.

Ticks = NDArray[np.int64]


class Unsplittable(Exception):
    """The video has to be searched in one piece. The message says why."""


@dataclass(frozen=True, slots=True)
class Piece:
    """Times are the source's own, in ticks. None is the start or the end of the video."""

    first_index: int
    start: int | None
    end: int | None
    as_pixels: bool
    """Whether the job reads whole pixels, where that changes what a detector is shown."""


def plan_pieces(file: VideoFile, workers: int) -> list[Piece]:
    with closing(open_source(file.path, video=True, opencv=False)) as source:
        if not isinstance(source, VideoSource):
            raise Unsplittable("it is an animated picture")
        times, keyframes = _index(file, source)
        seconds = float(int(times[-1] - times[0]) * source.info.time_base)
        overlap = max(OVERLAP_FRAMES, round(OVERLAP_SECONDS * len(times) / max(seconds, 1)))
        if len(times) < 3 * overlap // 2 + 1:
            raise Unsplittable("it is too short to gain from that")
        firsts = _first_frames(len(times), keyframes, overlap, workers)
        if len(firsts) < 2:
            raise Unsplittable("it has too few keyframes")
        with closing(source.frames_from(int(times[firsts[-1]]), 0)) as frames:
            if next(frames, None) is None:
                raise Unsplittable("its format has no exact way to seek")
        as_pixels = file.opencv and source.info.layout != Layout.BGR8
    ends = [int(times[following + overlap]) for _, following in pairwise(firsts)]
    return [
        Piece(first, int(times[first]) if first else None, end, as_pixels)
        for first, end in zip(firsts, [*ends, None], strict=True)
    ]


def _index(file: VideoFile, source: VideoSource) -> tuple[Ticks, Ticks]:
    """Every frame's time in order, and the places of the keyframes among them."""
    stored, keyframes = array("q"), array("q")
    damage: list[str] = []
    with demux.open_container(partial(open_file, file.path)) as container:
        by_slot = demux.family(container) == "avi"
        for packet in demux.read_packets(container, damage):
            file.stop_if_abandoned()
            if packet.stream.index != source.stream_index or packet.is_discard:
                continue
            time = packet.dts if by_slot else packet.pts
            if time is None:
                raise Unsplittable("some of its frames have no time")
            if time >= source.info.start:
                stored.append(time)
                if packet.is_keyframe:
                    keyframes.append(time)
    if damage or not stored:
        raise Unsplittable("it is damaged")
    order = np.argsort(stored, kind="stable")
    times = np.asarray(stored)[order]
    # A frame is known by its time, so a seek must not be able to find that time in two places.
    if np.abs(order - np.arange(len(order))).max() > _REORDER_DEPTH or not np.diff(times).all():
        raise Unsplittable("its frame times repeat or go back")
    return times, np.searchsorted(times, keyframes)


def _first_frames(frames: int, keyframes: Ticks, overlap: int, workers: int) -> list[int]:
    """Pieces of about one length. They start an overlap apart, so no frame is in three."""
    span = frames - overlap  # The last piece has no overlap to add.
    usual = span / (workers * _PIECES_PER_WORKER)
    length = min(max(usual, _USUAL_OVERLAPS * overlap), _MAX_OVERLAPS * overlap)
    count = workers * max(1, round(span / length / workers))
    count = max(2, min(count, span // overlap))
    firsts = [0]
    for number in range(1, count):
        usable = keyframes[(keyframes >= firsts[-1] + overlap) & (keyframes < span)]
        if len(usable):
            firsts.append(int(usable[np.abs(usable - number * span / count).argmin()]))
    return firsts
