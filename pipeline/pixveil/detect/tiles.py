"""Cuts a large frame into tiles, in which small people are large enough for the model."""

import math
from dataclasses import dataclass

import numpy as np

from pixveil.detect.detections import Floats, shared_area

_OVERLAP = 96  # Scaled pixels: whoever needs a tile is whole in one of them.
_MOST_STEP = 3.0  # From one scale to the next. A model sees a wider range of sizes than this.
_INTEREST = 8


@dataclass(frozen=True, slots=True)
class Tile:
    box_xyxy: tuple[int, int, int, int]
    size_wh: tuple[int, int]
    """What it is scaled to."""
    longest: float
    """Longer boxes, in scaled pixels, are left to a coarser scale, which sees all of them."""


def tiles(
    frame_wh: tuple[int, int], aspect: float, coarse: float, fine: float, most_wh: tuple[int, int]
) -> list[Tile]:
    """Covers the frame at the scale `fine`, and at any that are needed from there to `coarse`."""
    levels = math.ceil(math.log(fine / coarse, _MOST_STEP))
    step = (fine / coarse) ** (1 / levels)
    return [
        Tile((left, top, right, bottom), (width, height), _OVERLAP * step)
        for scale in (coarse * step**level for level in range(1, levels + 1))
        for top, bottom, height in _spans(frame_wh[1], scale, most_wh[1])
        for left, right, width in _spans(frame_wh[0], scale * aspect, most_wh[0])
    ]


def _spans(length: int, scale: float, most: int) -> list[tuple[int, int, int]]:
    """Start, stop and scaled length of the fewest equal spans that overlap enough."""
    overlap = min(_OVERLAP, most // 3)
    count = max(1, math.ceil((length * scale - overlap) / (most - overlap)))
    scaled = min(math.ceil(((length * scale - overlap) / count + overlap) / 32) * 32, most)
    span = max(1, min(round(scaled / scale), length))
    starts = np.linspace(0, length - span, count).round().astype(int).tolist()
    return [(start, start + span, scaled) for start in starts]


class Rota:
    """Takes every tile of a video in turn, and those with something in them far more often."""

    def __init__(self, every: list[Tile]) -> None:
        self._tiles = every
        self._boxes_xyxy = np.array([tile.box_xyxy for tile in every], float).reshape(-1, 4)
        self._waited = np.zeros(len(every))

    def __len__(self) -> int:
        return len(self._tiles)

    def next(self, count: int, wanted_xyxy: Floats) -> list[Tile]:
        weights = np.ones(len(self._tiles))
        if len(self._tiles) and len(wanted_xyxy):
            # Of the tiles that hold most of a box, the last is the finest.
            held = shared_area(wanted_xyxy, self._boxes_xyxy).round()[:, ::-1]
            weights[len(weights) - 1 - held.argmax(axis=1)] = max(_INTEREST, len(weights) / 2)
        self._waited += weights
        chosen = np.argsort(-self._waited, kind="stable")[:count]
        self._waited[chosen] = 0
        return [self._tiles[at] for at in chosen]
