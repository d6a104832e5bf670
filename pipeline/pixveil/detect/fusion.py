"""Fuses the detections of several models, so that somebody whom two of them see is one person."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pixveil.detect.classes import ids_named
from pixveil.detect.detections import Floats, hull, intersection_area, iou, sizes, stacked
from pixveil.detect.scanner import Detection

_SAME_IOU = 0.45  # Above it, two models' boxes show the same object.
_NESTED_SHARE = 0.7  # Of the smaller box. With more inside the other, it is a part of it,
_MIN_PART_LENGTH = 0.4  # unless it is under this share of its length, and so further away.


def fused(scans: Iterable[list[Detection]]) -> list[Detection]:
    """`scans` holds each model's detections in one frame. What any of them boxes stays boxed."""
    found: list[Detection] = []
    for scan in scans:
        found = _fused_pair(found, scan) if found and scan else found + scan
    return found


def _fused_pair(first: list[Detection], second: list[Detection]) -> list[Detection]:
    """Boxes pair off one to one, so two people whom one model tells apart stay two."""
    boxes = [stacked([detection.box_xyxy for detection in scan]) for scan in (first, second)]
    alike = np.array([[bool(ids_named(a.label, [b.label])) for b in second] for a in first])
    overlaps = np.where(alike, iou(*boxes), 0)
    matches = (overlaps > _SAME_IOU) | (alike & _nested(*boxes))
    # Confident pairs go first, or a weak duplicate could take the partner of the box beside it.
    confident = [[each.evidence >= 1 for each in scan] for scan in (first, second)]
    priorities = overlaps + np.outer(confident[0], confident[1])
    result, unpaired, paired_rows = list(first), dict(enumerate(second)), set()
    for row, column in sorted(np.argwhere(matches).tolist(), key=lambda at: -priorities[*at]):
        if row not in paired_rows and column in unpaired:
            paired_rows.add(row)
            result[row] = _joined(first[row], unpaired.pop(column))
    return result + list(unpaired.values())


def _nested(first_xyxy: Floats, second_xyxy: Floats) -> NDArray[np.bool_]:
    areas = [sizes(boxes).prod(axis=1) for boxes in (first_xyxy, second_xyxy)]
    lengths = [sizes(boxes).max(axis=1) for boxes in (first_xyxy, second_xyxy)]
    inside = intersection_area(first_xyxy, second_xyxy) > _NESTED_SHARE * np.minimum.outer(*areas)
    related = np.minimum.outer(*lengths) > _MIN_PART_LENGTH * np.maximum.outer(*lengths)
    return np.asarray(inside & related)


def _joined(first: Detection, second: Detection) -> Detection:
    # Scores differ in meaning between models. Evidence does not.
    better = max(first, second, key=lambda detection: detection.evidence)
    return replace(better, box_xyxy=hull(first.box_xyxy, second.box_xyxy), label=first.label)
