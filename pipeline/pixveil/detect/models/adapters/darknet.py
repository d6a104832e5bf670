"""Graphs made by `models import`: raw YOLO heads, with their anchors in the metadata."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from pixveil.detect.detections import Detections, Floats, corners
from pixveil.detect.detector import Image, Pass, ScanPlan, Tuning, letterboxed, rgb_planes
from pixveil.detect.models.runtime import Session
from pixveil.errors import ModelError

METADATA_KEY = "pixveil.darknet"
# YOLOv3 overlooks anybody much larger than its largest anchor, so close-ups need a small pass.
CLOSE_UP = Pass(192 * 160, threshold=0.2, min_length=72)
YOLO_TUNING = Tuning(
    video=ScanPlan((CLOSE_UP, Pass(640 * 480, 0.02)), margin=0.15),
    still=ScanPlan(
        (CLOSE_UP, Pass(416 * 320, 0.05), Pass(640 * 480, 0.01), Pass(960 * 704, 0.02)), margin=0.17
    ),
)
# The full YOLOv3 costs twelve times as much a pixel as tiny, and has a head of half the stride.
# At half the scale it has as many cells on a person, so its stills do without the finest scales.
_FINE_STRIDE = 8
_FINE_TUNING = replace(
    YOLO_TUNING,
    quick_still=replace(YOLO_TUNING.still, passes=YOLO_TUNING.still.passes[:-1], tile_scale=0.5),
)


class DarknetDetector:
    @staticmethod
    def fits(session: Session) -> bool:
        return METADATA_KEY in session.metadata

    def __init__(self, session: Session) -> None:
        self._session = session
        try:
            described = json.loads(session.metadata[METADATA_KEY])
            self.classes = tuple(map(str, described["classes"]))
            self._heads = {head["output"]: _YoloHead(**head) for head in described["heads"]}
            self._stride = int(described["stride"])
            fine = min(head["stride"] for head in described["heads"]) <= _FINE_STRIDE
        except (ValueError, KeyError, TypeError) as error:
            raise ModelError(
                f"the description inside {session.path} is damaged", "import the weights again"
            ) from error
        self.tuning = _FINE_TUNING if fine else YOLO_TUNING

    def detect(self, image_bgr: Image, class_ids: Sequence[int], threshold: float) -> Detections:
        outputs = self._session.run(self._feeds(image_bgr), list(self._heads))
        pairs = zip(self._heads.values(), outputs, strict=True)
        return Detections.joined([head.decode(raw, class_ids, threshold) for head, raw in pairs])

    def _feeds(self, image_bgr: Image) -> dict[str, NDArray[Any]]:
        if "pixels" not in self._session.inputs:
            return {"image": rgb_planes(image_bgr, self._stride)}
        height, width = (side + -side % self._stride for side in image_bgr.shape[:2])
        padded, _ = letterboxed(image_bgr, (width, height), 128)
        return {"pixels": cv2.cvtColor(padded, cv2.COLOR_BGR2BGRA)[None]}


class _YoloHead:
    def __init__(
        self, output: str, stride: int, anchors_wh: list[list[float]], scale_xy: float
    ) -> None:
        self._stride = stride
        self._anchors_wh = np.array(anchors_wh, np.float32)
        self._scale_xy = scale_xy

    def decode(self, raw: Floats, class_ids: Sequence[int], threshold: float) -> Detections:
        cells = raw.reshape(len(self._anchors_wh), -1, *raw.shape[2:])
        # A score cannot exceed its objectness, so nearly every cell is dropped undecoded.
        anchors, rows, columns = np.nonzero(sigmoid(cells[:, 4]) >= threshold)
        values = cells[anchors, :, rows, columns]
        offsets = (sigmoid(values[:, :2]) - 0.5) * self._scale_xy + 0.5
        centres = (np.stack([columns, rows], axis=1) + offsets) * self._stride
        sizes = np.exp(values[:, 2:4].clip(max=10)) * self._anchors_wh[anchors]
        scores = sigmoid(values[:, 4:5]) * sigmoid(values[:, 5:][:, list(class_ids)])
        return Detections.above(threshold, corners(centres, sizes), scores, class_ids)


def sigmoid(logits: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * logits))
