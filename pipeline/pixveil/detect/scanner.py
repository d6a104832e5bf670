"""A scan: one model run on one frame at several scales, whole and in tiles, then NMS."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from pixveil.detect.classes import class_ids, ids_named
from pixveil.detect.detections import Detections, Floats, intersection_area, sizes
from pixveil.detect.detector import Detector, Image, brightened, exposure_gain, resized
from pixveil.detect.presets import Preset
from pixveil.detect.tiles import Tile, tiles
from pixveil.frame import Frame

_CELL = 32  # Scanned pixels: the models' stride, which input sides are multiples of.
_NMS_IOU = 0.5  # Boxes of one class with a higher IoU are merged.
_SMALL_SHARE = 0.01  # Of the scanned area. A larger box needs a higher score.
_MAX_AREA_THRESHOLD = 0.1  # The score that is enough for a box of any area.
_STANDING_ASPECT = 2.75  # Height over width. A squatter small person may be partly occluded.
_MAX_OCCLUDED_SHARE = 0.05  # Of the scanned side: the most added above and below such a person.
_MIN_TILE_ZOOM = 1.4  # Times the scale of the whole frame. Less is not worth tiling.
_TILE_THRESHOLD_RISE = 0.03  # Added to the score that a box in a tile needs.
_MIN_TILE_THRESHOLD = 0.05  # The least score that it needs.
_MAX_TILED_PIXELS = 3840 * 2160  # A larger frame is tiled at a lower scale, to bound the cost.
_VIDEO_TILE_WH = (640, 480)  # Scanned pixels: the largest tile of a video.
_STILL_TILE_WH = (1056, 800)  # Scanned pixels: the largest tile of a still.
_NESTED_SHARE = 0.7  # Of the smaller box. With more inside the other, one may be a duplicate.
_MIN_DUPLICATE_LENGTH = 0.4  # Of the better box's length. A shorter box is somebody else.


@dataclass(frozen=True, slots=True)
class Detection:
    """One object that a scan found, in the frame's pixels."""

    box_xyxy: Floats
    score: float
    label: str
    margin: float
    evidence: float
    """That this is a person in their own right, not a duplicate or noise. 1 confirms a track."""


class Run(NamedTuple):
    """One run of the model. The limits are those of `Pass`."""

    tile: Tile
    threshold: float
    min_length: int = 0


class Memory(Protocol):
    """Keeps what was found in a tile, for as long as the tile shows the same."""

    def recall(self, runs: Sequence[Run]) -> dict[Run, Detections]: ...

    def keep(self, results: dict[Run, Detections]) -> None: ...


class Scanner:
    def __init__(
        self, detector: Detector, classes: Sequence[str], preset: Preset, *, video: bool
    ) -> None:
        self._detector = detector
        self._tuning = detector.tuning
        self._plan = detector.tuning.video if video else detector.tuning.still
        if not video and not preset.exhaustive:
            self._plan = detector.tuning.quick_still or self._plan
        self._preset = preset
        self._video = video
        self._class_ids = class_ids(classes, detector.classes)
        self._person_ids = ids_named("person", detector.classes)
        self._labels = list(detector.classes)
        self._merged_ids = np.arange(len(detector.classes))
        if self._person_ids and set(self._person_ids) <= set(self._class_ids):
            # Somebody who is both a `pedestrian` and one of the `people` is one person.
            self._merged_ids[self._person_ids] = self._person_ids[0]
            self._labels[self._person_ids[0]] = "person"

    def scale(self, frame: Frame) -> float:
        """That of the finest pass over the whole frame."""
        return self._sizes(frame)[-1][1] / frame.height

    def tiles(self, frame: Frame, *, enlarged: bool = False) -> list[Tile]:
        """`enlarged` asks for tiles even of a frame that the model sees at its full size."""
        aspect, coarse = float(frame.pixel_aspect), self.scale(frame)
        excess = frame.width * aspect * frame.height / (_MAX_TILED_PIXELS * self._preset.tiles**0.5)
        fine = self._tuning.finest * self._plan.tile_scale / math.sqrt(max(excess, 1))
        if fine < _MIN_TILE_ZOOM * coarse:
            # The whole-frame pass is fine enough, so tile only on request, and never a frame
            # that the pass already enlarges well beyond what the model needs.
            if not enlarged or coarse > _MIN_TILE_ZOOM * fine:
                return []
            fine = _MIN_TILE_ZOOM * coarse
        max_wh = self._tuning.largest_wh or (_VIDEO_TILE_WH if self._video else _STILL_TILE_WH)
        return tiles((frame.width, frame.height), aspect, coarse, fine, max_wh)

    def scan(
        self, frame: Frame, chosen: Sequence[Tile], memory: Memory | None = None
    ) -> list[Detection]:
        whole = 0, 0, frame.width, frame.height
        runs = [
            Run(Tile(whole, size_wh, math.inf), each.threshold, each.min_length)
            for each, size_wh in zip(self._plan.passes, self._sizes(frame), strict=True)
        ]
        # Tiles multiply the area, and with it the false positives.
        threshold = max(self._plan.passes[-1].threshold + _TILE_THRESHOLD_RISE, _MIN_TILE_THRESHOLD)
        runs += [Run(tile, threshold) for tile in chosen]
        parts = memory.recall(runs) if memory else {}
        if due := [run for run in runs if run not in parts]:
            image_bgr = frame.bgr()
            gain = exposure_gain(image_bgr)
            fresh = {run: self._run(image_bgr, gain, run) for run in due}
            if memory:
                memory.keep(fresh)
            parts |= fresh
        found = Detections.joined([parts[run] for run in runs])
        found = replace(found, class_ids=self._merged_ids[found.class_ids]).weighted_nms(_NMS_IOU)
        evidences = found.scores / self._tuning.confirm_score
        evidences[_nested_duplicates(found)] = 0  # Still covered, but it confirms no track.
        margin = self._plan.margin * self._preset.margin
        rows = zip(found.boxes_xyxy, found.scores, found.class_ids, evidences, strict=True)
        return [
            Detection(box, float(score), self._labels[class_id], margin, float(evidence))
            for box, score, class_id, evidence in rows
        ]

    def _sizes(self, frame: Frame) -> list[tuple[int, int]]:
        *coarse, finest = (scan_pass.pixels for scan_pass in self._plan.passes)
        areas = [*coarse, round(finest * self._preset.pixels)]
        return [fitted_size(frame, pixels, self._tuning.largest_wh) for pixels in areas]

    def _run(self, image_bgr: Image, gain: float, run: Run) -> Detections:
        tile, threshold, min_length = run
        (left, top, right, bottom), (width, height) = tile.box_xyxy, tile.size_wh
        scaled = resized(image_bgr[top:bottom, left:right], width, height, exact=not self._video)
        found = self._detector.detect(brightened(scaled, gain), self._class_ids, threshold)
        lengths = sizes(found.boxes_xyxy).max(axis=1)
        found = found[(lengths >= min_length) & (lengths <= tile.max_length) & (lengths > 0)]
        found = _filter_by_area(found, width * height, threshold)
        if self._plan.completes_people:
            found = _extend_occluded(found, width * height, self._person_ids)
        found = found.scaled((right - left) / width, (bottom - top) / height)
        return found.with_boxes(found.boxes_xyxy + np.array([left, top] * 2))


def fitted_size(
    frame: Frame, pixels: int, max_wh: tuple[int, int] | None = None
) -> tuple[int, int]:
    """About `pixels` in the shape that the frame is displayed in, in whole cells of the model.

    Rounding stretches the picture by a few percent, which costs less than padding would.
    """
    shape = frame.width * float(frame.pixel_aspect) / frame.height
    cells = pixels // _CELL**2
    columns, rows = (min(max(round(math.sqrt(cells * s)), 1), cells) for s in (shape, 1 / shape))
    width, height = columns * _CELL, rows * _CELL
    shrink = min(max_wh[0] / width, max_wh[1] / height, 1) if max_wh else 1
    return max(1, round(width * shrink)), max(1, round(height * shrink))


def _filter_by_area(found: Detections, area: int, threshold: float) -> Detections:
    """A false positive costs its area, so a larger box needs a higher score, up to a limit."""
    share = sizes(found.boxes_xyxy).prod(axis=1) / area
    needed = np.minimum(threshold * share / _SMALL_SHARE, _MAX_AREA_THRESHOLD)
    return found[found.scores >= np.maximum(needed, threshold)]


def _extend_occluded(found: Detections, area: int, person_ids: Sequence[int]) -> Detections:
    """A small, squat person is often one end of somebody who stands behind a sign or a car."""
    width, height = sizes(found.boxes_xyxy).T
    chosen = np.isin(found.class_ids, person_ids) & (width * height < _SMALL_SHARE * area)
    occluded = (_STANDING_ASPECT * width - height).clip(0, _MAX_OCCLUDED_SHARE * math.sqrt(area))
    occluded[~chosen] = 0
    return found.with_boxes(found.boxes_xyxy + np.outer(occluded, (0, -1, 0, 1)))


def _nested_duplicates(found: Detections) -> NDArray[np.bool_]:
    """Which boxes, given best first, show a part of a better one, or it and its surroundings."""
    boxes = found.boxes_xyxy
    areas, lengths = sizes(boxes).prod(axis=1), sizes(boxes).max(axis=1)
    nested = intersection_area(boxes, boxes) > _NESTED_SHARE * np.minimum.outer(areas, areas)
    # Somebody much smaller is somebody further away.
    related = (lengths[:, None] > _MIN_DUPLICATE_LENGTH * lengths) & (
        found.class_ids[:, None] == found.class_ids
    )
    return np.asarray(np.tril(nested & related, -1).any(axis=1))
