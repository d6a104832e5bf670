"""Turns boxes into regions: margins, one region for each person, and the motion left over.

This runs on every frame with a handful of boxes, where tuples are quicker than arrays.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pixveil.detect.tracking.background import blobs, painted
from pixveil.detect.tracking.flow import Mask, Thumbnail
from pixveil.detect.tracking.state import Track, TrackBox
from pixveil.frame import MOTION, NO_TRACK, Frame, Region

Box = Sequence[float]
"""Left, top, right and bottom."""

# The model's margin applies to this share of a box's length plus this share of the frame's side.
_OF_LENGTH, _OF_SIDE, _MOST_OF_LENGTH = 0.55, 0.055, 1.5
# Of that margin. The head matters most, and a model's boxes are wider than people anyway.
_ACROSS, _ABOVE, _BELOW = 0.78, 1.3, 0.55
_DRIFT = 0.05  # Lengths of the box, sideways, for a second without a sighting.
_INSIDE_SHARE, _SAME_IOU = 0.55, 0.45
# Motion. A limb reaches this far out of an area, in heights of the person.
_LIMB, _LIMB_MARGIN = 0.4, 0.07
_LEAST_PIXELS, _LEAST_HEIGHT, _LEAST_AREA = 6, 8, 20  # In the glance.
_WIDEST, _MOTION_MARGIN = 1.5, 0.15  # Of its height.


@dataclass(slots=True)
class _Area:
    box: Box
    core: Box
    """The box without its margin."""
    number: int
    label: str
    score: float
    track: Track | None = None


def regions(
    marks: dict[Track, TrackBox],
    frame: Frame,
    numbers: Iterator[int],
    *,
    net: tuple[Thumbnail, Mask] | None = None,
    caution: float = 1,
) -> list[Region]:
    """`net` is the frame's motion. Sure tracks that have no number yet take one from `numbers`."""

    def rank(track: Track) -> tuple[bool, bool, bool, float]:
        seen = marks[track].last
        return not track.sure, marks[track].guessed, seen.label == "face", -seen.score

    areas: list[_Area] = []
    for track in sorted((track for track, mark in marks.items() if mark.shown), key=rank):
        mark = marks[track]
        core, seen = mark.box_xyxy.tolist(), mark.last
        if owner := _owner(core, track, mark, areas):
            owner.box = _hull(owner.box, _padded(core, mark, frame, caution / 2))
            continue
        area = _Area(
            _padded(core, mark, frame, caution), core, track.number, seen.label, seen.score, track
        )
        if _shared(area.box, (0, 0, frame.width, frame.height)):
            if track.sure and track.number == NO_TRACK:
                area.number = track.number = next(numbers)
            areas.append(area)
    if net:
        areas += _motion(areas, *net)
    return [_region(area).clipped(frame.width, frame.height) for area in areas]


def _region(area: _Area) -> Region:
    left, top = map(math.floor, area.box[:2])
    right, bottom = map(math.ceil, area.box[2:])
    return Region(left, top, right, bottom, area.number, area.label, area.score)


def _padded(box: Box, mark: TrackBox, frame: Frame, caution: float) -> Box:
    """Small boxes are placed least exactly, so they get the largest share as their margin."""
    aspect = frame.pixel_aspect.numerator / frame.pixel_aspect.denominator
    length = max((box[2] - box[0]) * aspect, box[3] - box[1])
    side = math.sqrt(frame.width * aspect * frame.height)
    basis = min(_OF_LENGTH * length + _OF_SIDE * side, _MOST_OF_LENGTH * length)
    reach = caution * mark.last.margin * basis
    across = (_ACROSS * reach + _DRIFT * min(mark.doubt, 1) * length) / aspect
    return box[0] - across, box[1] - _ABOVE * reach, box[2] + across, box[3] + _BELOW * reach


def _owner(box: Box, track: Track, mark: TrackBox, areas: Sequence[_Area]) -> _Area | None:
    """The area of whoever this box shows a second time, if it does.

    Left apart, the box would stay covered when that person is revealed. But joined to the
    area of somebody else, it would be revealed with them.
    """

    def claim(area: _Area) -> float:
        if area.track and (area.track in track.others or track in area.track.others):
            return 0
        if (area.label, mark.last.label) == ("person", "face"):
            left, top, right, bottom = area.core
            head = left, area.box[1], right, top + max((bottom - top) / 4, 1.5 * (box[3] - box[1]))
            return _shared(box, head) / _size(box) - _INSIDE_SHARE
        if area.label != mark.last.label or (track.sure and not mark.guessed):
            return 0
        if track.sure:
            shared = _shared(box, area.core)
            return shared / (_size(box) + _size(area.core) - shared) - _SAME_IOU
        return _shared(box, area.box) / _size(box) - _INSIDE_SHARE

    best = max(areas, key=claim, default=None)
    return best if best and claim(best) > 0 else None


def _motion(areas: Sequence[_Area], thumbnail: Thumbnail, moving: Mask) -> list[_Area]:
    """Widens areas to the limbs that stick out of them, and returns other person-like motion."""
    # Motion close to the edge of an area counts as outside, so that it gets a margin too.
    covered = [_grown(area.box, -_LIMB_MARGIN * (area.core[3] - area.core[1])) for area in areas]
    pixel = 1 / float(thumbnail.scale_xyxy[1])
    found = []
    for blob in blobs(
        thumbnail, moving & ~painted(thumbnail, np.array(covered)), _LEAST_PIXELS
    ).tolist():
        near = _grown(blob, 2 * pixel)
        touched = max(range(len(areas)), key=lambda at: _shared(near, covered[at]), default=None)
        if touched is not None and _shared(near, before := covered[touched]):
            area = areas[touched]
            length = area.core[3] - area.core[1]
            wider = _hull(area.box, _grown(blob, _LIMB_MARGIN * length))
            if max(abs(a - b) for a, b in zip(wider, before, strict=True)) < _LIMB * length:
                area.box = wider
                continue
        width, height = blob[2] - blob[0], blob[3] - blob[1]
        large = height >= _LEAST_HEIGHT * pixel and _size(blob) > _LEAST_AREA * pixel**2
        if large and width < _WIDEST * height:
            found.append(_Area(_grown(blob, _MOTION_MARGIN * height), blob, NO_TRACK, MOTION, 0))
    return found


def _size(box: Box) -> float:
    return max((box[2] - box[0]) * (box[3] - box[1]), 1e-9)


def _shared(a: Box, b: Box) -> float:
    if a[0] >= b[2] or b[0] >= a[2] or a[1] >= b[3] or b[1] >= a[3]:
        return 0
    return (min(a[2], b[2]) - max(a[0], b[0])) * (min(a[3], b[3]) - max(a[1], b[1]))


def _hull(a: Box, b: Box) -> Box:
    return min(a[0], b[0]), min(a[1], b[1]), max(a[2], b[2]), max(a[3], b[3])


def _grown(box: Box, reach: float) -> Box:
    return box[0] - reach, box[1] - reach, box[2] + reach, box[3] + reach
