"""Runs a model on the hidden parts of a frame alone, each enlarged to the size that suits it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np

from pixveil.detect.classes import ids_named
from pixveil.detect.detections import Detections, centres, sizes
from pixveil.detect.detector import Detector, Image, brightened, exposure_gain, resized
from pixveil.frame import PERSON, Region
from pixveil.regions.document import Box
from pixveil.regions.document_builder import box_of, overlap

_REGION_HEIGHT = (
    164  # Scanned pixels that a region is scaled to. More is slower, and little better.
)
_MIN_REGION_HEIGHT = 48  # Pixels. A shorter region is taken to be this tall.
_CONTEXT_XY = 0.15, 0.08  # Region heights of the surroundings that the model is shown too.
_MAX_HEIGHT_RATIO = 1.8  # Regions of more unequal heights get a close-up each.
_MIN_FOUND_HEIGHT = 40  # Scanned pixels. A shorter box is left to a closer view.
_SHEET_WH = 960, 576  # Scanned pixels: close-ups are laid out on sheets of at most this size,
_SHEET_STEP_WH = 160, 64  # and of few sizes, since a GPU plans anew for each.
_EDGE = 3  # Scanned pixels. A box that ends this near the edge of a close-up is cut off by it.
_MIN_EVIDENCE = 0.3  # Of the score that confirms a track.
_NMS_IOU = 0.5
_GREY = 128


@dataclass
class _CloseUp:
    box: Box
    heights: list[int]
    """Of the regions in it."""

    def size_wh(self, aspect: float) -> tuple[int, int]:
        scale = _REGION_HEIGHT / median(self.heights)
        left, top, right, bottom = self.box
        return max(1, round((right - left) * scale * aspect)), max(1, round((bottom - top) * scale))


class CloseUpSearch:
    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self._class_ids = ids_named(PERSON, detector.classes)
        self._sheet_wh = detector.tuning.largest_wh or _SHEET_WH
        # A model of one size costs the same for a half-empty sheet. Any other gets one row a sheet.
        self._fills_sheets = detector.tuning.largest_wh is not None

    def find(self, image: Image, regions: Sequence[Region], aspect: float) -> Detections:
        """The people in and around `regions`. A score of 1 would confirm a track."""
        sure, gain = self._detector.tuning.confirm_score, exposure_gain(image)
        parts = [Detections(np.zeros((0, 4)), np.zeros(0), np.zeros(0, np.intp))]
        if regions and self._detector.tuning.needs_whole_scene:
            sheets: Iterable[list[tuple[Box, Box]]] = [[self._whole_scene(image, aspect)]]
        else:
            sheets = self._sheets(self._close_ups(image, regions, aspect), aspect)
        for placed in sheets:
            used_wh = np.max([spot[2:] for _, spot in placed], axis=0)
            width, height = np.minimum(used_wh + -used_wh % _SHEET_STEP_WH, self._sheet_wh)
            sheet = np.full((height, width, 3), _GREY, np.uint8)
            for box, (left, top, right, bottom) in placed:
                scaled = resized(image[Region(*box).window], right - left, bottom - top)
                sheet[top:bottom, left:right] = brightened(scaled, gain)
            found = self._detector.detect(sheet, self._class_ids, _MIN_EVIDENCE * sure)
            parts += [_taken_back(found, box, spot, image) for box, spot in placed]
        found = Detections.joined(parts)
        return Detections(found.boxes_xyxy, found.scores / sure, found.class_ids * 0).weighted_nms(
            _NMS_IOU
        )

    def _whole_scene(self, image: Image, aspect: float) -> tuple[Box, Box]:
        """The frame's box, and that of a sheet which it fills."""
        height, width = image.shape[:2]
        pixels = self._detector.tuning.video.passes[-1].pixels
        shape_wh = np.array([width * aspect, height])
        scale = min(np.sqrt(pixels / shape_wh.prod()), *(self._sheet_wh / shape_wh))
        steps = (shape_wh * scale / _SHEET_STEP_WH).round().clip(1)
        right, bottom = (steps * _SHEET_STEP_WH).astype(int).tolist()
        return (0, 0, width, height), (0, 0, right, bottom)

    def _close_ups(self, image: Image, regions: Sequence[Region], aspect: float) -> list[_CloseUp]:
        """Neighbours of a like size share one, so that the model sees them once and together."""
        close_ups: list[_CloseUp] = []
        for region in sorted(regions, key=lambda region: region.left):
            height = max(region.bottom - region.top, _MIN_REGION_HEIGHT)
            x, y = round(_CONTEXT_XY[0] * height / aspect), round(_CONTEXT_XY[1] * height)
            around = Region(region.left - x, region.top - y, region.right + x, region.bottom + y)
            new = _CloseUp(box_of(around.clipped(image.shape[1], image.shape[0])), [height])
            for place, old in enumerate(close_ups):
                left, top = map(min, old.box[:2], new.box[:2])
                right, bottom = map(max, old.box[2:], new.box[2:])
                both = _CloseUp((left, top, right, bottom), old.heights + new.heights)
                if (
                    overlap(old.box, box_of(region))
                    and max(both.heights) < _MAX_HEIGHT_RATIO * min(both.heights)
                    and np.less_equal(both.size_wh(aspect), self._sheet_wh).all()
                ):
                    close_ups[place] = both
                    break
            else:
                close_ups.append(new)
        return close_ups

    def _sheets(self, close_ups: list[_CloseUp], aspect: float) -> Iterator[list[tuple[Box, Box]]]:
        """Each close-up's box in the frame and on its sheet, in rows with the tallest first."""
        placed: list[tuple[Box, Box]] = []
        left = top = bottom = 0
        for close_up in sorted(close_ups, key=lambda each: -each.size_wh(aspect)[1]):
            size_wh = close_up.size_wh(aspect)
            shrink = min(1, *np.divide(self._sheet_wh, size_wh).tolist())
            width, height = (max(1, int(side * shrink)) for side in size_wh)
            wasteful = not self._fills_sheets and height + _SHEET_STEP_WH[1] < bottom
            if left + width > self._sheet_wh[0] or wasteful:
                left, top = 0, bottom
            if top + height > self._sheet_wh[1] or (top and not self._fills_sheets):
                yield placed
                placed, left, top, bottom = [], 0, 0, 0
            placed.append((close_up.box, (left, top, left + width, top + height)))
            left, bottom = left + width, max(bottom, top + height)
        if placed:
            yield placed


def _taken_back(found: Detections, box: Box, spot: Box, image: Image) -> Detections:
    """Those of a sheet's detections that one close-up shows whole, in the frame's pixels."""
    middles = centres(found.boxes_xyxy)
    found = found[np.all((middles >= spot[:2]) & (middles < spot[2:]), axis=1)]
    inner = np.not_equal(box, (0, 0, image.shape[1], image.shape[0]))
    cut = ((found.boxes_xyxy - spot) * (1, 1, -1, -1) < _EDGE) & inner
    # Legs may be cut off, as a region around somebody behind a car ends above them.
    found = found[~cut[:, :3].any(axis=1) & (sizes(found.boxes_xyxy)[:, 1] >= _MIN_FOUND_HEIGHT)]
    on_sheet = found.boxes_xyxy.clip(spot[:2] * 2, spot[2:] * 2) - spot[:2] * 2
    scale = np.tile(sizes(np.array(box, float)) / sizes(np.array(spot, float)), 2)
    return found.with_boxes(on_sheet * scale + box[:2] * 2)
