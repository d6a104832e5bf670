"""The ONNX Model Zoo's YOLOv3 files."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from pixveil.detect.classes import coco_classes
from pixveil.detect.detections import Detections, Floats
from pixveil.detect.detector import Image, letterboxed, rgb_planes
from pixveil.detect.models.adapters.darknet import YOLO_TUNING
from pixveil.detect.models.runtime import Session
from pixveil.errors import ModelError

_STRIDE = 32  # Pixels. Input sides are padded to a multiple of it.
TRAINED_WH = (416, 416)
_TAIL_BYTES = 1 << 20  # A graph's inputs are written after its weights.


def is_zoo_file(path: Path) -> bool:
    """A guess that spares loading the file twice. `fits` has the last word."""
    try:
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - _TAIL_BYTES))
            tail = file.read()
    except OSError:
        return False  # Loading it reports the cause.
    # As protobuf writes the name of an input: field 1, then its length.
    return b"\n\x07input_1" in tail and b"\n\x0bimage_shape" in tail


class ZooDetector:
    tuning = YOLO_TUNING

    @staticmethod
    def fits(session: Session) -> bool:
        return sorted(session.inputs) == ["image_shape", "input_1"] and len(session.outputs) > 1

    def __init__(self, session: Session) -> None:
        self._session = session
        self.classes = coco_classes()

    def detect(self, image_bgr: Image, class_ids: Sequence[int], threshold: float) -> Detections:
        return self._run(rgb_planes(image_bgr, _STRIDE), class_ids, threshold)

    def _run(self, planes: Floats, class_ids: Sequence[int], threshold: float) -> Detections:
        # Given the padded size as the original's, the graph has no letterbox to undo.
        feeds = {"input_1": planes, "image_shape": np.array([planes.shape[2:]], np.float32)}
        # A third output would be the graph's own selection, which stops at 20 people.
        boxes_yxyx, scores = self._session.run(feeds, self._session.outputs[:2])
        count = boxes_yxyx.size // 4
        if boxes_yxyx.shape != (1, count, 4) or scores.shape != (1, len(self.classes), count):
            raise ModelError(f"{self._session.path} does not give boxes for the 80 COCO classes")
        boxes_xyxy = boxes_yxyx[0][:, [1, 0, 3, 2]]
        return Detections.above(threshold, boxes_xyxy, scores[0, list(class_ids)].T, class_ids)


class SquareZooDetector(ZooDetector):
    """For a file that works only at 416 by 416, the one size that the zoo documents."""

    tuning = replace(YOLO_TUNING, largest_wh=TRAINED_WH)

    def detect(self, image_bgr: Image, class_ids: Sequence[int], threshold: float) -> Detections:
        padded, scale = letterboxed(image_bgr, TRAINED_WH, 128)
        return self._run(rgb_planes(padded), class_ids, threshold).scaled(1 / scale, 1 / scale)
