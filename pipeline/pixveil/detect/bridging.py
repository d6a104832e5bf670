"""Covers the frames between two scans, and people whom one scan missed."""

import numpy as np
from numpy.typing import NDArray

from pixveil.detect.detections import Detections, Floats, sizes

# In heights of the box: how far a person can move between two scans, and how far one who was
# seen in only one of them is assumed to, beyond the margin that every box gets.
_REACH = 0.8
_DRIFT_A_SECOND = 0.25
_MOST_DRIFT = 0.1


class Bridge:
    """What is known about the time from one scan to the next."""

    def __init__(self, before: Detections, after: Detections, seconds: float) -> None:
        self._drift = min(_DRIFT_A_SECOND * abs(seconds), _MOST_DRIFT)
        starts, ends = _pairs(before, after)
        self._starts, self._ends = before[starts], after[ends]
        self._vanished = before[np.setdiff1d(np.arange(len(before)), starts)]
        self._appeared = after[np.setdiff1d(np.arange(len(after)), ends)]

    def at(self, share: float) -> Detections:
        """Everyone who may be in view, from the first scan (0) to the second (1)."""
        moved = self._starts.boxes_xyxy * (1 - share) + self._ends.boxes_xyxy * share
        return Detections.joined(
            [
                self._starts.with_boxes(moved),
                _widened(self._vanished, self._drift * share),
                _widened(self._appeared, self._drift * (1 - share)),
            ]
        )

    def missed_by_first(self) -> Detections:
        return _widened(self._appeared, self._drift)

    def missed_by_second(self) -> Detections:
        return _widened(self._vanished, self._drift)


def _widened(found: Detections, heights: float) -> Detections:
    reach = sizes(found.boxes_xyxy)[:, 1:] * heights
    return found.with_boxes(found.boxes_xyxy + reach * (-1, 0, 1, 0))


def _pairs(before: Detections, after: Detections) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Indices of the boxes that show the same object, nearest pairs first."""
    distances = _distances(before.boxes_xyxy, after.boxes_xyxy)
    alike = before.class_ids[:, None] == after.class_ids
    rows, columns = np.nonzero(alike & (distances < _REACH))
    paired: dict[int, int] = {}
    taken: set[int] = set()
    for at in np.argsort(distances[rows, columns], kind="stable"):
        if rows[at] not in paired and columns[at] not in taken:
            paired[rows[at]] = columns[at]
            taken.add(columns[at])
    return np.fromiter(paired, np.intp), np.fromiter(paired.values(), np.intp)


def _distances(first_xyxy: Floats, second_xyxy: Floats) -> Floats:
    """The furthest that any edge moves, in heights of the smaller box."""
    shift = np.abs(first_xyxy[:, None] - second_xyxy).max(axis=-1)
    height = np.minimum(sizes(first_xyxy)[:, 1:], sizes(second_xyxy)[:, 1])
    return np.asarray(shift / np.maximum(height, 1))
