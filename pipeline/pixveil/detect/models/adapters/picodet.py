"""Baidu's PP-PicoDet without its post-processing: scores, then distances, for four heads."""

from collections.abc import Sequence

import numpy as np

from pixveil.detect.classes import coco_classes
from pixveil.detect.detections import Detections
from pixveil.detect.detector import Image, Pass, ScanPlan, Tuning, letterboxed, rgb_planes
from pixveil.detect.models.adapters.grid import cells, fixed_size
from pixveil.detect.models.runtime import Session

_STRIDES = (8, 16, 32, 64)  # Input pixels a cell, for each head.
_BINS = 8  # The distance to each side is a distribution over 0 to 7 strides.
_MEAN_RGB = np.array([0.485, 0.456, 0.406], np.float32).reshape(3, 1, 1)  # ImageNet's.
_DEVIATION_RGB = np.array([0.229, 0.224, 0.225], np.float32).reshape(3, 1, 1)
_GREY = 114  # About that mean.
_VIDEO_THRESHOLD = 0.3  # Its scores estimate a box's IoU, and noise scores far above 0.
_STILL_THRESHOLD = 0.2


class PicodetDetector:
    @staticmethod
    def fits(session: Session) -> bool:
        size_wh = fixed_size(session)
        if size_wh is None:
            return False
        counts = [len(cells(size_wh, (stride,))[0]) for stride in _STRIDES]
        expected = [
            [count, values] for values in (len(coco_classes()), 4 * _BINS) for count in counts
        ]
        return [session.shapes[name][1:] for name in session.outputs] == expected

    def __init__(self, session: Session) -> None:
        self._session = session
        height, width = session.shapes[session.inputs[0]][2:]
        self._size_wh = (width, height)
        self.classes = coco_classes()
        self.tuning = Tuning(
            video=ScanPlan((Pass(width * height, _VIDEO_THRESHOLD),), margin=0.15),
            still=ScanPlan((Pass(width * height, _STILL_THRESHOLD),), margin=0.2),
            confirm_score=0.45,
            largest_wh=self._size_wh,
        )

    def detect(self, image_bgr: Image, class_ids: Sequence[int], threshold: float) -> Detections:
        padded, scale = letterboxed(image_bgr, self._size_wh, _GREY)
        planes = (rgb_planes(padded) - _MEAN_RGB) / _DEVIATION_RGB
        outputs = self._session.run({self._session.inputs[0]: planes}, self._session.outputs)
        heads = len(_STRIDES)
        scores = np.vstack([output[0][:, list(class_ids)] for output in outputs[:heads]])
        kept = scores.max(axis=1) >= threshold
        logits = np.vstack([output[0] for output in outputs[heads:]])[kept].reshape(-1, 4, _BINS)
        weights = np.exp(logits - logits.max(axis=2, keepdims=True))
        distances = weights @ np.arange(_BINS) / weights.sum(axis=2)
        cells_xy, strides = (each[kept] for each in cells(self._size_wh, _STRIDES))
        boxes_xyxy = (np.tile(cells_xy + 0.5, 2) + distances * (-1, -1, 1, 1)) * strides
        found = Detections.above(threshold, boxes_xyxy, scores[kept], class_ids)
        return found.scaled(1 / scale, 1 / scale)
