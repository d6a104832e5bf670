"""Views of a ceiling fisheye, in which heads point away from the middle of the lens's disc.

A panorama stands the outer people up. It would smear those near the middle, so that part is
searched undistorted, at several angles.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from pixveil.detect.detections import Floats
from pixveil.detect.detector import resized
from pixveil.detect.views.view import View, moved
from pixveil.frame import Frame, Region

_THUMBNAIL_SIDE = 256  # Pixels: the longer side of the picture in which the disc is sought.
_DARK_LEVEL = 24  # What lies outside the disc is darker. Video's black is 16 if misread.
_RIM_TOLERANCE = 1.5  # Thumbnail pixels by which a point of the rim may miss the circle.
_MIN_RIM_SHARE = 0.2  # Of the circle, that must be seen. A cropped disc shows only its corners.
_MIN_RADIUS = 0.3  # Of the frame's shorter side.
_MIN_DARK_OUTSIDE = 0.9  # Share of what is outside the disc. The rest may be a time stamp.
_MIN_LIT_INSIDE = 0.6  # Share of what is inside it.
_CIRCLE_TRIALS = 100  # Of RANSAC. Dark things at the rim bite pieces out of the outline.

# Lengths in radii of the disc.
_PANORAMA_INNER = 0.2  # Where the panorama's bottom row lies.
_PANORAMA_TRUE = 0.6  # Where it keeps people's proportions.
_MIDDLE_WIDTH = 1.0
_MIDDLE_ABOVE = 0.7  # How far a view of the middle reaches on the side where heads point up,
_MIDDLE_BELOW = 0.35  # and on the other, to take in whoever is under the camera.

_PANORAMA_ANGLE = math.radians(400)  # Over a full turn, so that its ends cut nobody in two.
_STILL_ANGLES = 8
_VIDEO_ANGLES = 4  # Tracking and motion make up for the angles between.
_MAX_RADIUS = 2000  # Pixels. A larger disc is scaled down, to bound the size of the maps.
_EDGE_POINTS = 65  # Along each side of a region, which is an arc in the frame.

_Mapping = Callable[[Floats, Floats], tuple[Floats, Floats]]
"""From x and y in a view to x and y from the disc's centre, all in radii."""


class WarpedFrame(Frame):
    """One of a fisheye's views. Each of them adds false boxes, so the weakest do not count."""

    MIN_SCORE = 0.02


class Disc(NamedTuple):
    """In square pixels of the height of the frame's."""

    x: float
    y: float
    radius: float

    @classmethod
    def around(cls, frame: Frame) -> "Disc":
        """For a picture that is cropped so far that no rim shows."""
        x, y = frame.width * float(frame.pixel_aspect) / 2, frame.height / 2
        return cls(x, y, math.hypot(x, y))


def find_disc(frame: Frame) -> Disc | None:
    """The lit circle on black that a fisheye lens draws, if the frame has one."""
    width = frame.width * float(frame.pixel_aspect)
    scale = _THUMBNAIL_SIDE / max(width, frame.height)
    columns, rows = max(1, round(width * scale)), max(1, round(frame.height * scale))
    lit = resized(frame.bgr(), columns, rows).max(axis=2) > _DARK_LEVEL
    rim = _outline(lit.astype(np.uint8))
    min_radius = _MIN_RADIUS * min(columns, rows)
    if len(rim) < max(3, _MIN_RIM_SHARE * math.tau * min_radius):
        return None
    trials = np.random.default_rng(0).integers(len(rim), size=(_CIRCLE_TRIALS, 3))
    on_rim = max((_near(rim, _fitted(rim[trial])) for trial in trials), key=len)
    disc = _fitted(on_rim)
    y, x = np.mgrid[:rows, :columns] + 0.5
    outside = np.hypot(x - disc.x, y - disc.y) > disc.radius + _RIM_TOLERANCE
    if (
        disc.radius < min_radius
        or not (0 < disc.x < columns and 0 < disc.y < rows)
        or len(on_rim) < _MIN_RIM_SHARE * math.tau * disc.radius
        or not outside.any()
        or 1 - lit[outside].mean() < _MIN_DARK_OUTSIDE
        or lit[~outside].mean() < _MIN_LIT_INSIDE
    ):
        return None
    return Disc(*(value / scale for value in disc))


def _outline(lit: cv2.typing.MatLike) -> Floats:
    """The points around the largest lit area, except those on the picture's edge."""
    opened = cv2.morphologyEx(lit, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))  # Removes text.
    contours, _ = cv2.findContours(opened, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    if not contours:
        return np.empty((0, 2))
    points = np.asarray(max(contours, key=cv2.contourArea)).reshape(-1, 2)
    inside = ((points > 0) & (points < np.array(lit.shape[::-1]) - 1)).all(axis=1)
    return np.asarray(points[inside] + 0.5)


def _fitted(points_xy: Floats) -> Disc:
    """The least-squares solution of x² + y² = 2ax + 2by + c."""
    terms = np.column_stack([2 * points_xy, np.ones(len(points_xy))])
    x, y, c = np.linalg.lstsq(terms, (points_xy**2).sum(axis=1))[0].tolist()
    return Disc(x, y, math.sqrt(max(c + x * x + y * y, 0)))


def _near(points_xy: Floats, disc: Disc) -> Floats:
    distances = np.hypot(points_xy[:, 0] - disc.x, points_xy[:, 1] - disc.y)
    return np.asarray(points_xy[abs(distances - disc.radius) < _RIM_TOLERANCE])


def fisheye_views(disc: Disc, frame: Frame, *, video: bool) -> list[View]:
    """They fit frames of this one's size."""
    aspect = float(frame.pixel_aspect)
    count = _VIDEO_ANGLES if video else _STILL_ANGLES
    panorama_size = _PANORAMA_ANGLE * _PANORAMA_TRUE, 1 - _PANORAMA_INNER
    middle_size = _MIDDLE_WIDTH, _MIDDLE_ABOVE + _MIDDLE_BELOW
    return [
        _Warp(disc, aspect, panorama_size, _panorama),
        *(
            _Warp(disc, aspect, middle_size, partial(_middle, math.tau * step / count))
            for step in range(count)
        ),
    ]


def _panorama(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    angle, distance = x / _PANORAMA_TRUE, 1 - y
    return distance * np.sin(angle), -distance * np.cos(angle)


def _middle(angle: float, x: Floats, y: Floats) -> tuple[Floats, Floats]:
    x, y = x - _MIDDLE_WIDTH / 2, y - _MIDDLE_ABOVE
    return x * math.cos(angle) - y * math.sin(angle), x * math.sin(angle) + y * math.cos(angle)


class _Warp:
    def __init__(
        self, disc: Disc, aspect: float, size_wh: tuple[float, float], mapping: _Mapping
    ) -> None:
        self._disc, self._aspect, self._mapping = disc, aspect, mapping
        self._scale = min(disc.radius, _MAX_RADIUS)
        columns, rows = (
            np.arange(math.ceil(side * self._scale), dtype=np.float32) + 0.5 for side in size_wh
        )
        x, y = self._in_frame(columns[None, :], rows[:, None])
        # OpenCV puts a pixel's centre at whole numbers.
        self._map_x, self._map_y = (np.asarray(each - 0.5, np.float32) for each in (x, y))

    def of(self, frame: Frame) -> Frame:
        image = cv2.remap(frame.bgr(), self._map_x, self._map_y, cv2.INTER_LINEAR)
        pixels = np.asarray(image, np.uint8)
        return WarpedFrame(pixels, frame.index, frame.pts, frame.duration, frame.time_base)

    def back(self, region: Region, width: int, height: int) -> Region:
        # Both mappings are straight along a column, so the top and bottom hold the extremes.
        columns = np.linspace(region.left, region.right, _EDGE_POINTS)
        x, y = self._in_frame(columns[None, :], np.array([[region.top], [region.bottom]], float))
        left, top = math.floor(x.min()), math.floor(y.min())
        return moved(region, left, top, math.ceil(x.max()), math.ceil(y.max()))

    def _in_frame(self, columns: Floats, rows: Floats) -> tuple[Floats, Floats]:
        disc = self._disc
        x, y = self._mapping(columns / self._scale, rows / self._scale)
        return (disc.x + x * disc.radius) / self._aspect, disc.y + y * disc.radius
