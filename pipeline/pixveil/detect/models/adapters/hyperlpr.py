"""HyperLPR 3's number-plate detector, y5fu: a YOLOv5 that also gives each plate's corners."""

from collections.abc import Sequence

import numpy as np

from pixveil.detect.detections import Detections, corners
from pixveil.detect.detector import Image, Pass, ScanPlan, Tuning, letterboxed, rgb_planes
from pixveil.detect.models.adapters.grid import fixed_size
from pixveil.detect.models.runtime import Session

_COLUMNS = 15  # Centre, size, objectness, four corners, and scores for one row of text or two.
_THRESHOLD = 0.02  # It seldom scores anything else as a plate.
# It finds plates from about 30 to 400 pixels wide, so close-ups need a small pass.
_CLOSE_UP = Pass(192 * 160, threshold=0.1, min_length=32)


class HyperLprDetector:
    classes: tuple[str, ...] = ("plate",)

    @staticmethod
    def fits(session: Session) -> bool:
        return (
            (session.inputs, session.outputs) == (["input"], ["output"])
            and fixed_size(session) is not None
            and session.shapes["output"][2:] == [_COLUMNS]
            and "names" not in session.metadata
        )

    def __init__(self, session: Session) -> None:
        self._session = session
        height, width = session.shapes["input"][2:]
        self._size_wh = (width, height)
        passes = (_CLOSE_UP, Pass(width * height, _THRESHOLD))
        self.tuning = Tuning(
            video=ScanPlan(passes, margin=0.3),
            still=ScanPlan(passes, margin=0.2, tile_scale=1.5),
            confirm_score=0.4,
            largest_wh=self._size_wh,
        )

    def detect(self, image_bgr: Image, class_ids: Sequence[int], threshold: float) -> Detections:
        padded, scale = letterboxed(image_bgr, self._size_wh, 0)
        (output,) = self._session.run({"input": rgb_planes(padded)}, ["output"])
        # Either kind of plate is hidden, so objectness is the score.
        rows = output[0, output[0, :, 4] >= threshold]
        # The corners of a slanted plate can lie outside its box.
        points = np.hstack([corners(rows[:, :2], rows[:, 2:4]), rows[:, 5:13]]).reshape(-1, 6, 2)
        boxes_xyxy = np.hstack([points.min(axis=1), points.max(axis=1)])
        found = Detections.above(threshold, boxes_xyxy, rows[:, 4:5], [0])
        return found.scaled(1 / scale, 1 / scale)
