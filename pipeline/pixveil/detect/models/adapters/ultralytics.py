"""Detection models exported by Ultralytics: YOLOv5 to YOLO26, and RT-DETR."""

import logging
from collections.abc import Sequence

import numpy as np

from pixveil.detect.detections import Detections, Floats, corners
from pixveil.detect.detector import Image, Pass, ScanPlan, Tuning, letterboxed, resized, rgb_planes
from pixveil.detect.models.adapters.ultralytics_metadata import HINT, read_export
from pixveil.detect.models.output_checks import box_fault
from pixveil.detect.models.runtime import Session
from pixveil.errors import ModelError

log = logging.getLogger("pixveil")

_VIDEO_THRESHOLD = 0.08  # The lowest score that is kept in a video.
_STILL_THRESHOLD = 0.05  # Lower, as no other frame makes up for a miss.
_STRIDE = 64  # The coarsest of any export.
_GREY = 114  # The level that Ultralytics pads with.
_SCORE_SLACK = 0.01  # A quantised sigmoid can overshoot.


class UltralyticsDetector:
    @staticmethod
    def fits(session: Session) -> bool:
        ranks = [len(session.shapes[name]) for name in (*session.inputs, *session.outputs[:1])]
        named = len(session.outputs) == 1 or session.outputs[0].startswith("output")
        return named and ranks == [4, 3] and session.shapes[session.inputs[0]][1] == 3

    def __init__(self, session: Session) -> None:
        self._session = session
        self._export = export = read_export(session)
        self.classes = export.classes
        height, width = session.shapes[session.inputs[0]][2:]
        fixed = isinstance(width, int) and isinstance(height, int)
        if not fixed:
            width, height = export.size_wh
        self._size_wh = (width, height)
        self.tuning = Tuning(
            video=ScanPlan((Pass(width * height, _VIDEO_THRESHOLD),), margin=0.15),
            still=ScanPlan((Pass(width * height, _STILL_THRESHOLD),), margin=0.2),
            confirm_score=0.4,
            largest_wh=self._size_wh if fixed or export.rt_detr else None,
        )
        half = session.types[session.inputs[0]] == "tensor(float16)"
        self._dtype = np.float16 if half else np.float32
        if export.nms_threshold is not None and export.nms_threshold > _STILL_THRESHOLD:
            log.warning(
                "%s was exported with nms=True, so it drops every box that scores under its own "
                "threshold (%g, unless exported with another conf) where pixveil hides from %g, "
                "and more will be missed; export it again without nms=True",
                *(session.path.name, export.nms_threshold, _STILL_THRESHOLD),
            )

    def detect(self, image_bgr: Image, class_ids: Sequence[int], threshold: float) -> Detections:
        height, width = image_bgr.shape[:2]
        if self._export.rt_detr:
            # It is trained on pictures that are stretched to fill its input.
            shown = resized(image_bgr, *self._size_wh)
            back_xy = (width / self._size_wh[0], height / self._size_wh[1])
        else:
            whole_cells_wh = (width + -width % _STRIDE, height + -height % _STRIDE)
            shown, scale = letterboxed(image_bgr, self.tuning.largest_wh or whole_cells_wh, _GREY)
            back_xy = (1 / scale, 1 / scale)
        feeds = {self._session.inputs[0]: rgb_planes(shown).astype(self._dtype, copy=False)}
        (output,) = self._session.run(feeds, self._session.outputs[:1])
        boxes, scores = self._decode(output[0].astype(np.float32, copy=False), list(class_ids))
        # On every frame, as a graph that selects its boxes may have shown none in the self-test.
        if fault := box_fault(boxes, scores.max(axis=1), (shown.shape[1], shown.shape[0])):
            raise self._misread(fault)
        return Detections.above(threshold, boxes, scores, class_ids).scaled(*back_xy)

    def _decode(self, table: Floats, class_ids: list[int]) -> tuple[Floats, Floats]:
        """Corners in the input's pixels, and for each box a score for each of `class_ids`."""
        count, (rows, columns) = len(self.classes), table.shape
        rt_detr, raw = self._export.rt_detr, not self._export.selects
        selected = columns == 6 and _has_class_column(table, count)
        if selected:
            # Each row names one class, and scores 0 for the others.
            stated = table[:, 4]
            scores = np.where(table[:, 5:] == class_ids, table[:, 4:5], 0)
        elif rt_detr and columns == 4 + count:
            stated, scores = table[:, 4:], table[:, 4:][:, class_ids]
        elif raw and not rt_detr and rows == 4 + count and columns > rows:
            table = table.T
            stated, scores = table[:, 4:], table[:, 4:][:, class_ids]
        elif raw and not rt_detr and columns == 5 + count:
            stated, scores = table[:, 4:], table[:, 4:5] * table[:, 5:][:, class_ids]
        else:
            cause = f"an output of {rows} by {columns} for {count} classes"
            raise ModelError(f"{self._session.path} has an unknown layout: {cause}", HINT)
        if stated.min(initial=0) < -_SCORE_SLACK or stated.max(initial=0) > 1 + _SCORE_SLACK:
            raise self._misread("its scores are not between 0 and 1")
        if rt_detr:
            return corners(table[:, :2], table[:, 2:4]) * (self._size_wh * 2), scores
        return (table[:, :4] if selected else corners(table[:, :2], table[:, 2:4])), scores

    def _misread(self, fault: str) -> ModelError:
        return ModelError(
            f"the output of {self._session.path} cannot be read: {fault}",
            f"{HINT}, and keep its metadata, which says what kind of model it is",
        )


def _has_class_column(table: Floats, classes: int) -> bool:
    """One-class YOLOv5 and two-class RT-DETR have six columns too, but their last is a score."""
    return bool(np.isin(table[:, 5], np.arange(classes)).all())
