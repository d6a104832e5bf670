"""Cuts a large frame into tiles, in which small people are large enough for the model."""

import math
from dataclasses import dataclass

import numpy as np

from pixveil.detect.detections import Floats, intersection_area

_OVERLAP = 96  # Scaled pixels: whoever needs a tile is whole in one of them.
_MAX_SCALE_STEP = 3.0  # Ratio of one scale to the next. A model detects a wider range of sizes.
_INTEREST_DECAY = 0.97  # Share of a tile's interest that outlasts a scan with nobody small in it.
_MIN_PRIORITY = 8  # Times as fast as an empty tile that one with a track or motion comes due.


@dataclass(frozen=True, slots=True)
class Tile:
    box_xyxy: tuple[int, int, int, int]
    size_wh: tuple[int, int]
    """What it is scaled to."""
    max_length: float
    """Longer boxes, in scaled pixels, are left to a coarser scale, which sees all of them."""


def tiles(
    frame_wh: tuple[int, int], aspect: float, coarse: float, fine: float, max_wh: tuple[int, int]
) -> list[Tile]:
    """Tiles the frame at the scale `fine`, and at any that are needed from there to `coarse`."""
    levels = math.ceil(math.log(fine / coarse, _MAX_SCALE_STEP))
    step = (fine / coarse) ** (1 / levels)
    return [
        Tile((left, top, right, bottom), (width, height), _OVERLAP * step)
        for scale in (coarse * step**level for level in range(1, levels + 1))
        for top, bottom, height in _spans(frame_wh[1], scale, max_wh[1])
        for left, right, width in _spans(frame_wh[0], scale * aspect, max_wh[0])
    ]


def _spans(length: int, scale: float, max_length: int) -> list[tuple[int, int, int]]:
    """Start, stop and scaled length of the fewest equal spans that overlap enough."""
    overlap = min(_OVERLAP, max_length // 3)
    count = max(1, math.ceil((length * scale - overlap) / (max_length - overlap)))
    scaled = min(math.ceil(((length * scale - overlap) / count + overlap) / 32) * 32, max_length)
    span = max(1, min(round(scaled / scale), length))
    starts = np.linspace(0, length - span, count).round().astype(int).tolist()
    return [(start, start + span, scaled) for start in starts]


class TileSchedule:
    """Takes every tile of a video in turn, and far more often those where small people appear."""

    def __init__(self, all_tiles: list[Tile]) -> None:
        self._tiles = all_tiles
        self._boxes_xyxy = np.array([tile.box_xyxy for tile in all_tiles], float).reshape(-1, 4)
        self._waited = np.zeros(len(all_tiles))
        self._interest = np.zeros(len(all_tiles))  # from 0 to 1

    def __len__(self) -> int:
        return len(self._tiles)

    def next(self, count: int, wanted_xyxy: Floats, evidences: Floats) -> list[Tile]:
        """The `count` tiles that have waited longest. Those with the wanted boxes wait faster."""
        present = np.zeros(len(self._tiles))
        if len(self._tiles) and len(wanted_xyxy):
            # Of the tiles that hold most of a box, the last is the finest.
            overlaps = intersection_area(wanted_xyxy, self._boxes_xyxy).round()[:, ::-1]
            np.add.at(present, len(present) - 1 - overlaps.argmax(axis=1), evidences)
        self._interest = np.maximum(_INTEREST_DECAY * self._interest, present.clip(max=1))
        self._waited += 1 + self._interest * max(_MIN_PRIORITY, len(self._tiles) / 2)
        chosen = np.argsort(-self._waited, kind="stable")[:count]
        self._waited[chosen] = 0
        return [self._tiles[at] for at in chosen]
