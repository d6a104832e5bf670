"""The safety net: on a fixed camera, whatever differs from the background may be somebody."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from pixveil.detect.detections import Floats
from pixveil.detect.tracking.flow import CameraMove, Mask, Thumbnail

_LEAST_CHANGE = 18  # Levels, in any one channel.
_UNREST_WEIGHT = 3
_FLOOD = 0.2  # Of the frame, outside known people: the light changed, or the camera did.
_MOST_PACE, _MOST_DRIFT = 0.4, 1.2  # Pixels of the glance.
_SETTLING_SECONDS = 0.6
_LEARNING_STEP_SECONDS = 0.29
# How long the background takes to follow a slow change, and to accept a new object.
_FOLLOWING_SECONDS, _ACCEPTING_SECONDS = 2.0, 8.0
_NEAR = np.ones((3, 3), np.uint8)
_SPECK = np.ones((2, 2), np.uint8)
_GAP = np.ones((5, 3), np.uint8)


@dataclass(frozen=True, slots=True)
class Foreground:
    """Masks of a glance, in which 255 means yes."""

    moving: Mask
    """What differs from the background."""
    possible: Mask
    """That, and wherever the background has never been seen."""
    strange: float
    """The share of the frame that moves outside every track."""


class Background:
    """The scene of one shot without its people. It is never learnt where somebody is tracked."""

    def __init__(self, thumbnail: Thumbnail, seconds: float) -> None:
        self._moved_at = -math.inf
        self._restart(thumbnail, seconds)

    def _restart(self, thumbnail: Thumbnail, seconds: float) -> None:
        self._mean = thumbnail.bgr.astype(np.float32)
        self._refresh()
        self._unrest = np.zeros(thumbnail.grey.shape, np.float32)
        self._limit = np.full(thumbnail.grey.shape, _LEAST_CHANGE, np.uint8)
        self._unseen: Mask | None = None
        """Where somebody has stood from the start, so that the background is not known."""
        self._drift_xy = np.zeros(2)
        self._learnt_at = seconds

    def _refresh(self) -> None:
        self._picture = cv2.convertScaleAbs(self._mean)
        # A camera that trembles by a pixel stays between these, so edges do not light up.
        self._low, self._high = cv2.erode(self._picture, _NEAR), cv2.dilate(self._picture, _NEAR)

    def is_fixed(self, seconds: float) -> bool:
        return seconds - self._moved_at > _SETTLING_SECONDS

    def foreground(
        self, thumbnail: Thumbnail, seconds: float, move: CameraMove, people_xyxy: Floats
    ) -> Foreground | None:
        """None while the camera moves, and at a change of light."""
        self._drift_xy = 0.98 * self._drift_xy + move.shift_xy * thumbnail.scale_xyxy[:2]
        if move.pace > _MOST_PACE or math.hypot(*self._drift_xy) > _MOST_DRIFT:
            self._moved_at = seconds
        if not self.is_fixed(seconds):
            self._restart(thumbnail, seconds)
            return None
        people = painted(thumbnail, people_xyxy)
        if self._unseen is None:
            self._unseen = people
        now = self._in_our_light(thumbnail)
        beyond = cv2.add(cv2.subtract(now, self._high), cv2.subtract(self._low, now))
        blue, green, red = cv2.split(beyond)
        change = cv2.max(cv2.max(blue, green), red)
        mask = np.asarray(cv2.compare(change, self._limit, cv2.CMP_GT), np.uint8)
        mask = np.asarray(cv2.morphologyEx(mask, cv2.MORPH_OPEN, _SPECK), np.uint8)
        strange = cv2.countNonZero(mask & ~(people | self._unseen)) / mask.size
        if strange > _FLOOD:
            self._moved_at = seconds
            self._restart(thumbnail, seconds)
            return None
        if cv2.countNonZero(uncovered := self._unseen & ~people):
            # The scene comes into view where they stood: it differs, but it is nobody.
            mask = mask & ~uncovered
            self._unseen = self._unseen & people
            cv2.accumulateWeighted(thumbnail.bgr, self._mean, 1, uncovered)
            self._refresh()
        if seconds - self._learnt_at >= _LEARNING_STEP_SECONDS:
            self._learn(thumbnail, seconds, np.asarray(change, np.uint8), mask, people)
        return Foreground(mask & ~self._unseen, mask | self._unseen, strange)

    def _in_our_light(self, thumbnail: Thumbnail) -> Mask:
        """Undoes a change of exposure, or a cloud."""
        now, then = (
            image[4::12, 4::12, 1].ravel() + 4.0 for image in (thumbnail.bgr, self._picture)
        )
        gain = float(np.partition(then / now, len(now) // 2)[len(now) // 2])
        if abs(gain - 1) < 0.03:
            return thumbnail.bgr
        return np.asarray(cv2.convertScaleAbs(thumbnail.bgr, alpha=gain), np.uint8)

    def _learn(
        self, thumbnail: Thumbnail, seconds: float, change: Mask, mask: Mask, people: Mask
    ) -> None:
        elapsed, self._learnt_at = min(seconds - self._learnt_at, 1), seconds
        cv2.accumulateWeighted(
            thumbnail.bgr, self._mean, elapsed / _FOLLOWING_SECONDS, ~(people | mask)
        )
        cv2.accumulateWeighted(
            thumbnail.bgr, self._mean, elapsed / _ACCEPTING_SECONDS, mask & ~people
        )
        self._refresh()
        # Leaves, water and noise never rest, so they have to change more to count.
        unrest = np.minimum(change, self._limit)
        cv2.accumulateWeighted(unrest, self._unrest, elapsed / _ACCEPTING_SECONDS, ~people)
        limit = cv2.convertScaleAbs(self._unrest, alpha=_UNREST_WEIGHT)
        self._limit = np.maximum(limit, _LEAST_CHANGE).astype(np.uint8)


def painted(thumbnail: Thumbnail, boxes_xyxy: Floats) -> Mask:
    mask = np.zeros(thumbnail.grey.shape, np.uint8)
    boxes = np.maximum(boxes_xyxy.reshape(-1, 4) * thumbnail.scale_xyxy + 0.5, 0).astype(int)
    for left, top, right, bottom in boxes.tolist():
        mask[top:bottom, left:right] = 255
    return mask


def blobs(thumbnail: Thumbnail, mask: Mask, least_pixels: int) -> Floats:
    """The boxes, in the frame's pixels, of the connected parts of a mask."""
    if cv2.countNonZero(mask) < least_pixels:
        return np.empty((0, 4))
    joined = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, _GAP)
    outlines, _ = cv2.findContours(joined, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    boxes = [
        (x, y, x + w, y + h)
        for x, y, w, h in map(cv2.boundingRect, outlines)
        if w * h >= least_pixels and cv2.countNonZero(mask[y : y + h, x : x + w]) >= least_pixels
    ]
    return np.asarray(np.reshape(boxes, (-1, 4)) / thumbnail.scale_xyxy)
