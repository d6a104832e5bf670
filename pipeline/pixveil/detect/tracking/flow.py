"""A small copy of each frame, and what two of them tell about the camera and the people."""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from pixveil.detect.detections import Floats, sizes
from pixveil.detect.detector import Image, brightened, dimness

Mask = NDArray[np.uint8]

_PIXELS = 384 * 288
_LEAST_SCALE = 0.2  # Leaves 12 pixels of somebody who is 60 tall.
_LEAST_SIDE = 32
# The least likeness of two frames of one shot. Less will do if most of the scene was followed.
_ALIKE, _ALIKE_WITH_FLOW = 0.7, 0.4
_PATCH_WH = (8, 16)
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.03)
_BORDER = 4  # Flow that looks past the edge of the picture is wrong.
_LEAST_POINTS = 3
_MOST_FLOW_ERROR = 22  # Mean grey levels between a point's surroundings before and after.


def _lattice(xs: Floats, ys: Floats) -> Floats:
    return np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)


# As shares of the frame, and of a box. The middle of a box is the part that is the person.
_SCENE_POINTS = _lattice(np.linspace(0.07, 0.93, 8), np.linspace(0.08, 0.92, 6))
_BODY_POINTS = _lattice(np.linspace(0.35, 0.65, 3), np.linspace(0.15, 0.6, 5))


@dataclass(frozen=True, slots=True)
class CameraMove:
    shift_xy: Floats
    """In the frame's pixels."""
    pace: float
    """How far a typical point of the scene moved, in the glance's pixels. A zoom has no shift."""
    cut: bool


class Thumbnail:
    """It outlives the frame's own pixels, which become ciphertext."""

    def __init__(self, image_bgr: Image, before: "Thumbnail | None") -> None:
        height, width = image_bgr.shape[:2]
        scale = min(max(math.sqrt(_PIXELS / (width * height)), _LEAST_SCALE), 1)
        size_wh = [max(round(side * scale), _LEAST_SIDE) for side in (width, height)]
        self.frame_wh = width, height
        self.scale_xyxy = np.array([size_wh[0] / width, size_wh[1] / height] * 2)
        if scale < 0.45:  # Averaging every pixel of a large frame is slow; four in each will do.
            image_bgr = np.asarray(cv2.resize(image_bgr, (2 * size_wh[0], 2 * size_wh[1])))
        small = np.asarray(cv2.resize(image_bgr, size_wh), np.uint8)
        # The gain is sticky, because a change of it looks like a change of light.
        self.gain: float = dimness(small)
        if before and 0.7 < self.gain / before.gain < 1.4:
            self.gain = before.gain
        self.bgr = brightened(small, self.gain)
        self.grey = cv2.cvtColor(self.bgr, cv2.COLOR_BGR2GRAY)
        self._half = cv2.pyrDown(self.grey)
        self._quarter = cv2.pyrDown(self._half)

    def window(self, box_xyxy: Floats) -> tuple[slice, slice]:
        """Indexes a box of the frame in this glance's arrays."""
        left, top, right, bottom = (max(round(v), 0) for v in (box_xyxy * self.scale_xyxy).tolist())
        return slice(top, bottom), slice(left, right)

    def patch(self, box_xyxy: Floats) -> Floats | None:
        """What the middle of a box looks like; None outside the frame."""
        width, height = sizes(box_xyxy)
        middle = box_xyxy + np.array([0.2 * width, 0.05 * height, -0.2 * width, -0.15 * height])
        pixels = self.bgr[self.window(middle)]
        if not pixels.size:
            return None
        return cv2.resize(pixels, _PATCH_WH, interpolation=cv2.INTER_AREA).astype(np.float32)

    def move_from(self, before: "Thumbnail", people_xyxy: Floats) -> CameraMove:
        if before.frame_wh != self.frame_wh:
            return CameraMove(np.zeros(2), 0, cut=True)
        spots = _SCENE_POINTS[:, None] * self.frame_wh
        within = (spots > people_xyxy[:, :2]) & (spots < people_xyxy[:, 2:])
        taken = np.any(np.all(within, axis=2), axis=1)
        points = _SCENE_POINTS if taken.mean() > 0.8 else _SCENE_POINTS[~taken]
        points = points * self._half.shape[::-1]
        steps, good = _flow(before._half, self._half, points, np.zeros(2), side=11, levels=3)
        steps = 2 * steps[good] if good.any() else np.zeros((1, 2))
        shift = _median(steps)
        alike = max(_alike(before._quarter, self._quarter, by) for by in (shift / 4, shift * 0))
        cut = alike < (_ALIKE_WITH_FLOW if good.mean() > 0.6 else _ALIKE)
        return CameraMove(shift / self.scale_xyxy[:2], float(_median(np.hypot(*steps.T))), cut)

    def follow(
        self, other: "Thumbnail", boxes_xyxy: Floats, guesses_xy: Floats, moving: Mask | None
    ) -> Floats:
        """How far what is in each box has moved by the other glance. In doubt, by its guess.

        Points outside `moving` are background, such as a post that somebody is behind.
        """
        if not len(boxes_xyxy):
            return guesses_xy
        scale = self.scale_xyxy[:2]
        points = (boxes_xyxy[:, None, :2] + _BODY_POINTS * sizes(boxes_xyxy)[:, None]) * scale
        inner = np.subtract(self.grey.shape[::-1], _BORDER)
        tried = ((points >= _BORDER) & (points < inner)).all(axis=2)
        if moving is not None:
            columns, rows = points[tried].astype(int).T
            tried[tried.copy()] = moving[rows, columns] > 0
        if not tried.any():
            return guesses_xy
        guesses = (guesses_xy * scale)[np.nonzero(tried)[0]]
        flowed, good = _flow(self.grey, other.grey, points[tried], guesses, side=7, levels=2)
        # Points that failed sort last, so each box's median is in the middle of the rest.
        steps = np.full(points.shape, np.inf)
        steps[tried] = np.where(good[:, None], flowed / scale, np.inf)
        steps.sort(axis=1)
        counts, boxes = np.isfinite(steps[..., 0]).sum(axis=1), np.arange(len(steps))
        medians = (steps[boxes, counts // 2] + steps[boxes, (counts - 1) // 2]) / 2
        return np.where(counts[:, None] >= _LEAST_POINTS, medians, guesses_xy)


def correlation(first: NDArray[Any], second: NDArray[Any]) -> float:
    """Correlation, which a change of light leaves near 1. Two blank pictures are alike."""
    a, b = (x.ravel() - np.float32(x.mean()) for x in (first, second))
    noise = 4.0 * a.size
    return float((a @ b + noise) / math.sqrt((a @ a + noise) * (b @ b + noise)))


def _alike(before: NDArray[Any], after: NDArray[Any], shift_xy: Floats) -> float:
    """The likeness of the parts that both show."""
    height, width = before.shape
    x, y = (
        round(min(max(d, -n / 2), n / 2)) for d, n in zip(shift_xy, (width, height), strict=True)
    )
    return correlation(
        before[max(-y, 0) : height - max(y, 0), max(-x, 0) : width - max(x, 0)],
        after[max(y, 0) : height + min(y, 0), max(x, 0) : width + min(x, 0)],
    )


def _flow(
    first: NDArray[Any], second: NDArray[Any], points: Floats, guess: Floats, side: int, levels: int
) -> tuple[Floats, NDArray[np.bool_]]:
    """Lucas-Kanade: each point's step, and whether it can be believed."""
    starts, ends = points.astype(np.float32), (points + guess).astype(np.float32)
    found, status, errors = cv2.calcOpticalFlowPyrLK(
        *(first, second, starts, ends),
        winSize=(side, side),
        maxLevel=levels,
        criteria=_STOP,
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    good = (status.ravel() == 1) & (errors.ravel() < _MOST_FLOW_ERROR)
    return np.asarray(found.reshape(-1, 2) - starts, float), good


def _median(values: Floats) -> Floats:
    """Of each column. NumPy's own takes ten times as long on so few."""
    ordered = np.sort(values, axis=0)
    return np.asarray((ordered[len(values) // 2] + ordered[(len(values) - 1) // 2]) / 2)
