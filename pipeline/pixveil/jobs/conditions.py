"""Notices footage that is harder than any on which detection was measured."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from pixveil.detect.detector import Image, resized
from pixveil.frame import MOTION, PERSON, Frame, Region

_SAMPLE_SECONDS = 0.5  # Between the frames that are looked at, each with the one after it.
_THUMBNAIL_SIDE = 480  # Pixels, at most.

_DARK_HIGHLIGHTS = 100  # Level of the 98th percentile, below which a picture is dark.
_DARK_MEDIAN = 30  # Level of the median, likewise for video: a few lamps do not light a street.
_MAX_DARK_SHARE = 0.25  # Of the samples, which allows for a fade.

_SMALL_PIXELS = 33  # The height of what moves in a region, below which the person is small.
_NEAR_PIXELS = 120  # A taller region holds somebody near, however little of them moves.
_MOTION_LEVELS = 20  # A smaller change between two frames is noise.
_MAX_SMALL_SHARE = 0.6  # Of the samples in which somebody moves.

_PAN_WH = (128, 96)  # The size at which the camera's motion is measured.
_FAST_PAN = 0.5  # Frame widths a second.
_MIN_RESPONSE = 0.15  # Of the phase correlation. With less, the shift that it gives is chance.

_MIN_SAMPLES = 2  # To judge motion by, since one could be a cut.

Found = tuple[Frame, list[Region]]


def watched(found: Iterable[Found], warn: Callable[[str], None], *, video: bool) -> Iterator[Found]:
    """Passes on what a model found, and after the last frame warns if the footage was hard."""
    dark, small, fast = _Tally(), _Tally(), _Tally()
    due, sampled, before = 0.0, 0.0, None
    for frame, regions in found:
        if before is not None:
            after = _thumbnail(frame)
            fast.add(_pan(before, after) > _FAST_PAN * (frame.seconds - sampled))
            if height := _mover_height(before, after, regions, frame):
                small.add(height < _SMALL_PIXELS)
            before = None
        elif frame.seconds >= due:
            before, sampled, due = _thumbnail(frame), frame.seconds, frame.seconds + _SAMPLE_SECONDS
            median, highlights = np.percentile(before[::4, ::4], (50, 98)).tolist()
            dark.add(highlights < _DARK_HIGHLIGHTS or (video and median < _DARK_MEDIAN))
        yield frame, regions

    check = "so people may show; check the output with `pixveil audit`"
    retry = "and try --preset thorough or --mode frames"
    if dark.share > _MAX_DARK_SHARE:
        warn(f"it is too dark for reliable detection, {check}, or use --mode frames")
    if small.hard >= _MIN_SAMPLES and small.share > _MAX_SMALL_SHARE:
        warn(f"its figures are too small for reliable detection, {check}, {retry}")
    if fast.hard >= _MIN_SAMPLES:
        warn(f"the camera moves too fast for reliable tracking, {check}, {retry}")


@dataclass
class _Tally:
    total: int = 0
    hard: int = 0

    def add(self, hard: bool) -> None:
        self.total += 1
        self.hard += hard

    @property
    def share(self) -> float:
        return self.hard / max(self.total, 1)


def _thumbnail(frame: Frame) -> Image:
    """The brightest channel, since a scene in red light is not dark."""
    scale = min(_THUMBNAIL_SIDE / max(frame.width, frame.height), 1)
    width, height = (max(1, round(side * scale)) for side in (frame.width, frame.height))
    return np.asarray(np.maximum.reduce(cv2.split(frame.small_bgr((width, height)))))


def _pan(before: Image, after: Image) -> float:
    """How far the whole picture moved, in its widths."""
    first, second = (resized(each, *_PAN_WH).astype(np.float32) for each in (before, after))
    window = cv2.createHanningWindow(_PAN_WH, cv2.CV_32F)
    shift, response = cv2.phaseCorrelate(first - first.mean(), second - second.mean(), window)
    # Of a blank picture, there is nothing to correlate.
    if response < _MIN_RESPONSE or min(first.std(), second.std()) < 1:
        return 0.0
    return math.hypot(*shift) / _PAN_WH[0]


def _mover_height(before: Image, after: Image, regions: Sequence[Region], frame: Frame) -> float:
    """In the frame's pixels; 0 if nobody moves. A model's boxes for tiny people are far too big."""
    moved = cv2.absdiff(before, after) > _MOTION_LEVELS
    scale = len(moved) / frame.height
    heights = []
    for region in regions:
        left, top, right, bottom = (
            round(edge * scale) for edge in (region.left, region.top, region.right, region.bottom)
        )
        rows = np.count_nonzero(moved[top:bottom, left:right].any(axis=1))
        if rows and region.label in (PERSON, MOTION):
            height = region.bottom - region.top
            heights.append(height if height > _NEAR_PIXELS else rows / scale)
    # The median leans neither to a group that moves as one nor to a leaf.
    return float(np.median(heights)) if heights else 0.0
