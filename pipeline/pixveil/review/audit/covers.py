"""Finds the covers in a public picture by their look, so it needs no key and trusts no record."""

import cv2
import numpy as np
from numpy.typing import NDArray

from pixveil.detect.detections import Floats
from pixveil.detect.detector import Image

Mask = NDArray[np.uint8]
"""1 where a picture is covered, and 0 elsewhere."""

GREY = 127  # The level of a fill.
# Levels by which a lossy codec shifts a fill. The colours around it bleed into blue and red.
_GREY_TOLERANCE_BGR = np.array([12, 4, 12])
_MAX_RIPPLE = 1  # The mean step between neighbouring pixels of a fill. Asphalt has more.
_RINGING_PIXELS = 3  # The rim of a fill, which a lossy codec leaves neither flat nor grey.
_NOISE_STEP = 28  # Half the mean step between pixels of ciphertext, so the edge falls in place.
_MIN_SIDE = 9  # Pixels. A smaller patch of noise or grey is part of the scene.
_MAX_HEAD_COVERED = 0.6  # Of the head zone, which a model places only roughly.
_CUT_SHARE = 0.6  # Of a box's width. A cover that ends across this much of it has cut it off.
_SLIVER_ASPECT = 0.17  # Width over height. Less, beside a cover or the edge, holds no head.
_EDGE_PIXELS = 5  # How sharply a cover ends.
_MIN_CHANGED_SHARE = 0.7  # Of a cover. With less of it gone, it has only moved.


def find_covers(image_bgr: Image) -> Mask:
    """Where the picture is ciphertext or grey fill."""
    green = cv2.copyMakeBorder(cv2.extractChannel(image_bgr, 1), 0, 1, 0, 1, cv2.BORDER_REFLECT_101)
    # An edge in the scene is a step in one direction. Noise is a step in both.
    across = cv2.absdiff(green[:-1, :-1], green[:-1, 1:])
    down = cv2.absdiff(green[:-1, :-1], green[1:, :-1])
    noise = (cv2.blur(cv2.min(across, down), (7, 7)) > _NOISE_STEP).view(np.uint8)
    low, high = GREY - _GREY_TOLERANCE_BGR, GREY + _GREY_TOLERANCE_BGR
    flat = (cv2.blur(cv2.max(across, down), (3, 3)) <= _MAX_RIPPLE).view(np.uint8)
    grey = cv2.bitwise_and(cv2.inRange(image_bgr, low, high), flat)
    closed = cv2.morphologyEx(noise, cv2.MORPH_CLOSE, _square(5))
    return _patches(closed, rim=1) | _patches(grey, rim=_RINGING_PIXELS)


def head_shows(box_xyxy: Floats, covers: Mask) -> bool:
    """False for a box around a cover, and for the legs, arm or shadow that stick out of one."""
    left, top, right, bottom = box_xyxy
    width, height = right - left, bottom - top
    head = _crop(covers, left + width / 4, top, right - width / 4, top + height / 6)
    if head.size and head.mean() > _MAX_HEAD_COVERED:
        return False
    if width < _SLIVER_ASPECT * height:
        # What lies outside the frame is as hidden as what lies under a cover.
        at_edge = left < _EDGE_PIXELS or right > covers.shape[1] - _EDGE_PIXELS
        beside = _crop(covers, left - _EDGE_PIXELS, top, right + _EDGE_PIXELS, top + height / 6)
        if at_edge or (beside.size and beside.all(axis=0).any()):
            return False
    # Before a grey wall, the covered share falls gradually from the crown. A cover ends at once.
    upper = _crop(
        covers, left, top - _EDGE_PIXELS - height / 12, right, top + height / 8 + _RINGING_PIXELS
    )
    if not upper.size:
        return True
    shares = upper.mean(axis=1)
    return not (shares[:-_EDGE_PIXELS] - shares[_EDGE_PIXELS:] > _CUT_SHARE).any()


def lifted(covers: Mask, other: Mask) -> list[Floats]:
    """The boxes of the covers that a neighbouring frame, with `other`, lacks."""
    step = _MIN_SIDE // 2
    cells, other_cells = covers[::step, ::step].copy(), other[::step, ::step]
    count, labels, stats, _ = cv2.connectedComponentsWithStats(cells)
    bare = np.bincount(labels[other_cells == 0], minlength=count)
    return [
        step * np.array([left, top, left + width, top + height], float)
        for (left, top, width, height, area), gone in zip(stats[1:], bare[1:], strict=True)
        if gone > _MIN_CHANGED_SHARE * area
    ]


def _patches(pixels: cv2.typing.MatLike, rim: int) -> Mask:
    """The areas that are large enough to be covers, each widened by `rim` pixels."""
    cores = cv2.erode(pixels, _square(_MIN_SIDE))
    return np.asarray(cv2.dilate(cores, _square(_MIN_SIDE + 2 * rim)), np.uint8)


def _square(side: int) -> Mask:
    return np.ones((side, side), np.uint8)


def _crop(covers: Mask, *edges: float) -> Mask:
    left, top, right, bottom = (max(0, round(edge)) for edge in edges)
    return covers[top:bottom, left:right]
