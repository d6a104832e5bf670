"""Decides which frames of a clip the model looks at; it is most of the running time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction

import cv2
import numpy as np

from pixveil.detect.detector import Image
from pixveil.frame import Frame

MOST_FRAMES = 4
_MOST_SECONDS = Fraction(2, 5)
_THUMBNAIL_WH = (64, 48)
# A cut, a pan or somebody close: this share of the thumbnail moved by this many levels.
_CHANGED_SHARE = 0.15
_CHANGED_LEVELS = 24


@dataclass(frozen=True, slots=True)
class _Glance:
    """What is remembered of a frame, whose own pixels may be ciphertext by then."""

    time: Fraction
    shape: tuple[int, ...]
    thumbnail: Image

    @classmethod
    def at(cls, frame: Frame) -> "_Glance":
        width, height = _THUMBNAIL_WH
        # Two steps, because averaging every pixel of a large frame is slow.
        sampled = cv2.resize(frame.bgr(), (2 * width, 2 * height))
        thumbnail = np.asarray(cv2.resize(sampled, _THUMBNAIL_WH), np.uint8)
        return cls(frame.pts * frame.time_base, frame.pixels.shape, thumbnail)

    def is_far_from(self, other: "_Glance") -> bool:
        if abs(self.time - other.time) > _MOST_SECONDS or self.shape != other.shape:
            return True
        changed = cv2.absdiff(self.thumbnail, other.thumbnail) > _CHANGED_LEVELS
        return bool(changed.any(axis=2).mean() > _CHANGED_SHARE)


def runs(frames: Iterable[Frame]) -> Iterator[list[Frame]]:
    """Groups the frames in order. The last of each group is the one to scan.

    That always includes the clip's first and last frames, and both sides of a cut or a gap.
    """
    run: list[Frame] = []
    scanned = latest = None
    for frame in frames:
        glance = _Glance.at(frame)
        if run and scanned and glance.is_far_from(scanned):
            yield run
            run, scanned = [], latest
        run.append(frame)
        latest = glance
        if (
            not scanned
            or len(run) == MOST_FRAMES
            or (len(run) == 1 and glance.is_far_from(scanned))
        ):
            yield run
            run, scanned = [], glance
    if run:
        yield run
