"""Detection models exported by Ultralytics: YOLOv5, YOLOv8 and 11, and the end-to-end ones."""

import ast
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pixveil.detect.classes import coco_classes
from pixveil.detect.detections import Detections, Floats, corners
from pixveil.detect.detector import Effort, Image, Pass, Tuning, letterboxed, rgb_planes
from pixveil.detect.runtime import Session
from pixveil.errors import ModelError

_TUNING = Tuning(
    video=Effort((Pass(640 * 640, 0.08),), margin=0.15),
    still=Effort((Pass(640 * 640, 0.05),), margin=0.2),
    sure=0.4,
)
_STRIDE = 64  # The coarsest of any export.
_GREY = 114
_HINT = "export a detection model, as in `yolo export model=MODEL.pt format=onnx`"


class UltralyticsDetector:
    @staticmethod
    def fits(session: Session) -> bool:
        ranks = [len(session.shapes[name]) for name in (*session.inputs, *session.outputs[:1])]
        named = len(session.outputs) == 1 or session.outputs[0].startswith("output")
        return named and ranks == [4, 3] and session.shapes[session.inputs[0]][1] == 3

    def __init__(self, session: Session) -> None:
        self._session = session
        if (task := session.metadata.get("task", "detect")) != "detect":
            raise ModelError(f"{session.path} is for the task {task!r}, not detection", _HINT)
        self.classes = _class_names(session)
        height, width = session.shapes[session.inputs[0]][2:]
        fixed = isinstance(width, int) and isinstance(height, int)
        self.tuning = replace(_TUNING, largest_wh=(width, height) if fixed else None)
        half = session.types[session.inputs[0]] == "tensor(float16)"
        self._dtype = np.float16 if half else np.float32

    def detect(self, image_bgr: Image, class_ids: Sequence[int], threshold: float) -> Detections:
        height, width = (side + -side % _STRIDE for side in image_bgr.shape[:2])
        padded, scale = letterboxed(image_bgr, self.tuning.largest_wh or (width, height), _GREY)
        feeds = {self._session.inputs[0]: rgb_planes(padded).astype(self._dtype, copy=False)}
        (table,) = self._session.run(feeds, self._session.outputs[:1])
        found = self._decode(table[0].astype(np.float32), list(class_ids), threshold)
        return found.scaled(1 / scale, 1 / scale)

    def _decode(self, table: Floats, class_ids: list[int], threshold: float) -> Detections:
        count, (rows, columns) = len(self.classes), table.shape
        if rows == 4 + count and columns > rows:
            boxes, scores = corners(table[:2].T, table[2:4].T), table[4:][class_ids].T
        elif columns == 6 and _is_final(table, count):
            boxes, scores = table[:, :4], table[:, 4:5] * (table[:, 5:] == class_ids)
        elif columns == 5 + count:
            boxes = corners(table[:, :2], table[:, 2:4])
            scores = table[:, 4:5] * table[:, 5:][:, class_ids]
        else:
            cause = f"an output of {rows} by {columns} for {count} classes"
            raise ModelError(f"{self._session.path} has an unknown layout: {cause}", _HINT)
        return Detections.above(threshold, boxes, scores, class_ids)


def _is_final(table: Floats, classes: int) -> bool:
    """YOLOv5 with one class has six columns too, but its last is a score, never always 0."""
    return bool(np.isin(table[:, 5], np.arange(classes)).all())


def _class_names(session: Session) -> tuple[str, ...]:
    if "names" not in session.metadata:
        return coco_classes()
    try:
        names = ast.literal_eval(session.metadata["names"])
        if not isinstance(names, dict | list) or not names:
            raise ValueError
        return tuple(str(names[at]) for at in range(len(names)))
    except (ValueError, SyntaxError, KeyError, TypeError, RecursionError) as error:
        raise ModelError(f"the class names in {session.path} cannot be read", _HINT) from error
