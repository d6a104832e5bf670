"""Finds regions with a model: scans frames at a size that suits it, and joins the scans."""

import math
from collections.abc import Iterable, Iterator, Sequence

from pixveil.detect import cover
from pixveil.detect.bridging import Bridge
from pixveil.detect.classes import class_ids, ids_named
from pixveil.detect.detections import Detections, sizes
from pixveil.detect.detector import Image, Model, Pass, resized
from pixveil.detect.schedule import runs
from pixveil.frame import Frame, Region

# High, because the box of somebody half hidden overlaps that of the person in front.
_SAME_OBJECT_IOU = 0.6
_CELL = 32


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
                bridge = Bridge(before, found, scanned.seconds - held[0].seconds)
                yield held[0], Detections.joined([held[1], bridge.missed_by_first()])
                for step, frame in enumerate(between, 1):
                    yield frame, bridge.at(step / (len(between) + 1))
                known = Detections.joined([found, bridge.missed_by_second()])
            held, before = (scanned, known), found
        if held is not None:
            yield held

    def _scan(self, frame: Frame) -> Detections:
        image = frame.bgr()
        return Detections.joined([self._run(each, frame, image) for each in self._effort.passes])

    def _run(self, scan_pass: Pass, frame: Frame, image_bgr: Image) -> Detections:
        width, height = fitted_size(frame, scan_pass.pixels)
        scaled = resized(image_bgr, width, height)
        found = self._detector.detect(scaled, self._class_ids, scan_pass.threshold)
        found = found[sizes(found.boxes_xyxy).max(axis=1) >= scan_pass.least_length]
        found = cover.credible(found, width * height, scan_pass.threshold)
        found = found.distinct(_SAME_OBJECT_IOU)
        if self._effort.completes_people:
            found = cover.completed(found, width * height, self._person_ids)
        return found.scaled(frame.width / width, frame.height / height)


def fitted_size(frame: Frame, pixels: int) -> tuple[int, int]:
    """About `pixels` in the shape that the frame is displayed in, in whole cells of the model.

    Rounding stretches the picture by a few percent, which costs less than padding would.
    """
    shape = frame.width * float(frame.pixel_aspect) / frame.height
    cells = pixels // _CELL**2
    columns, rows = (min(max(round(math.sqrt(cells * s)), 1), cells) for s in (shape, 1 / shape))
    return columns * _CELL, rows * _CELL
