"""A model is trusted only once it has found the person in a bundled picture."""

import logging

import cv2
import numpy as np

from pixveil.detect.classes import bundled, ids_named
from pixveil.detect.detections import iou
from pixveil.detect.detector import Detector
from pixveil.errors import ModelError

log = logging.getLogger("pixveil")

# The picture is not square and he stands to one side, so exchanged axes cannot pass.
PERSON_XYXY = np.array([[192.0, 38.0, 382.0, 316.0]])
_LEAST_SCORE = 0.3
_LEAST_OVERLAP = 0.5


def self_test(detector: Detector, name: str) -> None:
    picture = cv2.imdecode(np.frombuffer(bundled("selftest.jpg"), np.uint8), cv2.IMREAD_COLOR)
    person = ids_named("person", detector.classes)
    found = detector.detect(np.asarray(picture, np.uint8), person or [0], _LEAST_SCORE)
    if not person:
        log.warning("%s has no person class, so the self-test shows only that it runs", name)
        return
    # Only the best box counts: a broken model that fires everywhere would also hit him.
    best = found.boxes_xyxy[np.argsort(-found.scores)[:1]]
    if not (iou(best, PERSON_XYXY) >= _LEAST_OVERLAP).any():
        raise ModelError(
            f"the model {name} failed its self-test: it did not find the person in a test picture",
            "its weights may be damaged or belong to another network; fetch or import it again",
        )
