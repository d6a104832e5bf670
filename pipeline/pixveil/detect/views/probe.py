"""A probe: a quick look at one frame each way up, to learn which way its people stand."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from pixveil.detect.classes import ids_named
from pixveil.detect.detections import Floats, iou, sizes, stacked
from pixveil.detect.detector import Image, Model, brightened, exposure_gain, resized
from pixveil.detect.scanner import fitted_size
from pixveil.detect.views.view import Turn
from pixveil.frame import Frame

_PIXELS = 416 * 320  # The area that a frame is scaled to.
_CLOSER_PIXELS = 800 * 608  # The same, for a second look at a frame that showed nobody.
_CLOSE_UP_PIXELS = 192 * 160  # The same, for somebody who fills the frame.
_NMS_IOU = 0.5
_STANDING_ASPECT = 2.0  # Height over width from which a person counts in full.
_MIN_SHAPE_WEIGHT = 0.25  # What somebody counts for who is much wider than tall.
_NOT_SIDEWAYS = 2.0  # Evidence along the vertical that saves the two sideways looks.
_DOMINANCE = 2  # Models find some people upside down, so a turn must beat the next this often.
_REMEMBERED_BOXES = 64  # For each turn.
_SAME_PLACE_IOU = 0.5

Sightings = dict[Turn, tuple[Floats, Floats]]
"""For each turn, boxes as shares of the righted frame, and the weight of each."""


@dataclass(slots=True)
class Evidence:
    """For each turn, about how many people have been clearly seen to stand that way."""

    weights: dict[Turn, float] = field(default_factory=lambda: dict.fromkeys(Turn, 0.0))
    _places: dict[Turn, deque[Floats]] = field(default_factory=dict)

    @classmethod
    def of(cls, sightings: Sightings) -> "Evidence":
        evidence = cls()
        evidence.add(sightings)
        return evidence

    def add(self, sightings: Sightings) -> None:
        """Each place counts once, or a sleeper or a false positive would add up to certainty."""
        for turn, (boxes, weights) in sightings.items():
            places = self._places.setdefault(turn, deque(maxlen=_REMEMBERED_BOXES))
            new = ~(iou(boxes, stacked(list(places))) > _SAME_PLACE_IOU).any(axis=1)
            self.weights[turn] += float(weights[new].sum())
            places.extend(boxes[new])

    @property
    def best(self) -> Turn:
        return max(Turn, key=lambda turn: self.weights[turn])

    @property
    def lead(self) -> float:
        """How much of the best turn's weight is beyond what a wrong turn could have."""
        *_, second, first = sorted(self.weights.values())
        return first - _DOMINANCE * second

    @property
    def plausible(self) -> list[Turn]:
        """Upright, and every turn that does better."""
        upright = self.weights[Turn.UPRIGHT]
        return [turn for turn in Turn if turn is Turn.UPRIGHT or self.weights[turn] > upright]


class Probe:
    def __init__(self, models: Sequence[tuple[Model, Sequence[str]]]) -> None:
        """People show the way up best, so they count even if they are not to be hidden."""
        knowing = [each for each in models if ids_named("person", each[0].detector.classes)]
        model, classes = (knowing or models)[0]
        self._detector = detector = model.detector
        self._person_ids = ids_named("person", detector.classes)
        asked = {at for name in classes for at in ids_named(name, detector.classes)}
        self._class_ids = sorted(asked.union(self._person_ids) or range(len(detector.classes)))

    def look(self, frame: Frame, *, closer: bool = False) -> Sightings:
        if closer:
            return self._look(frame, _CLOSER_PIXELS)
        found = self._look(frame, _PIXELS)
        # A model of fixed size would take as long again, and sees close-ups well enough.
        if is_empty(found) and not self._detector.tuning.largest_wh:
            return self._look(frame, _CLOSE_UP_PIXELS)
        return found

    def _look(self, frame: Frame, pixels: int) -> Sightings:
        largest = self._detector.tuning.largest_wh
        # The picture must fit a model of fixed size either way up.
        square = (min(largest),) * 2 if largest else None
        image = resized(frame.bgr(), *fitted_size(frame, pixels, square))
        image = brightened(image, exposure_gain(image))
        found = {turn: self._run(image, turn) for turn in (Turn.UPRIGHT, Turn.UPSIDE_DOWN)}
        if max(weights.sum() for _, weights in found.values()) < _NOT_SIDEWAYS:
            found |= {turn: self._run(image, turn) for turn in (Turn.LEFT, Turn.RIGHT)}
        return found

    def _run(self, image: Image, turn: Turn) -> tuple[Floats, Floats]:
        righted, threshold = turn.righted(image), self._detector.tuning.confirm_score
        found = self._detector.detect(righted, self._class_ids, threshold)
        found = found[sizes(found.boxes_xyxy).min(axis=1) > 0].weighted_nms(_NMS_IOU)
        width, height = sizes(found.boxes_xyxy).T
        shape = (height / width / _STANDING_ASPECT).clip(_MIN_SHAPE_WEIGHT, 1)
        weights = found.scores * np.where(np.isin(found.class_ids, self._person_ids), shape, 1)
        return found.boxes_xyxy / np.array(righted.shape[1::-1] * 2), weights


def is_empty(sightings: Sightings) -> bool:
    return not any(len(weights) for _, weights in sightings.values())
