"""Tracklets: runs of sightings that are beyond doubt one person.

A tracklet ends wherever there is a choice, and wherever a box beside it appears or vanishes: one
box that holds two people can slide from one to the other. `joining.py` decides the rest.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pixveil.detect.detections import Floats, centres, iou, moved, sizes, stacked
from pixveil.detect.people import looks
from pixveil.detect.people.sightings import Seen, Sighting

_MIN_IOU = 0.45  # Between a tracklet's predicted box and the sighting that continues it.
_RIVAL_IOU = 0.2  # Another box that overlaps either as much is a rival,
_MIN_LEAD = 0.3  # and if its IoU is within this of theirs, there is a choice.
_MAX_HEIGHT_RATIO = 1.25  # Between one sighting and the next.
_MAX_LOOK_DISTANCE = 0.55  # Likewise.
_EDGE = 0.2  # Box heights from the edge of the picture.
_LOOKS_SUMMED = 6  # Sightings that share one stored look, to save memory.
_STEPS_AVERAGED = 4  # Sightings over which the speed is measured.


@dataclass(eq=False)
class Tracklet:
    sightings: list[Sighting]
    looks: list[Floats]
    """In order of time. Each is the sum for a few sightings."""

    @property
    def first(self) -> Sighting:
        return self.sightings[0]

    @property
    def last(self) -> Sighting:
        return self.sightings[-1]

    @property
    def times(self) -> Floats:
        return np.array([sighting.seconds for sighting in self.sightings])

    @property
    def boxes_xyxy(self) -> Floats:
        return stacked([sighting.box_xyxy for sighting in self.sightings])

    def between(self, start: float, end: float) -> "Tracklet":
        """The sightings of that time and one more on each side, without their looks."""
        low, high = (bisect_left(self.sightings, t, key=lambda s: s.seconds) for t in (start, end))
        return Tracklet(self.sightings[max(low - 1, 0) : high + 1], [])

    def add(self, sighting: Sighting, look: Floats) -> None:
        if len(self.sightings) % _LOOKS_SUMMED:
            self.looks[-1] = self.looks[-1] + look
        else:
            self.looks.append(look)
        self.sightings.append(sighting)

    def predicted(self, now: Sighting) -> Floats:
        earlier, last = self.sightings[-_STEPS_AVERAGED:][0], self.last
        step = now.camera_xy - last.camera_xy
        if last.seconds > earlier.seconds:
            share = (now.seconds - last.seconds) / (last.seconds - earlier.seconds)
            step = step + share * (place(last) - place(earlier))
        return moved(last.box_xyxy, step)


class Follower:
    """Takes each scan's sightings in order."""

    def __init__(self) -> None:
        self.tracklets: list[Tracklet] = []
        self._open: list[Tracklet] = []

    def add(self, seen: Sequence[Seen]) -> None:
        before = [each for each in self._open if seen and each.last.shot == seen[0][0].shot]
        continued = _continued(before, seen) if before else {}
        self._open = []
        for column, (sighting, look) in enumerate(seen):
            if (tracklet := continued.get(column)) is None:
                self.tracklets.append(tracklet := Tracklet([], []))
            tracklet.add(sighting, look)
            self._open.append(tracklet)


def place(sighting: Sighting) -> Floats:
    """Its centre in the scene, which stays put when the camera turns."""
    return centres(sighting.box_xyxy) - sighting.camera_xy


def at_edge(sighting: Sighting, frame_wh: tuple[int, int]) -> bool:
    """Whether they may be entering or leaving the picture."""
    width, height = sizes(sighting.box_xyxy)
    left, top, right, bottom = np.array([0, 0, *frame_wh]) - sighting.box_xyxy
    # Near the camera, people have their heads or feet out of the picture for a long time.
    cut_short = min(-top, bottom) < _EDGE * height and height < 2 * width
    return bool(min(-left, right) < _EDGE * height or cut_short)


def interpolated(times: Floats, known_times: Floats, rows: Floats) -> Floats:
    return np.stack([np.interp(times, known_times, column) for column in rows.T], axis=1)


def _continued(tracklets: Sequence[Tracklet], seen: Sequence[Seen]) -> dict[int, Tracklet]:
    """The tracklet that each sighting continues, if any."""
    predicted = stacked([tracklet.predicted(seen[0][0]) for tracklet in tracklets])
    boxes = stacked([sighting.box_xyxy for sighting, _ in seen])
    overlaps = iou(predicted, boxes)
    rows = np.arange(len(tracklets))
    columns = overlaps.argmax(axis=1)
    paired = (overlaps.argmax(axis=0)[columns] == rows) & (overlaps[rows, columns] > _MIN_IOU)
    vanished, appeared = ~paired, ~np.isin(np.arange(len(seen)), columns[paired])
    continued = {}
    for row, column in zip(rows[paired].tolist(), columns[paired].tolist(), strict=True):
        rivals = np.concatenate(
            [np.delete(overlaps[row], column), np.delete(overlaps[:, column], row)]
        )
        unpaired = np.concatenate([np.delete(appeared, column), np.delete(vanished, row)])
        heights = sizes(predicted[row])[1], sizes(boxes[column])[1]
        unlike = looks.distance(looks.unit(tracklets[row].looks[-1]), looks.unit(seen[column][1]))
        if not (
            (rivals > overlaps[row, column] - _MIN_LEAD).any()
            or (rivals[unpaired] > _RIVAL_IOU).any()
            or max(heights) > _MAX_HEIGHT_RATIO * min(heights)
            or unlike > _MAX_LOOK_DISTANCE
        ):
            continued[column] = tracklets[row]
    return continued
