"""Tells when a model's output is being misread, with no need to know what it looks for."""

import numpy as np

from pixveil.detect.detections import Floats, centres, sizes

_MIN_LENGTH = 2  # Pixels. Boxes from 0 to 1 stay under it.
_CORNER = 16  # Pixels. Offsets within a grid cell stay under it.
_MANY = 32  # Boxes. So many candidates are spread over the picture, whatever it shows.
_CONFIDENT = 0.25  # The score from which a box counts as confident.
_MAX_BAD_SHARE = 0.75  # Candidates that a sound model scores near 0 can be odd.


def box_fault(boxes_xyxy: Floats, scores: Floats, size_wh: tuple[int, int]) -> str | None:
    """Why these cannot be boxes in a picture of that size. Rows of zeros are padding."""
    used = boxes_xyxy.any(axis=1)
    boxes, confident = boxes_xyxy[used], scores[used] >= _CONFIDENT
    if not len(boxes):
        return None
    near, far, extents = boxes[:, :2], boxes[:, 2:], sizes(boxes)
    faults = {
        "are specks, as if measured from 0 to 1": np.abs(extents).max(axis=1) < _MIN_LENGTH,
        "have a negative width or height": (extents < 0).any(axis=1),
        "lie outside the picture": ((far < 0) | (near > size_wh)).any(axis=1),
    }
    for fault, bad in faults.items():
        if bad.mean() > _MAX_BAD_SHARE or bad[confident].sum() > _MAX_BAD_SHARE * confident.sum():
            return f"its boxes {fault}"
    if len(boxes) < _MANY:
        return None
    if (centres(boxes) < _CORNER).all():
        return "its boxes all lie in one corner, as if measured from their grid cells"
    if (extents >= centres(boxes)).all():
        return "its boxes are all huge, as if their corners were read as centre and size"
    return None
