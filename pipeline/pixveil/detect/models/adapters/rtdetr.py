"""RT-DETR for COCO's classes, from its authors' exporter or from Hugging Face's."""

from collections.abc import Sequence

import numpy as np

from pixveil.detect.classes import coco_classes
from pixveil.detect.detections import Detections, Floats, corners
from pixveil.detect.detector import Image, Pass, ScanPlan, Tuning, resized, rgb_planes
from pixveil.detect.models.adapters.darknet import sigmoid
from pixveil.detect.models.runtime import Session
from pixveil.errors import ModelError

_TRAINED_SIDE = 640  # Pixels, for an export that leaves its size open.
_VIDEO_THRESHOLD = 0.2  # Its scores estimate a box's IoU, and noise scores far above 0.
_STILL_THRESHOLD = 0.15


class RtDetrDetector:
    """The authors' graph selects its best boxes, and scales them to a size that it is given."""

    _IMAGE = "images"

    @staticmethod
    def fits(session: Session) -> bool:
        names = sorted(session.inputs), sorted(session.outputs)
        return names == (["images", "orig_target_sizes"], ["boxes", "labels", "scores"])

    def __init__(self, session: Session) -> None:
        self._session = session
        declared = session.shapes[self._IMAGE][-2:]
        height, width = (side if isinstance(side, int) else _TRAINED_SIDE for side in declared)
        self._size_wh = (width, height)
        self.classes = coco_classes()
        self.tuning = Tuning(
            video=ScanPlan((Pass(width * height, _VIDEO_THRESHOLD),), margin=0.15),
            still=ScanPlan((Pass(width * height, _STILL_THRESHOLD),), margin=0.2),
            confirm_score=0.5,
            finest=0.7,
            largest_wh=self._size_wh,
        )

    def detect(self, image_bgr: Image, class_ids: Sequence[int], threshold: float) -> Detections:
        # It is trained on pictures that are stretched to fill its input.
        shares_xyxy, scores = self._run(rgb_planes(resized(image_bgr, *self._size_wh)))
        found = Detections.above(threshold, shares_xyxy, scores[:, list(class_ids)], class_ids)
        return found.scaled(image_bgr.shape[1], image_bgr.shape[0])

    def _run(self, planes: Floats) -> tuple[Floats, Floats]:
        """Corners from 0 to 1, and for each box a score for every class."""
        # With a square, it does not matter whether the graph takes the width or the height first.
        feeds = {"images": planes, "orig_target_sizes": np.full((1, 2), _TRAINED_SIDE, np.int64)}
        labels, boxes, scores = self._session.run(feeds, ["labels", "boxes", "scores"])
        named = labels.reshape(-1, 1) == np.arange(len(self.classes))
        if not named.any(axis=1).all():
            raise self._other_classes()
        return boxes.reshape(-1, 4) / _TRAINED_SIDE, named * scores.reshape(-1, 1)

    def _other_classes(self) -> ModelError:
        return ModelError(
            f"{self._session.path} does not give boxes for the 80 COCO classes",
            "other classes need an Ultralytics export, which names them; "
            "for the original DETR, use --model detr-resnet-50",
        )


class HuggingFaceRtDetrDetector(RtDetrDetector):
    """Hugging Face's graph gives every query's logits, and its centre and size from 0 to 1."""

    _IMAGE = "pixel_values"

    @staticmethod
    def fits(session: Session) -> bool:
        return session.inputs == ["pixel_values"] and {"logits", "pred_boxes"} <= {*session.outputs}

    def _run(self, planes: Floats) -> tuple[Floats, Floats]:
        logits, boxes = self._session.run({"pixel_values": planes}, ["logits", "pred_boxes"])
        if logits.shape[-1] != len(self.classes):
            raise self._other_classes()
        return corners(boxes[0, :, :2], boxes[0, :, 2:]), sigmoid(logits[0])
