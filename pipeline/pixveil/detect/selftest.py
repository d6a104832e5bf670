"""A model is trusted only once it has found the person in a bundled picture."""

import logging

import cv2
import numpy as np

from pixveil.detect.classes import bundled, ids_named
from pixveil.detect.detections import iou
from pixveil.detect.detector import Detector, Image
from pixveil.errors import ModelError

log = logging.getLogger("pixveil")

# Each subject is off centre, so exchanged axes cannot pass.
_SUBJECTS = {
    "person": ("selftest.jpg", (192.0, 38.0, 382.0, 316.0)),
    "face": ("portrait.jpg", (111.0, 40.0, 169.0, 112.0)),
}
_LEAST_SCORE = 0.3
_LEAST_OVERLAP = 0.5


def bundled_picture(name: str) -> Image:
    picture = cv2.imdecode(np.frombuffer(bundled(name), np.uint8), cv2.IMREAD_COLOR)
    return np.asarray(picture, np.uint8)


def self_test(detector: Detector, name: str) -> None:
    subject = next((each for each in _SUBJECTS if ids_named(each, detector.classes)), None)
    if subject is None:
        detector.detect(bundled_picture("selftest.jpg"), [0], _LEAST_SCORE)
        log.warning("%s has no person or face class, so it is only checked to run", name)
        return
    picture, expected_xyxy = _SUBJECTS[subject]
    wanted = ids_named(subject, detector.classes)
    found = detector.detect(bundled_picture(picture), wanted, _LEAST_SCORE)
    # Only the best box counts: a broken model that fires everywhere would also hit the subject.
    best = found.boxes_xyxy[np.argsort(-found.scores)[:1]]
    if not (iou(best, np.array([expected_xyxy])) >= _LEAST_OVERLAP).any():
        raise ModelError(
            f"the model {name} failed its self-test: it missed the {subject} in a test picture",
            "its weights may be damaged or belong to another network; fetch or import it again",
        )
