"""Tells when a frame shows nothing new, so that it need not be tracked or scanned."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from pixveil.detect.detections import Detections, Floats
from pixveil.detect.scanner import Run
from pixveil.detect.tracking.flow import Mask, Thumbnail, correlation
from pixveil.frame import Frame

_SKETCH_PIXELS = 160 * 90  # The area that frames are compared at.
_SKETCH_LEVELS = 28  # A smaller change of a sketch's pixel is noise or aliasing.
_MIN_SKETCH_CORRELATION = 0.8  # With less, there may be a cut, even inside people's boxes.
_SCAN_LEVELS = 12  # A smaller change of a thumbnail's pixel leaves a scan valid.
_MAX_REUSE_SECONDS = 3.0  # After this long, even an unchanged tile is scanned again.
_COLOUR_LEVELS = 18  # In any channel. A smaller change is never foreground either.
_SETTLING_SECONDS = 4.0  # Of stillness before a rest. Every scan's reuse has run out by then.
_MAX_REST_SECONDS = 60.0  # After this long, even a still scene is searched again.
_NEIGHBOURS = np.ones((3, 3), np.uint8)
_SPECK = np.ones((2, 1), np.uint8)  # A change that does not fill this is noise.


class Sketch:
    """A frame in a few thousand grey pixels, which is cheap enough to make of every frame."""

    def __init__(self, frame: Frame, gain: float) -> None:
        scale = min(math.sqrt(_SKETCH_PIXELS / (frame.width * frame.height)), 1)
        width, height = (math.ceil(side * scale) for side in (frame.width, frame.height))
        self._scale_xyxy = np.array([width / frame.width, height / frame.height] * 2)
        self._grey = cv2.convertScaleAbs(frame.small_grey((width, height)), alpha=gain)

    def adds_to(self, earlier: "Sketch", people_xyxy: Floats) -> bool:
        """Whether anything but those people has appeared, or moved by more than a pixel."""
        brighter = cv2.subtract(self._grey, cv2.dilate(earlier._grey, _NEIGHBOURS))
        darker = cv2.subtract(cv2.erode(earlier._grey, _NEIGHBOURS), self._grey)
        change = cv2.add(brighter, darker)
        boxes = np.maximum(people_xyxy * self._scale_xyxy + 0.5, 0).astype(int)
        for left, top, right, bottom in boxes.tolist():
            change[top:bottom, left:right] = 0
        return (
            _exceeds(change, _SKETCH_LEVELS)
            or correlation(self._grey[::2, ::2], earlier._grey[::2, ::2]) < _MIN_SKETCH_CORRELATION
        )


@dataclass(frozen=True, slots=True)
class _Result:
    found: Detections
    grey: Mask
    seconds: float


class ScanMemory:
    """What one model last found in each tile. On the same pixels it would find the same again."""

    def __init__(self) -> None:
        self._results: dict[Run, _Result] = {}

    def advance(self, thumbnail: Thumbnail, seconds: float) -> None:
        """Names the frame that is about to be scanned."""
        self._thumbnail, self._seconds = thumbnail, seconds

    def recall(self, runs: Sequence[Run]) -> dict[Run, Detections]:
        return {run: self._results[run].found for run in runs if self._is_valid(run)}

    def keep(self, results: dict[Run, Detections]) -> None:
        for run, found in results.items():
            self._results[run] = _Result(found, self._grey_of(run), self._seconds)

    def _is_valid(self, run: Run) -> bool:
        result = self._results.get(run)
        if result is None or self._seconds - result.seconds > _MAX_REUSE_SECONDS:
            return False
        return not _exceeds(cv2.absdiff(self._grey_of(run), result.grey), _SCAN_LEVELS)

    def _grey_of(self, run: Run) -> Mask:
        window = self._thumbnail.window(np.array(run.tile.box_xyxy, float))
        return np.asarray(self._thumbnail.grey[window], np.uint8)


class _Look(NamedTuple):
    frame_wh: tuple[int, int]
    grey: Mask
    colour: cv2.typing.MatLike  # at half the size, since a codec leaves colour far noisier
    seconds: float

    @classmethod
    def of(cls, thumbnail: Thumbnail, seconds: float) -> "_Look":
        grey = np.asarray(thumbnail.grey, np.uint8)
        return cls(thumbnail.frame_wh, grey, cv2.pyrDown(thumbnail.bgr), seconds)

    def repeats(self, earlier: "_Look") -> bool:
        return (
            self.frame_wh == earlier.frame_wh
            and 0 <= self.seconds - earlier.seconds < _MAX_REST_SECONDS
            and not _exceeds(cv2.absdiff(self.grey, earlier.grey), _SCAN_LEVELS)
            and not _exceeds(cv2.absdiff(self.colour, earlier.colour), _COLOUR_LEVELS)
        )


class Stillness:
    """Tells when a camera's picture has stood still for so long that the search may rest."""

    def __init__(self) -> None:
        self._first: _Look | None = None  # Later frames are compared with it, so drift adds up.
        self._settled = False

    def see(self, thumbnail: Thumbnail, seconds: float) -> None:
        """Takes each frame that is tracked."""
        look = _Look.of(thumbnail, seconds)
        if not (self._first and look.repeats(self._first)):
            self._first = look
        self._settled = seconds - self._first.seconds >= _SETTLING_SECONDS

    def lasts(self, frame: Frame, before: Thumbnail) -> bool:
        """Whether `frame` needs no search."""
        if self._first and self._settled:
            self._settled = _Look.of(Thumbnail(frame, before), frame.seconds).repeats(self._first)
        return self._settled


def _exceeds(change: cv2.typing.MatLike, levels: int) -> bool:
    return bool(cv2.erode(change, _SPECK).max() > levels)
