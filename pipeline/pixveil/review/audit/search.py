"""Searches one picture for people whose heads show: a sweep of it all, then close-ups."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pixveil.detect.classes import class_ids
from pixveil.detect.detections import (
    Detections,
    Floats,
    centres,
    intersection_area,
    iou,
    sizes,
    stacked,
)
from pixveil.detect.detector import Detector, Image, brightened, exposure_gain, resized
from pixveil.detect.models.adapters.detr import DetrDetector
from pixveil.detect.scanner import fitted_size
from pixveil.detect.tiles import Tile, tiles
from pixveil.frame import Frame
from pixveil.review.audit.covers import GREY, find_covers, head_shows

_CELL = 32  # Scanned pixels: the models' stride.
_MAX_PASS_WH = (1216, 800)  # Scanned pixels. A larger sweep is cut into tiles.
_MAX_SWEEP_PIXELS = 3840 * 2160  # A larger frame is swept at a lower scale, to bound the cost.
_MAX_ZOOM = 3.0  # Enlarging a small picture further shows a model nothing new.
_NMS_IOU = 0.4  # Boxes with a higher IoU are one person.
_MATCH_IOU = 0.3  # A close-up's box with a lower IoU is not the candidate's.
_MIN_CLEAR_LENGTH = 40  # Pixels. A shorter person has a head of under 7, too few to know them by.
_PART_SHARE = 0.8  # Of a box. With more inside a larger one, it is part of that person.
_CONTEXT = 2.5  # The side of a close-up, in lengths of the candidate.
_NOBODY = Detections(np.zeros((0, 4)), np.zeros(0), np.zeros(0, np.intp))


@dataclass(frozen=True, slots=True)
class Effort:
    """How a kind of model is used, which depends on its cost and on what its scores mean."""

    seconds: float
    """Between the sweeps of a video."""
    spots: int
    """Close-ups between two sweeps; see `sampling.looks`."""
    pixels: int
    """The area that a video's frame is scaled to. A photo gets twice as much."""
    min_scale: float
    """A large frame is shrunk no further than this."""
    close_up: int
    """The side of a close-up, in scanned pixels."""
    candidate: float
    """The score in a sweep that earns a close-up."""
    confirm: float
    """The geometric mean of the two scores from which somebody is reported."""
    sure: float
    """The score in a sweep that needs no close-up."""
    sees_every_size: bool = False
    """Whether one fine pass also finds people who fill the frame."""


_DETR = Effort(
    seconds=1.0,
    spots=1,
    pixels=768 * 576,
    min_scale=0.55,
    close_up=320,
    candidate=0.55,
    confirm=0.75,
    sure=0.98,
    sees_every_size=True,
)
_YOLO = Effort(
    seconds=0.5,
    spots=4,
    pixels=1152 * 864,
    min_scale=1.0,
    close_up=256,
    candidate=0.1,
    confirm=0.3,
    sure=0.8,
)


class PublicPicture:
    """A frame as the model sees it: brightened if dark, and with every cover a plain grey."""

    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        self.bgr = frame.bgr()
        self.covers = find_covers(self.bgr)

    @cached_property
    def for_model(self) -> Image:
        # Bright noise must not hide that the scene around it is dark.
        scene = self.bgr[::8, ::8][self.covers[::8, ::8] == 0]
        gain = exposure_gain(scene[:, None]) if len(scene) else 1.0
        return np.where(self.covers[..., None], np.uint8(GREY), brightened(self.bgr, gain))


class Searcher:
    def __init__(self, detector: Detector, effort: Effort | None = None) -> None:
        self.effort = effort or (_DETR if isinstance(detector, DetrDetector) else _YOLO)
        self._detector = detector
        self._class_ids = class_ids(["person"], detector.classes)

    def sweep(self, picture: PublicPicture, *, still: bool) -> Detections:
        """Everybody whose head shows."""
        windows = self._windows(picture.frame, self.effort.pixels * (2 if still else 1))
        candidates = _merged([self._detect(picture, window) for window in windows])
        return self._confirmed(picture, candidates)

    def search_spots(self, picture: PublicPicture, boxes_xyxy: Sequence[Floats]) -> Detections:
        """Everybody whose head shows, in some boxes of about a person's size."""
        windows = [self._close_up(picture.frame, box) for box in boxes_xyxy]
        found = _merged([self._detect(picture, window) for window in windows])
        inside = intersection_area(found.boxes_xyxy, stacked(boxes_xyxy)).any(axis=1)
        return self._confirmed(picture, found[np.asarray(inside)])

    def is_clear(self, box_xyxy: Floats, score: float) -> bool:
        """False for a figure that is both tiny and doubtful, which does not fail an audit."""
        return bool(sizes(box_xyxy).max() >= _MIN_CLEAR_LENGTH or score >= self.effort.sure)

    def _confirmed(self, picture: PublicPicture, candidates: Detections) -> Detections:
        """Looks again at each, enlarged and centred. Scenery seldom fools a model both times."""
        scores = candidates.scores.copy()
        for at in np.flatnonzero(scores < self.effort.sure):
            box = candidates.boxes_xyxy[at]
            again = self._detect(picture, self._close_up(picture.frame, box))
            same = iou(again.boxes_xyxy, box[None])[:, 0] > _MATCH_IOU
            scores[at] = math.sqrt(scores[at] * again.scores[same].max(initial=0))
        found = replace(candidates, scores=scores)[scores >= self.effort.confirm]
        return _without_parts(found)

    def _detect(self, picture: PublicPicture, window: Tile) -> Detections:
        (left, top, right, bottom), (width, height) = window.box_xyxy, window.size_wh
        if picture.covers[top:bottom, left:right].all():
            return _NOBODY
        image = resized(picture.for_model[top:bottom, left:right], width, height)
        found = self._detector.detect(image, self._class_ids, self.effort.candidate)
        found = found[sizes(found.boxes_xyxy).max(axis=1) <= window.max_length]
        found = found.scaled((right - left) / width, (bottom - top) / height)
        boxes = found.boxes_xyxy + np.array([left, top] * 2)
        boxes = boxes.clip(0, [picture.frame.width, picture.frame.height] * 2)
        shows = [sizes(box).min() >= 1 and head_shows(box, picture.covers) for box in boxes]
        return Detections(boxes, found.scores, np.zeros(len(found), np.intp))[np.array(shows, bool)]

    def _windows(self, frame: Frame, pixels: int) -> list[Tile]:
        tuning, aspect = self._detector.tuning, float(frame.pixel_aspect)
        area = frame.width * aspect * frame.height
        scale = max(min(math.sqrt(pixels / area), _MAX_ZOOM), self.effort.min_scale)
        scale = min(scale, self.effort.min_scale * math.sqrt(_MAX_SWEEP_PIXELS / area))

        def whole(pixels: float) -> Tile:
            size_wh = fitted_size(frame, max(round(pixels), _CELL**2), tuning.largest_wh)
            return Tile((0, 0, frame.width, frame.height), size_wh, math.inf)

        if self.effort.sees_every_size and area * scale**2 <= math.prod(_MAX_PASS_WH):
            return [whole(area * scale**2)]
        windows = [whole(each.pixels) for each in tuning.video.passes]
        coarse = windows[-1].size_wh[1] / frame.height
        if scale > coarse:
            max_wh = tuning.largest_wh or _MAX_PASS_WH
            windows += tiles((frame.width, frame.height), aspect, coarse, scale, max_wh)
        return windows

    def _close_up(self, frame: Frame, box_xyxy: Floats) -> Tile:
        stretch = np.array([float(frame.pixel_aspect), 1])
        frame_wh = np.array([frame.width, frame.height])
        side = max(_CONTEXT * (sizes(box_xyxy) * stretch).max(), _CELL)
        crop_wh = np.minimum(side / stretch, frame_wh).round().clip(1)
        corner = (centres(box_xyxy) - crop_wh / 2).round().clip(0, frame_wh - crop_wh)
        left, top, right, bottom = np.concatenate([corner, corner + crop_wh]).astype(int).tolist()
        cells = (crop_wh * stretch * self.effort.close_up / side / _CELL).round().clip(1)
        width, height = (cells * _CELL).astype(int).tolist()
        return Tile((left, top, right, bottom), (width, height), math.inf)


def _merged(parts: Sequence[Detections]) -> Detections:
    return Detections.joined(parts).weighted_nms(_NMS_IOU)


def _without_parts(found: Detections) -> Detections:
    """Drops each box that lies inside a larger one, which covers it if it is fed back."""
    areas = sizes(found.boxes_xyxy).prod(axis=1)
    inside = intersection_area(found.boxes_xyxy, found.boxes_xyxy) > _PART_SHARE * areas[:, None]
    return found[~(inside & (areas[:, None] < areas)).any(axis=1)]
