"""Looks at one frame with one model: whole at a few sizes, and in tiles if that is too coarse."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from pixveil.detect.classes import class_ids, ids_named
from pixveil.detect.detections import Detections, Floats, shared_area, sizes
from pixveil.detect.detector import Detector, Image, brightened, dimness, resized
from pixveil.detect.presets import Preset
from pixveil.detect.tiles import Tile, tiles
from pixveil.frame import Frame

_CELL = 32
_SAME_OBJECT_IOU = 0.5
_SMALL_SHARE = 0.01  # Of the scanned area.
_ALWAYS_CREDIBLE = 0.1
_STANDING_SHAPE = 2.75  # Height over width.
_MOST_UNSEEN = 0.05  # Of the scanned side.
_WORTH_TILING = 1.4  # Times the scale of the whole frame.
_TILE_DOUBT = 0.03
_MOST_TILED_PIXELS = 3840 * 2160
_TILE_WH = {True: (640, 480), False: (1056, 800)}  # For video, and for stills.


@dataclass(frozen=True, slots=True)
class Sighting:
    box_xyxy: Floats
    score: float
    label: str
    margin: float
    weight: float
    """Evidence that this is somebody in their own right; 1 is enough."""


class Scanner:
    def __init__(
        self, detector: Detector, classes: Sequence[str], preset: Preset, *, video: bool
    ) -> None:
        self._detector = detector
        self._tuning = detector.tuning
        self._effort = detector.tuning.video if video else detector.tuning.still
        if not video and not preset.exhaustive:
            self._effort = detector.tuning.quick_still or self._effort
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
        excess = (
            frame.width * aspect * frame.height / (_MOST_TILED_PIXELS * self._preset.tiles**0.5)
        )
        fine = self._tuning.finest * self._effort.tile_scale / math.sqrt(max(excess, 1))
        if fine < _WORTH_TILING * coarse:
            if not enlarged or coarse > _WORTH_TILING * fine:
                return []
            fine = _WORTH_TILING * coarse
        most_wh = self._tuning.largest_wh or _TILE_WH[self._video]
        return tiles((frame.width, frame.height), aspect, coarse, fine, most_wh)

    def scan(self, frame: Frame, image_bgr: Image, chosen: Sequence[Tile]) -> list[Sighting]:
        gain = dimness(image_bgr)
        parts = []
        for scan_pass, size_wh in zip(self._effort.passes, self._sizes(frame), strict=True):
            whole = Tile((0, 0, frame.width, frame.height), size_wh, math.inf)
            parts.append(
                self._run(image_bgr, gain, whole, scan_pass.threshold, scan_pass.least_length)
            )
        # Tiles multiply the area, and with it the false alarms.
        threshold = self._effort.passes[-1].threshold + _TILE_DOUBT
        parts += [self._run(image_bgr, gain, tile, threshold) for tile in chosen]
        found = Detections.joined(parts)
        found = replace(found, class_ids=self._merged_ids[found.class_ids]).merged(_SAME_OBJECT_IOU)
        weights = found.scores / self._tuning.sure * ~_repeats(found)
        margin = self._effort.margin * self._preset.margin
        rows = zip(found.boxes_xyxy, found.scores, found.class_ids, weights, strict=True)
        return [
            Sighting(box, float(score), self._labels[class_id], margin, float(weight))
            for box, score, class_id, weight in rows
        ]

    def _sizes(self, frame: Frame) -> list[tuple[int, int]]:
        *coarse, finest = (scan_pass.pixels for scan_pass in self._effort.passes)
        areas = [*coarse, round(finest * self._preset.pixels)]
        return [fitted_size(frame, pixels, self._tuning.largest_wh) for pixels in areas]

    def _run(
        self, image_bgr: Image, gain: float, tile: Tile, threshold: float, shortest: int = 0
    ) -> Detections:
        (left, top, right, bottom), (width, height) = tile.box_xyxy, tile.size_wh
        scaled = brightened(resized(image_bgr[top:bottom, left:right], width, height), gain)
        found = self._detector.detect(scaled, self._class_ids, threshold)
        lengths = sizes(found.boxes_xyxy).max(axis=1)
        found = found[(lengths >= shortest) & (lengths <= tile.longest) & (lengths > 0)]
        found = _credible(found, width * height, threshold)
        if self._effort.completes_people:
            found = _completed(found, width * height, self._person_ids)
        found = found.scaled((right - left) / width, (bottom - top) / height)
        return found.with_boxes(found.boxes_xyxy + np.array([left, top] * 2))


def fitted_size(
    frame: Frame, pixels: int, most_wh: tuple[int, int] | None = None
) -> tuple[int, int]:
    """About `pixels` in the shape that the frame is displayed in, in whole cells of the model.

    Rounding stretches the picture by a few percent, which costs less than padding would.
    """
    shape = frame.width * float(frame.pixel_aspect) / frame.height
    cells = pixels // _CELL**2
    columns, rows = (min(max(round(math.sqrt(cells * s)), 1), cells) for s in (shape, 1 / shape))
    width, height = columns * _CELL, rows * _CELL
    shrink = min(most_wh[0] / width, most_wh[1] / height, 1) if most_wh else 1
    return max(1, round(width * shrink)), max(1, round(height * shrink))


def _credible(found: Detections, area: int, threshold: float) -> Detections:
    """A false alarm costs its area, so a larger box needs a higher score, up to a limit."""
    share = sizes(found.boxes_xyxy).prod(axis=1) / area
    needed = np.minimum(threshold * share / _SMALL_SHARE, _ALWAYS_CREDIBLE)
    return found[found.scores >= np.maximum(needed, threshold)]


def _completed(found: Detections, area: int, person_ids: Sequence[int]) -> Detections:
    """A small, squat person is often one end of somebody who stands behind a sign or a car."""
    width, height = sizes(found.boxes_xyxy).T
    chosen = np.isin(found.class_ids, person_ids) & (width * height < _SMALL_SHARE * area)
    unseen = (_STANDING_SHAPE * width - height).clip(0, _MOST_UNSEEN * math.sqrt(area))
    return found.with_boxes(found.boxes_xyxy + np.outer(unseen * chosen, (0, -1, 0, 1)))


def _repeats(found: Detections) -> NDArray[np.bool_]:
    """Which boxes, given best first, show a part of a better one, or it and its surroundings."""
    boxes = found.boxes_xyxy
    areas, lengths = sizes(boxes).prod(axis=1), sizes(boxes).max(axis=1)
    nested = shared_area(boxes, boxes) > 0.7 * np.minimum.outer(areas, areas)
    # Somebody much smaller is somebody further away.
    related = (lengths[:, None] > 0.4 * lengths) & (found.class_ids[:, None] == found.class_ids)
    return np.asarray(np.tril(nested & related, -1).any(axis=1))
