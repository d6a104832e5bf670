"""Weighs missing somebody against encrypting too much: which boxes count, and their margins."""

import math
from collections.abc import Sequence

import numpy as np

from pixveil.detect.detections import Detections, sizes
from pixveil.frame import Frame, Region

_SMALL_SHARE = 0.01  # Of the frame's area.
_ALWAYS_CREDIBLE = 0.1
_LARGE_MARGIN = 0.1  # Of the box's length.
_MOST_EXTRA_MARGIN = 0.02  # Of the frame's side.
_STANDING_SHAPE = 2.75  # Height over width.
_MOST_UNSEEN = 0.05  # Of the frame's side.


def credible(found: Detections, frame_area: int, threshold: float) -> Detections:
    """A false alarm costs its area, so a larger box needs a higher score, up to a limit."""
    share = sizes(found.boxes_xyxy).prod(axis=1) / frame_area
    needed = np.minimum(threshold * share / _SMALL_SHARE, _ALWAYS_CREDIBLE)
    return found[found.scores >= np.maximum(needed, threshold)]


def completed(found: Detections, frame_area: int, person_ids: Sequence[int]) -> Detections:
    """A small, squat person is often one end of somebody who stands behind a sign or a car."""
    width, height = sizes(found.boxes_xyxy).T
    chosen = np.isin(found.class_ids, person_ids) & (width * height < _SMALL_SHARE * frame_area)
    unseen = (_STANDING_SHAPE * width - height).clip(0, _MOST_UNSEEN * math.sqrt(frame_area))
    return found.with_boxes(found.boxes_xyxy + np.outer(unseen * chosen, (0, -1, 0, 1)))


def regions(found: Detections, frame: Frame, margin: float, labels: Sequence[str]) -> list[Region]:
    """Small boxes are placed least exactly, so they get the largest share as their margin."""
    aspect = float(frame.pixel_aspect)
    length = (sizes(found.boxes_xyxy) * (aspect, 1)).max(axis=1, keepdims=True)
    side = math.sqrt(frame.width * aspect * frame.height)
    reach = np.minimum(margin * length, _LARGE_MARGIN * length + _MOST_EXTRA_MARGIN * side)
    # Pad before clipping, or people at the edge lose their margin.
    near = np.floor(found.boxes_xyxy[:, :2] - reach / (aspect, 1))
    far = np.ceil(found.boxes_xyxy[:, 2:] + reach / (aspect, 1))
    boxes = np.hstack([near, far]).clip(0, (frame.width, frame.height) * 2).astype(int)
    rows = zip(boxes.tolist(), found.class_ids, found.scores.tolist(), strict=True)
    padded = (
        Region(left, top, right, bottom, label=labels[class_id], score=score)
        for (left, top, right, bottom), class_id, score in rows
    )
    return [region for region in padded if region.area]
