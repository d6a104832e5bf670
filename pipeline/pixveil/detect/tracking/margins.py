"""Turns boxes into regions: margins, one region for each person, and the motion left over.

This runs on every frame with a handful of boxes, where tuples are quicker than arrays.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pixveil.detect.tracking.background import blobs, box_mask
from pixveil.detect.tracking.flow import Mask, Thumbnail
from pixveil.detect.tracking.persistence import relative_size
from pixveil.detect.tracking.state import Track, TrackBox
from pixveil.frame import MOTION, NO_TRACK, PERSON, Frame, Region

Box = Sequence[float]
"""Left, top, right and bottom."""


class _Padding(NamedTuple):
    """How a model's margin is spread. It is a share of a basis, which grows with the box."""

    length_share: float  # Of the box's length, in the basis.
    side: float  # Times the margin, left and right. A model's boxes are already wide.
    top: float  # Times the margin, above. The head matters most.
    bottom: float  # Times the margin, below.


_WIDE = _Padding(length_share=0.55, side=0.78, top=1.3, bottom=0.55)
_NARROW = _Padding(length_share=0.33, side=0.68, top=1.8, bottom=0.4)  # For a tracked person.
_FRAME_SHARE = 0.055  # Of the frame's mean side, added so that small boxes get relatively more.
_MAX_LENGTHS = 1.5  # Box lengths that the basis never exceeds.
_DRIFT = 0.04  # Box lengths added sideways over the first second without a detection.
_TENTATIVE_MARGIN = 1.25  # Times the margin, for a tracked person who is never confirmed.
_STANDING_ASPECT = 2.5  # Height over width. A squatter box may lack its person's head,
_MISSING_HEAD_SHARE = 0.25  # so it grows upwards by this share of the difference,
_MAX_HEAD_SHARE = 0.03  # by at most this share of the frame's mean side,
_SURE_SCORE = 0.6  # and by less the nearer that its score is to this.
_LYING_ASPECT = 2.0  # Width over height. A wider box is somebody lying down, and does not grow.
_MIN_MOVING_SHARE = 0.05  # Of a tentative box. With less foreground, it is probably scenery:
_MIN_SCENERY_EVIDENCE = 0.3  # at the usual size it is then covered from this evidence on,
_SCENERY_HOLD = 0.4  # and for this share of its hold.
_DUPLICATE_SHARE = 0.55  # Of a tentative box or a face. With more inside a region, it joins it.
_DUPLICATE_IOU = 0.45  # Above it, an extrapolated confirmed box joins another's region.
_DUPLICATE_MARGIN = 0.5  # Times the margin, for a box that joins a region.
_HEAD_SHARE = 0.25  # Of a person's height, from the top, in which their face is sought.
_HEAD_FACES = 1.5  # Face heights that are searched at least, for somebody seen from close up.
_MAX_LIMB_REACH = 0.4  # Person heights. Motion that reaches further out does not widen a region.
_LIMB_MARGIN = 0.055  # Person heights added around such motion.
_SHADOW_HEIGHT = 0.2  # Person heights above the feet. Flat motion below that is their shadow.
_TOUCH_PIXELS = 2  # Thumbnail pixels. A blob this near a region touches it.
_MIN_BLOB_PIXELS = 6  # Thumbnail pixels. A smaller blob is noise.
_MIN_MOTION_HEIGHT = 8  # Thumbnail pixels. A shorter blob gets no region of its own.
_MIN_MOTION_AREA = 20  # Square thumbnail pixels. Nor does a smaller one.
_MAX_MOTION_ASPECT = 1.5  # Width over height. Nor does a wider one, such as a car.
_MOTION_MARGIN = 0.15  # Blob heights added around a region of motion.


@dataclass(slots=True)
class Draft:
    """A region that is not yet rounded or clipped. It may lie outside the frame."""

    box: Box
    core: Box
    """The box without its margin."""
    number: int
    label: str
    score: float
    track: Track | None = None


def drafted(
    track_boxes: dict[Track, TrackBox],
    frame: Frame,
    numbers: Iterator[int],
    *,
    motion: tuple[Thumbnail, Mask] | None = None,
    margin_scale: float = 1,
    tracked: bool = False,
) -> list[Draft]:
    """`motion` is the frame's foreground. A confirmed track with no number draws from `numbers`.

    Boxes that are `tracked` rest on many detections, so people need smaller margins.
    """

    def rank(track: Track) -> tuple[bool, bool, bool, float]:
        """The best-founded box comes first, so that its duplicates join it."""
        detection = track_boxes[track].detection
        return (
            not track.ever_confirmed,
            track_boxes[track].extrapolated,
            detection.label == "face",
            -detection.score,
        )

    drafts: list[Draft] = []
    covered = (track for track, box in track_boxes.items() if _is_covered(track, box, motion))
    for track in sorted(covered, key=rank):
        track_box = track_boxes[track]
        core, detection = track_box.box_xyxy.tolist(), track_box.detection
        padding = _NARROW if tracked and detection.label == PERSON else _WIDE
        scale = margin_scale
        if padding is _NARROW and not track.ever_confirmed:
            scale *= _TENTATIVE_MARGIN
        if owner := _owner(core, track, track_box, drafts):
            owner.box = hull(
                owner.box,
                _padded(core, track_box, frame, padding, _DUPLICATE_MARGIN * margin_scale),
            )
            continue
        draft = Draft(
            _padded(core, track_box, frame, padding, scale),
            core,
            track.number,
            detection.label,
            detection.score,
            track,
        )
        in_frame = _intersection(draft.box, (0, 0, frame.width, frame.height))
        if in_frame and track.ever_confirmed and track.number == NO_TRACK:
            draft.number = track.number = next(numbers)
        drafts.append(draft)
    if motion:
        drafts += _motion_regions(drafts, *motion)
    return drafts


def finished(drafts: Sequence[Draft], frame: Frame) -> list[Region]:
    """Rounded outwards, and cut to the frame."""
    width, height, regions = frame.width, frame.height, []
    for draft in drafts:
        left, top = max(math.floor(draft.box[0]), 0), max(math.floor(draft.box[1]), 0)
        right, bottom = min(math.ceil(draft.box[2]), width), min(math.ceil(draft.box[3]), height)
        if left < right and top < bottom:
            regions.append(Region(left, top, right, bottom, draft.number, draft.label, draft.score))
    return regions


def _is_covered(track: Track, track_box: TrackBox, motion: tuple[Thumbnail, Mask] | None) -> bool:
    if motion and not track.ever_confirmed:
        thumbnail, moving = motion
        inside = moving[thumbnail.window(track_box.box_xyxy)]
        if np.count_nonzero(inside) <= _MIN_MOVING_SHARE * inside.size:
            size = relative_size(track_box.box_xyxy, thumbnail.frame_wh)
            credible = track.peak_evidence >= _MIN_SCENERY_EVIDENCE * size
            return credible and track_box.lost_seconds <= _SCENERY_HOLD * track.hold_seconds
    return track_box.lost_seconds <= track.hold_seconds


def _padded(box: Box, track_box: TrackBox, frame: Frame, padding: _Padding, scale: float) -> Box:
    """Small boxes are placed least exactly, so they get the largest share as their margin."""
    aspect = frame.pixel_aspect.numerator / frame.pixel_aspect.denominator
    width, height = (box[2] - box[0]) * aspect, box[3] - box[1]
    length, side = max(width, height), math.sqrt(frame.width * aspect * frame.height)
    detection = track_box.detection
    basis = min(padding.length_share * length + _FRAME_SHARE * side, _MAX_LENGTHS * length)
    reach = scale * detection.margin * basis
    drift = _DRIFT * min(track_box.seconds_to_detection, 1) * length
    across, above = (padding.side * reach + drift) / aspect, padding.top * reach
    if detection.label == PERSON and width < _LYING_ASPECT * height:
        weakness = 1 - min(detection.score / _SURE_SCORE, 1)
        missing = _MISSING_HEAD_SHARE * weakness * max(_STANDING_ASPECT * width - height, 0)
        above += min(missing, _MAX_HEAD_SHARE * side)
    return box[0] - across, box[1] - above, box[2] + across, box[3] + padding.bottom * reach


def _owner(box: Box, track: Track, track_box: TrackBox, drafts: Sequence[Draft]) -> Draft | None:
    """The region of whoever this box shows a second time, if it does.

    Left apart, the box would stay covered when that person is revealed. But joined to the
    region of somebody else, it would be revealed with them.
    """

    def excess_overlap(draft: Draft) -> float:
        """Positive if the box is a duplicate of the draft's person."""
        # A scan has detected the two apart.
        if draft.track and (
            draft.track in track.distinct_from or track in draft.track.distinct_from
        ):
            return 0
        # A face belongs to the person at whose head it is.
        if (draft.label, track_box.detection.label) == ("person", "face"):
            left, top, right, bottom = draft.core
            head = (
                left,
                draft.box[1],
                right,
                top + max(_HEAD_SHARE * (bottom - top), _HEAD_FACES * (box[3] - box[1])),
            )
            return _intersection(box, head) / _area(box) - _DUPLICATE_SHARE
        # A confirmed track with a detection behind this box is a person in their own right.
        if draft.label != track_box.detection.label or (
            track.ever_confirmed and not track_box.extrapolated
        ):
            return 0
        # Extrapolated, it may be an old track of the same person. That takes a like box.
        if track.ever_confirmed:
            intersection = _intersection(box, draft.core)
            return intersection / (_area(box) + _area(draft.core) - intersection) - _DUPLICATE_IOU
        # A tentative box is often a part of somebody, so lying inside their region is enough.
        return _intersection(box, draft.box) / _area(box) - _DUPLICATE_SHARE

    left, top, right, bottom = box
    touching = (
        draft
        for draft in drafts
        if draft.box[0] < right
        and left < draft.box[2]
        and draft.box[1] < bottom
        and top < draft.box[3]
    )
    best = max(touching, key=excess_overlap, default=None)
    if best is not None and excess_overlap(best) > 0:
        return best
    return None


def _motion_regions(drafts: Sequence[Draft], thumbnail: Thumbnail, moving: Mask) -> list[Draft]:
    """Widens regions to the limbs that stick out of them, and returns other person-like motion."""
    # Motion close to the edge of a region counts as outside, so that it gets a margin too.
    covered = [
        _grown(draft.box, -_LIMB_MARGIN * (draft.core[3] - draft.core[1])) for draft in drafts
    ]
    pixel = 1 / float(thumbnail.scale_xyxy[1])
    found = []
    for blob in blobs(
        thumbnail, moving & ~box_mask(thumbnail, np.array(covered)), _MIN_BLOB_PIXELS
    ).tolist():
        near = _grown(blob, _TOUCH_PIXELS * pixel)
        width, height = blob[2] - blob[0], blob[3] - blob[1]
        touched = max(
            range(len(drafts)), key=lambda at: _intersection(near, covered[at]), default=None
        )
        if touched is not None and _intersection(near, covered[touched]):
            # A blob that sticks out only a little is a limb. A larger one may be somebody else.
            draft, before = drafts[touched], covered[touched]
            length = draft.core[3] - draft.core[1]
            if width > height and blob[1] > draft.core[3] - _SHADOW_HEIGHT * length:
                continue
            wider = hull(draft.box, _grown(blob, _LIMB_MARGIN * length))
            if (
                max(abs(a - b) for a, b in zip(wider, before, strict=True))
                < _MAX_LIMB_REACH * length
            ):
                draft.box = wider
                continue
        large = height >= _MIN_MOTION_HEIGHT * pixel and _area(blob) > _MIN_MOTION_AREA * pixel**2
        if large and width < _MAX_MOTION_ASPECT * height:
            found.append(Draft(_grown(blob, _MOTION_MARGIN * height), blob, NO_TRACK, MOTION, 0))
    return found


def _area(box: Box) -> float:
    return max((box[2] - box[0]) * (box[3] - box[1]), 1e-9)


def _intersection(a: Box, b: Box) -> float:
    if a[0] >= b[2] or b[0] >= a[2] or a[1] >= b[3] or b[1] >= a[3]:
        return 0
    return (min(a[2], b[2]) - max(a[0], b[0])) * (min(a[3], b[3]) - max(a[1], b[1]))


def hull(a: Box, b: Box) -> Box:
    return min(a[0], b[0]), min(a[1], b[1]), max(a[2], b[2]), max(a[3], b[3])


def _grown(box: Box, reach: float) -> Box:
    return box[0] - reach, box[1] - reach, box[2] + reach, box[3] + reach
