"""Background subtraction: on a fixed camera, foreground may be somebody the detector missed."""

import math

import cv2
import numpy as np

from pixveil.detect.detections import Floats
from pixveil.detect.tracking.flow import CameraMotion, Mask, Thumbnail, matching_gain

_MIN_THRESHOLD = 18  # Levels, in any one channel. A smaller change is never foreground.
_NOISE_FACTOR = 3  # Times a pixel's mean change: its threshold, if that is higher.
_MAX_UNEXPLAINED_SHARE = 0.2  # Of the frame. More means new light or a new view: start again.
_MAX_CAMERA_FLOW = 0.4  # Thumbnail pixels a frame. With more, the camera is moving.
_MAX_CAMERA_DRIFT = 1.2  # Thumbnail pixels of summed shift. Likewise, for a slow pan.
_DRIFT_DECAY = 0.98  # Share of that sum kept each frame, so that noise does not add up.
_SETTLING_SECONDS = 0.6  # How long the camera must rest before it counts as fixed.
_LEARNING_STEP_SECONDS = 0.29  # Between updates of the model. Shorter costs more time.
_BACKGROUND_SECONDS = 2.0  # Time constant with which the model follows a slow change.
_ABSORB_SECONDS = 8.0  # Time constant with which it absorbs a new object, and learns noise.
_MIN_EXPOSURE_CHANGE = 0.03  # Share of the brightness. A smaller change is not compensated.
_JITTER_KERNEL = np.ones((3, 3), np.uint8)  # Allows a pixel of camera shake.
_OPENING_KERNEL = np.ones((2, 2), np.uint8)  # Removes specks from the mask.
_CLOSING_KERNEL = np.ones((5, 3), np.uint8)  # Joins the parts of one upright body.


class Foreground:
    """Masks of a thumbnail, in which 255 means yes. Hundreds wait at once, so they are packed."""

    def __init__(self, moving: Mask, possible_people: Mask, unexplained_share: float) -> None:
        self._width = moving.shape[1]
        self._moving = np.packbits(moving, axis=1)
        self._possible_people = np.packbits(possible_people, axis=1)
        self.unexplained_share = unexplained_share  # of the frame, that moves outside every track

    @property
    def moving(self) -> Mask:
        """What differs from the background."""
        return self._unpacked(self._moving)

    @property
    def possible_people(self) -> Mask:
        """That, and wherever the background has never been seen."""
        return self._unpacked(self._possible_people)

    def _unpacked(self, bits: Mask) -> Mask:
        return np.unpackbits(bits, axis=1, count=self._width) * np.uint8(255)


class BackgroundSubtractor:
    """A running mean of one shot's scene, which is never updated where somebody is tracked."""

    def __init__(self, thumbnail: Thumbnail, seconds: float) -> None:
        self._moved_at = -math.inf
        self._restart(thumbnail, seconds)

    def _restart(self, thumbnail: Thumbnail, seconds: float) -> None:
        self._mean = thumbnail.bgr.astype(np.float32)
        self._refresh()
        self._noise = np.zeros(thumbnail.grey.shape, np.float32)
        self._threshold = np.full(thumbnail.grey.shape, _MIN_THRESHOLD, np.uint8)
        self._unknown: Mask | None = None
        """Where somebody has stood from the start, so that the background is not known."""
        self._drift_xy = np.zeros(2)
        self._learnt_at = seconds

    def _refresh(self) -> None:
        self._picture = cv2.convertScaleAbs(self._mean)
        # A camera that trembles by a pixel stays between these, so edges do not light up.
        self._low, self._high = (
            cv2.erode(self._picture, _JITTER_KERNEL),
            cv2.dilate(self._picture, _JITTER_KERNEL),
        )

    def is_fixed(self, seconds: float) -> bool:
        return seconds - self._moved_at > _SETTLING_SECONDS

    def foreground(
        self, thumbnail: Thumbnail, seconds: float, camera: CameraMotion, people_xyxy: Floats
    ) -> Foreground | None:
        """None while the camera moves, and at a change of light."""
        self._drift_xy = _DRIFT_DECAY * self._drift_xy + camera.shift_xy * thumbnail.scale_xyxy[:2]
        if camera.median_flow > _MAX_CAMERA_FLOW or math.hypot(*self._drift_xy) > _MAX_CAMERA_DRIFT:
            self._moved_at = seconds
        if not self.is_fixed(seconds):
            self._restart(thumbnail, seconds)
            return None
        people = box_mask(thumbnail, people_xyxy)
        if self._unknown is None:
            self._unknown = people
        now = self._exposure_compensated(thumbnail)
        beyond = cv2.add(cv2.subtract(now, self._high), cv2.subtract(self._low, now))
        blue, green, red = cv2.split(beyond)
        change = cv2.max(cv2.max(blue, green), red)
        mask = np.asarray(cv2.compare(change, self._threshold, cv2.CMP_GT), np.uint8)
        mask = np.asarray(cv2.morphologyEx(mask, cv2.MORPH_OPEN, _OPENING_KERNEL), np.uint8)
        unexplained_share = cv2.countNonZero(mask & ~(people | self._unknown)) / mask.size
        if unexplained_share > _MAX_UNEXPLAINED_SHARE:
            self._moved_at = seconds
            self._restart(thumbnail, seconds)
            return None
        vacated = self._unknown & ~people
        if cv2.countNonZero(vacated):
            # The scene comes into view where they stood: it differs, but it is nobody.
            mask = mask & ~vacated
            self._unknown = self._unknown & people
            cv2.accumulateWeighted(thumbnail.bgr, self._mean, 1, vacated)
            self._refresh()
        if seconds - self._learnt_at >= _LEARNING_STEP_SECONDS:
            self._learn(thumbnail, seconds, np.asarray(change, np.uint8), mask, people)
        return Foreground(mask & ~self._unknown, mask | self._unknown, unexplained_share)

    def _exposure_compensated(self, thumbnail: Thumbnail) -> Mask:
        """Undoes a change of exposure, or a cloud."""
        gain = matching_gain(thumbnail.bgr[..., 1], self._picture[..., 1])
        if abs(gain - 1) < _MIN_EXPOSURE_CHANGE:
            return thumbnail.bgr
        return np.asarray(cv2.convertScaleAbs(thumbnail.bgr, alpha=gain), np.uint8)

    def _learn(
        self, thumbnail: Thumbnail, seconds: float, change: Mask, mask: Mask, people: Mask
    ) -> None:
        elapsed, self._learnt_at = min(seconds - self._learnt_at, 1), seconds
        cv2.accumulateWeighted(
            thumbnail.bgr, self._mean, elapsed / _BACKGROUND_SECONDS, ~(people | mask)
        )
        cv2.accumulateWeighted(thumbnail.bgr, self._mean, elapsed / _ABSORB_SECONDS, mask & ~people)
        self._refresh()
        # Leaves, water and noise never rest, so they have to change more to count.
        noise = np.minimum(change, self._threshold)
        cv2.accumulateWeighted(noise, self._noise, elapsed / _ABSORB_SECONDS, ~people)
        threshold = cv2.convertScaleAbs(self._noise, alpha=_NOISE_FACTOR)
        self._threshold = np.maximum(threshold, _MIN_THRESHOLD).astype(np.uint8)


def box_mask(thumbnail: Thumbnail, boxes_xyxy: Floats) -> Mask:
    mask = np.zeros(thumbnail.grey.shape, np.uint8)
    boxes = np.maximum(boxes_xyxy.reshape(-1, 4) * thumbnail.scale_xyxy + 0.5, 0).astype(int)
    for left, top, right, bottom in boxes.tolist():
        mask[top:bottom, left:right] = 255
    return mask


def blobs(thumbnail: Thumbnail, mask: Mask, min_pixels: int) -> Floats:
    """The boxes, in the frame's pixels, of the connected parts of a mask."""
    if cv2.countNonZero(mask) < min_pixels:
        return np.empty((0, 4))
    joined = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, _CLOSING_KERNEL)
    outlines, _ = cv2.findContours(joined, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    boxes = [
        (x, y, x + w, y + h)
        for x, y, w, h in map(cv2.boundingRect, outlines)
        if w * h >= min_pixels and cv2.countNonZero(mask[y : y + h, x : x + w]) >= min_pixels
    ]
    return np.asarray(np.reshape(boxes, (-1, 4)) / thumbnail.scale_xyxy)
