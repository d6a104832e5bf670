"""Finds regions with a model: scans frames at a size that suits it, and joins the scans."""

import math
from collections.abc import Iterable, Iterator, Sequence

from pixveil.detect import cover
from pixveil.detect.bridging import Bridge
from pixveil.detect.classes import class_ids, ids_named
from pixveil.detect.detections import Detections, sizes
from pixveil.detect.detector import Model, resized
from pixveil.detect.schedule import runs
from pixveil.frame import Frame, Region

# High, because the box of somebody half hidden overlaps that of the person in front.
_SAME_OBJECT_IOU = 0.6
_CELL = 32
# Under this length a box is placed badly, and a finer scan sees the same object better.
_COARSE_LEAST_LENGTH = 40


class ModelFinder:
    def __init__(self, model: Model, classes: Sequence[str], *, video: bool) -> None:
        self.model = model.name
        self.device = model.device
        self._detector = model.detector
        self._effort = model.detector.tuning.video if video else model.detector.tuning.still
        self._class_ids = class_ids(classes, model.detector.classes)
        self._person_ids = ids_named("person", model.detector.classes)
        self._video = video

    def find(self, frames: Iterable[Frame]) -> Iterator[tuple[Frame, list[Region]]]:
        for frame, found in self._in_clip(frames) if self._video else self._in_stills(frames):
            yield frame, cover.regions(found, frame, self._effort.margin, self._detector.classes)

    def _in_stills(self, frames: Iterable[Frame]) -> Iterator[tuple[Frame, Detections]]:
        for frame in frames:
            yield frame, self._scan(frame)

    def _in_clip(self, frames: Iterable[Frame]) -> Iterator[tuple[Frame, Detections]]:
        """A scanned frame is held until the next scan, which may show whom it missed."""
        held: tuple[Frame, Detections] | None = None
        before = None
        for *between, scanned in runs(frames):
            known = found = self._scan(scanned)
            if held is not None and before is not None:
                bridge = Bridge(before, found)
                yield held[0], Detections.joined([held[1], bridge.missed_by_first()])
                for step, frame in enumerate(between, 1):
                    yield frame, bridge.at(step / (len(between) + 1))
                known = Detections.joined([found, bridge.missed_by_second()])
            held, before = (scanned, known), found
        if held is not None:
            yield held

    def _scan(self, frame: Frame) -> Detections:
        image = frame.bgr()
        parts = []
        for pixels in self._effort.pixels:
            width, height = fitted_size(frame, pixels)
            scaled = resized(image, width, height)
            found = self._detector.detect(scaled, self._class_ids, self._effort.threshold)
            found = cover.credible(found, width * height, self._effort.threshold).distinct(
                _SAME_OBJECT_IOU
            )
            if pixels < max(self._effort.pixels):
                found = found[sizes(found.boxes_xyxy).max(axis=1) >= _COARSE_LEAST_LENGTH]
            if not self._video:
                found = cover.with_legs(found, width * height, self._person_ids)
            parts.append(found.scaled(frame.width / width, frame.height / height))
        return Detections.joined(parts)


def fitted_size(frame: Frame, pixels: int) -> tuple[int, int]:
    """About `pixels` in the shape that the frame is displayed in, in whole cells of the model.

    Rounding stretches the picture by a few percent, which costs less than padding would.
    """
    shape = frame.width * float(frame.pixel_aspect) / frame.height
    cells = pixels // _CELL**2
    columns, rows = (min(max(round(math.sqrt(cells * s)), 1), cells) for s in (shape, 1 / shape))
    return columns * _CELL, rows * _CELL
