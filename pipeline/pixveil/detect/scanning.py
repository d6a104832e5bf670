"""Finds regions with a model: chooses the scale, and gives each box its margin."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from pixveil.detect.classes import class_ids
from pixveil.detect.detections import Detections, sizes
from pixveil.detect.detector import Model, resized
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
        for frame in frames:
            yield frame, self._regions(frame, self._scan(frame))

    def _scan(self, frame: Frame) -> Detections:
        image = frame.bgr()
        parts = []
        for pixels in [self._tuning.video_pixels] if self._video else self._tuning.still_pixels:
            width, height = fitted_size(frame, pixels)
            scaled = resized(image, width, height)
            found = self._detector.detect(scaled, self._class_ids, self._tuning.threshold)
            parts.append(found.scaled(frame.width / width, frame.height / height))
        return Detections.joined(parts).distinct(_SAME_OBJECT_IOU)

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
    rows = max(1, round(math.sqrt(pixels / shape) / _CELL))
    columns = max(1, round(math.sqrt(pixels * shape) / _CELL))
    return columns * _CELL, rows * _CELL
