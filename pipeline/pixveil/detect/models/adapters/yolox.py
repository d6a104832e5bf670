"""Megvii's YOLOX as its own exporter writes it: COCO's classes, and boxes left undecoded."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pixveil.detect.classes import coco_classes
from pixveil.detect.detections import Detections, corners
from pixveil.detect.detector import Image, Pass, ScanPlan, Tuning, letterboxed
from pixveil.detect.models.adapters.grid import cells, fixed_size
from pixveil.detect.models.runtime import Session
from pixveil.errors import ModelError
from pixveil.system.textfile import read_bytes

_STRIDES = (8, 16, 32)  # Input pixels a cell, for each head.
_GREY = 114  # The level that YOLOX pads with.
_CLOSE_UP = Pass(256 * 192, threshold=0.2, min_length=96)
_TUNING = Tuning(
    video=ScanPlan((_CLOSE_UP, Pass(640 * 480, 0.08)), margin=0.15),
    still=ScanPlan(
        (_CLOSE_UP, Pass(416 * 320, 0.05), Pass(640 * 480, 0.05), Pass(960 * 704, 0.05)), margin=0.2
    ),
    confirm_score=0.5,
)


class YoloxDetector:
    """The network is convolutional, so it runs at any size once the declared shapes are gone."""

    @staticmethod
    def fits(session: Session) -> bool:
        size_wh = fixed_size(session)
        if size_wh is None or len(session.outputs) != 1 or "names" in session.metadata:
            return False
        # YOLOv5 has as many columns, but three rows for each cell.
        expected = [len(cells(size_wh, _STRIDES)[0]), 5 + len(coco_classes())]
        return session.shapes[session.outputs[0]][1:] == expected

    def __init__(self, session: Session) -> None:
        from pixveil.detect.models.convert.any_size import without_sizes

        graph = without_sizes(read_bytes(session.path, "model"))
        self._session = Session(session.path, session.runtime, graph)
        self.classes, self.tuning = coco_classes(), _TUNING

    def detect(self, image_bgr: Image, class_ids: Sequence[int], threshold: float) -> Detections:
        height, width = (side + -side % _STRIDES[-1] for side in image_bgr.shape[:2])
        size_wh = self.tuning.largest_wh or (width, height)
        padded, scale = letterboxed(image_bgr, size_wh, _GREY)
        planes = np.ascontiguousarray(padded.transpose(2, 0, 1)[None], np.float32)
        (output,) = self._session.run({self._session.inputs[0]: planes}, self._session.outputs)
        cells_xy, strides = cells(size_wh, _STRIDES)
        if output.shape[1] != len(strides):
            raise ModelError(f"{self._session.path} works only at the size that it declares")
        # A score cannot exceed its objectness, so nearly every cell is dropped undecoded.
        kept = output[0, :, 4] >= threshold
        rows, strides = output[0, kept], strides[kept]
        centres = (cells_xy[kept] + rows[:, :2]) * strides
        sizes = np.exp(rows[:, 2:4].clip(max=10)) * strides
        scores = rows[:, 4:5] * rows[:, 5:][:, list(class_ids)]
        found = Detections.above(threshold, corners(centres, sizes), scores, class_ids)
        return found.scaled(1 / scale, 1 / scale)


class FixedYoloxDetector(YoloxDetector):
    """For a file whose size is also written into its layers."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.classes, self.tuning = coco_classes(), replace(_TUNING, largest_wh=fixed_size(session))
