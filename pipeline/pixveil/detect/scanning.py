"""Finds regions with a model: chooses the scale, and gives each box its margin."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from pixveil.detect.bridging import Bridge
from pixveil.detect.classes import class_ids
from pixveil.detect.detections import Detections, sizes
from pixveil.detect.detector import Model, resized
from pixveil.detect.schedule import runs
from pixveil.frame import Frame, Region

_SAME_OBJECT_IOU = 0.45
_CELL = 32


class ModelFinder:
    def __init__(self, model: Model, classes: Sequence[str], *, video: bool) -> None:
        self.model = model.name
        self.device = model.device
        self._detector = model.detector
        self._tuning = model.detector.tuning
        self._class_ids = class_ids(classes, model.detector.classes)
        self._video = video

    def find(self, frames: Iterable[Frame]) -> Iterator[tuple[Frame, list[Region]]]:
        for frame, found in self._in_clip(frames) if self._video else self._in_stills(frames):
            yield frame, self._regions(frame, found)

    def _in_stills(self, frames: Iterable[Frame]) -> Iterator[tuple[Frame, Detections]]:
        for frame in frames:
            yield frame, self._scan(frame, self._tuning.still_pixels)

    def _in_clip(self, frames: Iterable[Frame]) -> Iterator[tuple[Frame, Detections]]:
        """A scanned frame is held until the next scan, which may show whom it missed."""
        held: tuple[Frame, Detections] | None = None
        before = None
        for *between, scanned in runs(frames):
            cover = found = self._scan(scanned, [self._tuning.video_pixels])
            if held is not None and before is not None:
                bridge = Bridge(before, found)
                yield held[0], Detections.joined([held[1], bridge.missed_by_first()])
                for step, frame in enumerate(between, 1):
                    yield frame, bridge.at(step / (len(between) + 1))
                cover = Detections.joined([found, bridge.missed_by_second()])
            held, before = (scanned, cover), found
        if held is not None:
            yield held

    def _scan(self, frame: Frame, budgets: Sequence[int]) -> Detections:
        image = frame.bgr()
        parts = []
        for pixels in budgets:
            width, height = fitted_size(frame, pixels)
            scaled = resized(image, width, height)
            found = self._detector.detect(scaled, self._class_ids, self._tuning.threshold)
            found = found.distinct(_SAME_OBJECT_IOU)
            parts.append(found.scaled(frame.width / width, frame.height / height))
        return Detections.joined(parts)

    def _regions(self, frame: Frame, found: Detections) -> list[Region]:
        # Pad before clipping, or people at the edge lose their margin.
        margins = sizes(found.boxes_xyxy)[:, 1:] * self._tuning.margin
        margins = margins * (1 / float(frame.pixel_aspect), 1)
        near = np.floor(found.boxes_xyxy[:, :2] - margins)
        far = np.ceil(found.boxes_xyxy[:, 2:] + margins)
        boxes = np.hstack([near, far]).clip(0, (frame.width, frame.height) * 2).astype(int)
        regions = (
            Region(*box.tolist(), label=self._detector.classes[class_id], score=float(score))
            for box, class_id, score in zip(boxes, found.class_ids, found.scores, strict=True)
        )
        return [region for region in regions if region.area]


def fitted_size(frame: Frame, pixels: int) -> tuple[int, int]:
    """About `pixels` in the shape that the frame is displayed in, in whole cells of the model.

    Rounding stretches the picture by a few percent, which costs less than padding would.
    """
    shape = frame.width * float(frame.pixel_aspect) / frame.height
    cells = pixels // _CELL**2
    columns, rows = (min(max(round(math.sqrt(cells * s)), 1), cells) for s in (shape, 1 / shape))
    return columns * _CELL, rows * _CELL
