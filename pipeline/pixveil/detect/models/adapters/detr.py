"""DETR as `convert.detr` builds it: 100 boxes, each with a score for every COCO class."""

from collections.abc import Sequence

from pixveil.detect.classes import coco_classes
from pixveil.detect.detections import Detections, corners
from pixveil.detect.detector import Image, Pass, ScanPlan, Tuning, rgb_planes
from pixveil.detect.models.runtime import Session

METADATA_KEY = "pixveil.detr"


class DetrDetector:
    tuning = Tuning(
        video=ScanPlan((Pass(640 * 480, 0.3),), margin=0.16),
        still=ScanPlan((Pass(1056 * 800, 0.02),), margin=0.25, completes_people=True),
        confirm_score=0.7,
        finest=0.7,
        needs_whole_scene=True,
    )

    @staticmethod
    def fits(session: Session) -> bool:
        return METADATA_KEY in session.metadata

    def __init__(self, session: Session) -> None:
        self._session = session
        self.classes = coco_classes()

    def detect(self, image_bgr: Image, class_ids: Sequence[int], threshold: float) -> Detections:
        boxes, scores = self._session.run({"image": rgb_planes(image_bgr)}, ["boxes", "scores"])
        height, width = image_bgr.shape[:2]
        shares_xyxy = corners(boxes[:, :2], boxes[:, 2:])
        found = Detections.above(threshold, shares_xyxy, scores[:, list(class_ids)], class_ids)
        return found.scaled(width, height)
