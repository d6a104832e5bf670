"""A scan of one frame: the people seen in its hidden parts, and what they look like."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from pixveil.detect.detections import Detections, Floats, intersection_area, sizes, stacked
from pixveil.detect.detector import Image
from pixveil.detect.people import looks
from pixveil.detect.tracking.flow import Mask, Thumbnail
from pixveil.frame import Frame, Region
from pixveil.regions.document_builder import box_of

_NESTED_SHARE = 0.75  # Of the smaller box. With more inside a better one, it shows the same person,
_MIN_PART_HEIGHT = 0.35  # unless it is under this share of its height, and so further away.
_STILL_FLOW = 0.35  # Thumbnail pixels. With less motion in the scene, the camera stands still.
_FOREGROUND_LEVELS = 12, 40  # A pixel that differs from the background turns foreground over these.


@dataclass(frozen=True, slots=True, eq=False)
class Sighting:
    frame: int
    seconds: float
    box_xyxy: Floats
    evidence: float
    """From 1, the model is sure."""
    camera_xy: Floats
    """How far the scene has moved across the picture since the shot began."""
    shot: int


Seen = tuple[Sighting, Floats]
"""A sighting and its look, which is biometric and never leaves memory."""


class Observer:
    """Takes the scanned frames of one clip in order."""

    def __init__(self) -> None:
        self._thumbnail: Thumbnail | None = None
        self._camera_xy: Floats = np.zeros(2)
        self._shot = 0
        # The scene as it last showed outside every region, and where it has shown at all.
        self._background: Image = np.zeros((0, 0, 3), np.uint8)
        self._known: Mask = np.zeros((0, 0), np.uint8)

    def sightings(
        self, frame: Frame, image: Image, number: int, regions: Sequence[Region], found: Detections
    ) -> list[Seen]:
        found = _without_parts(found)
        self._follow_scene(frame, image, regions)
        boxes, scores = found.boxes_xyxy, found.scores.tolist()
        return [
            (
                Sighting(number, frame.seconds, box, scores[place], self._camera_xy, self._shot),
                self._look(image, box, np.delete(boxes, place, axis=0)),
            )
            for place, box in enumerate(boxes)
        ]

    def _follow_scene(self, frame: Frame, image: Image, regions: Sequence[Region]) -> None:
        before, still = self._thumbnail, False
        self._thumbnail = Thumbnail(frame, before)
        if before:
            people = stacked([np.array(box_of(region)) for region in regions])
            motion = self._thumbnail.camera_motion_from(before, people)
            self._shot += motion.cut
            still = not motion.cut and motion.median_flow < _STILL_FLOW
            if not still and not motion.cut:
                self._camera_xy = self._camera_xy + motion.shift_xy
        background, known = image.copy(), np.ones(image.shape[:2], np.uint8)
        for region in regions:
            known[region.window] = self._known[region.window] if still else 0
            if still:
                background[region.window] = self._background[region.window]
        self._background, self._known = background, known

    def _look(self, image: Image, box_xyxy: Floats, others_xyxy: Floats) -> Floats:
        patch = looks.patch(image, box_xyxy)
        change = cv2.absdiff(patch, looks.patch(self._background, box_xyxy)).max(axis=2)
        foreground = np.interp(change, _FOREGROUND_LEVELS, (0, 1))
        foreground[looks.patch(self._known, box_xyxy) == 0] = 1
        return looks.describe(patch, foreground * looks.unshared(box_xyxy, others_xyxy))


def _without_parts(found: Detections) -> Detections:
    """`found` has the best first."""
    found = found[sizes(found.boxes_xyxy).min(axis=1) >= 2]
    boxes = found.boxes_xyxy
    areas, heights = sizes(boxes).prod(axis=1), sizes(boxes)[:, 1]
    nested = intersection_area(boxes, boxes) > _NESTED_SHARE * np.minimum.outer(areas, areas)
    related = np.minimum.outer(heights, heights) > _MIN_PART_HEIGHT * np.maximum.outer(
        heights, heights
    )
    kept: list[int] = []
    for place in range(len(found)):
        if not (nested & related)[place, kept].any():
            kept.append(place)
    return found[np.array(kept, np.intp)]
