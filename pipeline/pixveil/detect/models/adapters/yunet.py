"""YuNet, the face detector of OpenCV's model zoo."""

from collections.abc import Sequence

import numpy as np

from pixveil.detect.detections import Detections, corners
from pixveil.detect.detector import Image, Pass, ScanPlan, Tuning, letterboxed
from pixveil.detect.models.runtime import Session

_SIDE = 640  # Pixels, of the model's square input.
_STRIDES = (8, 16, 32)  # Input pixels a cell, for each output head.
_OUTPUTS = [f"{part}_{stride}" for stride in _STRIDES for part in ("cls", "obj", "bbox")]
# It is trained on faces of up to about 300 pixels. The margin takes in hair, ears and chin.
_PLAN = ScanPlan((Pass(256 * 192, 0.6, min_length=48), Pass(_SIDE**2, 0.4)), margin=0.3)


class YunetDetector:
    classes: tuple[str, ...] = ("face",)
    tuning = Tuning(_PLAN, _PLAN, confirm_score=0.6, largest_wh=(_SIDE, _SIDE))

    @staticmethod
    def fits(session: Session) -> bool:
        return session.inputs == ["input"] and set(_OUTPUTS) <= set(session.outputs)

    def __init__(self, session: Session) -> None:
        self._session = session

    def detect(self, image_bgr: Image, class_ids: Sequence[int], threshold: float) -> Detections:
        padded, scale = letterboxed(image_bgr, (_SIDE, _SIDE), 0)
        planes = np.ascontiguousarray(padded.transpose(2, 0, 1)[None], np.float32)
        outputs = iter(self._session.run({"input": planes}, _OUTPUTS))
        parts = []
        for stride in _STRIDES:
            face, anything, boxes = (next(outputs)[0] for _ in range(3))
            scores = np.sqrt(face.clip(0, 1) * anything.clip(0, 1))
            (cells,) = np.nonzero(scores[:, 0] >= threshold)
            rows, columns = np.divmod(cells, _SIDE // stride)
            centres = (np.stack([columns, rows], axis=1) + boxes[cells, :2]) * stride
            sizes = np.exp(boxes[cells, 2:].clip(max=10)) * stride
            parts.append(Detections.above(threshold, corners(centres, sizes), scores[cells], [0]))
        return Detections.joined(parts).scaled(1 / scale, 1 / scale)
