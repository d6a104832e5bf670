"""Sparse optical flow on thumbnails: camera motion, cuts, and the steps of tracked boxes."""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from pixveil.detect.detections import Floats, sizes
from pixveil.detect.detector import brightened, exposure_gain
from pixveil.frame import Frame

Mask = NDArray[np.uint8]

_THUMBNAIL_PIXELS = 384 * 288  # The area aimed for. Flow and background subtraction cost by it.
_MIN_SCALE = 0.2  # Of the frame's side. Leaves 12 pixels of somebody who is 60 tall.
_MIN_SIDE = 32  # Pixels. A smaller frame is enlarged, to leave room for the pyramid.
_MIN_GAIN_RATIO = 0.7  # New exposure gain over old. Only a lower ratio lowers the gain.
_MAX_GAIN_RATIO = 1.4  # Only a higher ratio raises it.
_CUT_CORRELATION = 0.7  # Two frames that correlate less have a cut between them.
_CUT_CORRELATION_WITH_FLOW = 0.4  # Takes its place if flow followed the scene.
_MIN_FOLLOWED_SHARE = 0.6  # Of the scene's points. With more, flow followed the scene.
_MAX_PEOPLE_SHARE = 0.8  # Of the scene's points. With more on people, those are used too.
_PATCH_WH = (8, 16)  # Pixels of a track's template.
_FLOW_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.03)  # Iterations, pixels.
_BORDER = 4  # Thumbnail pixels left out, as flow that reads past the edge is wrong.
_MIN_POINTS = 3  # With fewer good points in a box, its predicted step is used.
_MAX_FLOW_ERROR = 22  # Mean grey levels between a point's two windows. More rejects the point.
_MIN_LIGHT_CHANGE = 0.04  # Share of the brightness. A moving camera alone makes smaller changes.
_NOISE_VARIANCE = 4.0  # Squared levels. Flatter pictures correlate whatever their noise.


def _grid(xs: Floats, ys: Floats) -> Floats:
    return np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)


# As shares of the frame, and of a box. The middle of a box is the part that is the person.
_SCENE_POINTS = _grid(np.linspace(0.07, 0.93, 8), np.linspace(0.08, 0.92, 6))
_BODY_POINTS = _grid(np.linspace(0.35, 0.65, 3), np.linspace(0.15, 0.6, 5))


@dataclass(frozen=True, slots=True)
class CameraMotion:
    shift_xy: Floats
    """In the frame's pixels."""
    median_flow: float
    """How far a typical point of the scene moved, in thumbnail pixels. A zoom has no shift."""
    cut: bool


class Thumbnail:
    """A small copy of a frame. It outlives the frame's own pixels, which become ciphertext."""

    def __init__(self, frame: Frame, before: "Thumbnail | None") -> None:
        width, height = frame.width, frame.height
        scale = min(max(math.sqrt(_THUMBNAIL_PIXELS / (width * height)), _MIN_SCALE), 1)
        size_wh = [max(round(side * scale), _MIN_SIDE) for side in (width, height)]
        self.frame_wh = width, height
        self._scale_xy = size_wh[0] / width, size_wh[1] / height
        self.scale_xyxy = np.array(self._scale_xy * 2)
        small = frame.small_bgr((size_wh[0], size_wh[1]))
        # The gain is sticky, because a change of it looks like a change of light.
        self.gain: float = exposure_gain(small)
        if before and _MIN_GAIN_RATIO < self.gain / before.gain < _MAX_GAIN_RATIO:
            self.gain = before.gain
        self.bgr = brightened(small, self.gain)
        self.grey = cv2.cvtColor(self.bgr, cv2.COLOR_BGR2GRAY)
        self._half = cv2.pyrDown(self.grey)
        self._quarter = cv2.pyrDown(self._half)

    def keep_grey_only(self) -> None:
        """Frees what only the newest frame needs. `window`, `patch` and `follow` still work."""
        del self.bgr, self._half, self._quarter

    def window(self, box_xyxy: Floats) -> tuple[slice, slice]:
        """Indexes a box of the frame in this thumbnail's arrays."""
        return self._window(*box_xyxy.tolist())

    def _window(self, left: float, top: float, right: float, bottom: float) -> tuple[slice, slice]:
        # Plain floats: this runs for every track at every scan, where NumPy's overhead tells.
        across, down = self._scale_xy
        rows = slice(max(round(top * down), 0), max(round(bottom * down), 0))
        return rows, slice(max(round(left * across), 0), max(round(right * across), 0))

    def patch(self, box_xyxy: Floats) -> Floats | None:
        """What the middle of a box looks like; None outside the frame."""
        left, top, right, bottom = box_xyxy.tolist()
        inset, height = 0.2 * (right - left), bottom - top
        middle = left + inset, top + 0.05 * height, right - inset, bottom - 0.15 * height
        pixels = self.grey[self._window(*middle)]
        if not pixels.size:
            return None
        return cv2.resize(pixels, _PATCH_WH, interpolation=cv2.INTER_AREA).astype(np.float32)

    def camera_motion_from(self, before: "Thumbnail", people_xyxy: Floats) -> CameraMotion:
        """The median flow of a grid of points, less those on people."""
        if before.frame_wh != self.frame_wh:
            return CameraMotion(np.zeros(2), 0, cut=True)
        spots = _SCENE_POINTS[:, None] * self.frame_wh
        within = (spots > people_xyxy[:, :2]) & (spots < people_xyxy[:, 2:])
        on_people = np.any(np.all(within, axis=2), axis=1)
        points = (
            _SCENE_POINTS if on_people.mean() > _MAX_PEOPLE_SHARE else _SCENE_POINTS[~on_people]
        )
        points = points * self._half.shape[::-1]
        relit = self._relit(self._half, like=before)
        steps, good = _flow(before._half, relit, points, np.zeros(2), side=11, levels=3)
        steps = 2 * steps[good] if good.any() else np.zeros((1, 2))
        shift = _median(steps)
        # A large moving object can pass for camera motion, so try with and without the shift.
        similarity = max(
            _aligned_correlation(before._quarter, self._quarter, by)
            for by in (shift / 4, shift * 0)
        )
        followed = good.mean() > _MIN_FOLLOWED_SHARE
        cut = similarity < (_CUT_CORRELATION_WITH_FLOW if followed else _CUT_CORRELATION)
        return CameraMotion(shift / self.scale_xyxy[:2], float(_median(np.hypot(*steps.T))), cut)

    def follow(
        self, other: "Thumbnail", boxes_xyxy: Floats, predicted_xy: Floats, moving: Mask | None
    ) -> Floats:
        """Each box's median flow to the other thumbnail, or its predicted step if flow fails.

        Points outside `moving` are background, such as a post that somebody is behind.
        """
        if not len(boxes_xyxy):
            return predicted_xy
        scale = self.scale_xyxy[:2]
        points = (boxes_xyxy[:, None, :2] + _BODY_POINTS * sizes(boxes_xyxy)[:, None]) * scale
        inner = np.subtract(self.grey.shape[::-1], _BORDER)
        tried = ((points >= _BORDER) & (points < inner)).all(axis=2)
        if moving is not None:
            columns, rows = points[tried].astype(int).T
            tried[tried.copy()] = moving[rows, columns] > 0
        if not tried.any():
            return predicted_xy
        predicted = (predicted_xy * scale)[np.nonzero(tried)[0]]
        relit = other._relit(other.grey, like=self)
        flowed, good = _flow(self.grey, relit, points[tried], predicted, side=7, levels=2)
        # Points that failed sort last, so each box's median is in the middle of the rest.
        steps = np.full(points.shape, np.inf)
        steps[tried] = np.where(good[:, None], flowed / scale, np.inf)
        steps.sort(axis=1)
        counts, boxes = np.isfinite(steps[..., 0]).sum(axis=1), np.arange(len(steps))
        medians = (steps[boxes, counts // 2] + steps[boxes, (counts - 1) // 2]) / 2
        return np.where(counts[:, None] >= _MIN_POINTS, medians, predicted_xy)

    def _relit(self, levels: NDArray[Any], like: "Thumbnail") -> NDArray[Any]:
        """Flow takes a change of light for motion, so flicker would throw boxes off people."""
        gain = matching_gain(self.grey, like.grey)
        return brightened(levels, gain) if abs(gain - 1) > _MIN_LIGHT_CHANGE else levels


def matching_gain(levels: NDArray[Any], wanted: NDArray[Any]) -> float:
    """The median ratio on a sparse grid. The offset keeps black from dividing by 0."""
    ours, theirs = (image[4::12, 4::12].ravel() + 4.0 for image in (levels, wanted))
    return float(np.partition(theirs / ours, len(ours) // 2)[len(ours) // 2])


def correlation(first: NDArray[Any], second: NDArray[Any]) -> float:
    """Correlation, which a change of light leaves near 1. Two blank pictures are alike."""
    a, b = (x.ravel() - np.float32(cv2.mean(x)[0]) for x in (first, second))
    noise = _NOISE_VARIANCE * a.size
    return float((a @ b + noise) / math.sqrt((a @ a + noise) * (b @ b + noise)))


def _aligned_correlation(before: NDArray[Any], after: NDArray[Any], shift_xy: Floats) -> float:
    """The correlation of the parts that both show."""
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
    """Lucas-Kanade: each point's step, and whether it is reliable."""
    starts, ends = points.astype(np.float32), (points + guess).astype(np.float32)
    found, status, errors = cv2.calcOpticalFlowPyrLK(
        *(first, second, starts, ends),
        winSize=(side, side),
        maxLevel=levels,
        criteria=_FLOW_CRITERIA,
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    good = (status.ravel() == 1) & (errors.ravel() < _MAX_FLOW_ERROR)
    return np.asarray(found.reshape(-1, 2) - starts, float), good


def _median(values: Floats) -> Floats:
    """Of each column. NumPy's own takes ten times as long on so few."""
    ordered = np.sort(values, axis=0)
    return np.asarray((ordered[len(values) // 2] + ordered[(len(values) - 1) // 2]) / 2)
