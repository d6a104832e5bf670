"""A model is trusted only once it has found the person in a bundled picture."""

import logging

import cv2
import numpy as np

from pixveil.detect.classes import bundled, ids_named
from pixveil.detect.detections import Floats, iou
from pixveil.detect.detector import Detector, Image, resized
from pixveil.detect.models.adapters.hyperlpr import HyperLprDetector
from pixveil.detect.models.output_checks import box_fault
from pixveil.errors import ModelError

log = logging.getLogger("pixveil")

# Each subject is off centre, so exchanged axes cannot pass.
_SUBJECTS = {
    "person": ("selftest.jpg", (192.0, 38.0, 382.0, 316.0)),
    "face": ("portrait.jpg", (111.0, 40.0, 169.0, 112.0)),
    "plate": ("plate.jpg", (200.0, 150.0, 320.0, 180.0)),
}
_MIN_SCORE = 0.3  # That the known object must be detected with.
_MIN_IOU = 0.5  # Between that detection and the known box.
_FAR = 4  # Times smaller.


def bundled_picture(name: str) -> Image:
    picture = cv2.imdecode(np.frombuffer(bundled(name), np.uint8), cv2.IMREAD_COLOR)
    return np.asarray(picture, np.uint8)


def self_test(detector: Detector, name: str) -> None:
    # The plate is a drawing, which a model that was never tried on it may rightly overlook.
    subjects = ["plate"] if isinstance(detector, HyperLprDetector) else ["person", "face"]
    subject = next((each for each in subjects if ids_named(each, detector.classes)), None)
    if subject is None:
        _check_boxes(detector, name)
        log.warning("%s has no person or face class, so its boxes are only checked for sense", name)
        return
    file, expected_xyxy = _SUBJECTS[subject]
    views = [(bundled_picture(file), np.array([expected_xyxy]))]
    if ids_named("pedestrian", detector.classes):
        # A model for drones or traffic may never have seen anybody from close by.
        views.append(_from_afar(*views[0]))
    wanted = ids_named(subject, detector.classes)
    for picture, box_xyxy in views:
        found = detector.detect(picture, wanted, _MIN_SCORE)
        # Only the best box counts: a model that fires everywhere would also hit the subject.
        best = found.boxes_xyxy[np.argsort(-found.scores)[:1]]
        if (iou(best, box_xyxy) >= _MIN_IOU).any():
            return
    raise ModelError(
        f"the model {name} failed its self-test: it missed the {subject} in a test picture",
        "its weights may be damaged or belong to another network; fetch or import it again",
    )


def _check_boxes(detector: Detector, name: str) -> None:
    """The picture shows nothing that the model knows, so every candidate is taken."""
    picture = bundled_picture("selftest.jpg")
    found = detector.detect(picture, [0], 0)
    # Candidates also cover the padding of an input of fixed size.
    sides = np.maximum(picture.shape[1::-1], detector.tuning.largest_wh or 0)
    if fault := box_fault(found.boxes_xyxy, found.scores, (sides[0], sides[1])):
        raise ModelError(
            f"the model {name} failed its self-test: {fault}",
            "check how it was exported or, for Darknet, that the cfg's anchors are in pixels",
        )


def _from_afar(picture: Image, box_xyxy: Floats) -> tuple[Image, Floats]:
    height, width = (side // _FAR for side in picture.shape[:2])
    canvas = np.full_like(picture, 128)
    canvas[height : 2 * height, 2 * width : 3 * width] = resized(picture, width, height)
    return canvas, box_xyxy / _FAR + (2 * width, height) * 2
