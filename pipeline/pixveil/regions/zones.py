"""Areas that the operator wants always hidden, or never."""

import csv
import logging
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import dropwhile
from pathlib import Path

from pixveil.errors import BadInput
from pixveil.frame import ZONE, Frame, Region
from pixveil.regions.finder import Finder, VideoFile
from pixveil.regions.table import is_title, number, rows, split

log = logging.getLogger("pixveil")

_KINDS = {"always": True, "never": False}
_COLUMNS = ("left", "top", "width", "height")
_HINT = "each row is always or never, then left,top,width,height, in pixels from 0 or as 25%"


@dataclass(frozen=True, slots=True)
class Zone:
    hidden: bool
    place: str
    measures: tuple[tuple[float, bool], ...]
    """Left, top, width and height, each with whether it is a percentage."""

    def region(self, frame: Frame) -> Region:
        sides = (frame.width, frame.height) * 2
        left, top, width, height = (
            value * side / 100 if percent else value
            for (value, percent), side in zip(self.measures, sides, strict=True)
        )
        # A pixel that is partly in a zone is hidden either way.
        near, far = (math.floor, math.ceil) if self.hidden else (math.ceil, math.floor)
        box = near(left), near(top), far(round(left + width, 6)), far(round(top + height, 6))
        return Region(*box, label=ZONE).clipped(frame.width, frame.height)


def read_zones(path: Path) -> list[Zone]:
    zones: list[Zone] = []
    order = list(range(5))
    for line_number, line in rows(path, "zones file"):
        place = f"{path}, line {line_number}"
        try:
            cells = split(re.sub(r"(?<=\d)\s+%", "%", line), len(order))
            if order[0] == 0 and any(cells):  # A sheet's table may start in any column.
                cells = list(dropwhile(lambda cell: not cell, cells))
            names = [re.sub(r"\W|\(.*\)", "", cell).lower() for cell in cells]
            if set(_COLUMNS) <= set(names):
                kind = next((at for at, n in enumerate(names) if n and n not in _COLUMNS), 0)
                order = [kind, *map(names.index, _COLUMNS)]
            elif any(cells) and (zones or _KINDS.keys() & names or not is_title(cells)):
                zones.append(_zone(cells, order, place))
        except (ValueError, csv.Error) as error:
            raise BadInput(f"{place}: {error}", _HINT) from None
    if not zones:
        raise BadInput(f"{path} holds no zone", _HINT)
    return zones


def _zone(cells: list[str], order: list[int], place: str) -> Zone:
    if len(cells) <= max(order):
        raise ValueError(f"expected {max(order) + 1} columns, found {len(cells)}")
    # Decimal commas between commas would otherwise read as another zone.
    if any(cell[:1].isdigit() for cell in cells[max(order) + 1 : max(order) + 2]):
        raise ValueError("there are more than four numbers")
    kind, *texts = (cells[at] for at in order)
    if kind.lower() not in _KINDS:
        raise ValueError(f"expected always or never, found {kind[:20]!r}")
    measures = tuple(
        (number(text.removesuffix("%"), column), text.endswith("%"))
        for text, column in zip(texts, _COLUMNS, strict=True)
    )
    if min(measures[2][0], measures[3][0]) <= 0:
        raise ValueError("the zone has no area")
    for text, (value, percent) in zip(texts, measures, strict=True):
        # A spreadsheet turns 25% into 0.25, and writes 1200 as 1.200.
        if not percent and (not value.is_integer() or re.search(r"\d[.,]\d{3}$", text)):
            raise ValueError(f"{text!r} is neither whole pixels nor a percentage")
    return Zone(_KINDS[kind.lower()], place, measures)


class ZonedFinder:
    """Where the two kinds of zone overlap, the area is hidden."""

    def __init__(self, finder: Finder, zones: list[Zone]) -> None:
        self.model, self.device = finder.model, finder.device
        self._finder, self._zones = finder, zones

    def find(
        self, frames: Iterable[Frame], file: VideoFile | None = None
    ) -> Iterator[tuple[Frame, list[Region]]]:
        size = None
        for frame, regions in self._finder.find(frames, file):
            if size != (frame.width, frame.height):
                size = frame.width, frame.height
                always, never = self._placed(frame, hidden=True), self._placed(frame, hidden=False)
            for hole in never:
                regions = [piece for region in regions for piece in without(region, hole)]
            yield frame, regions + [zone for zone in always if zone not in regions]

    def _placed(self, frame: Frame, *, hidden: bool) -> list[Region]:
        placed = {zone: zone.region(frame) for zone in self._zones if zone.hidden == hidden}
        for zone, region in placed.items():
            if not region.area:
                cause = f"{zone.place}: the zone is outside the {frame.width}x{frame.height} frame"
                if hidden:
                    raise BadInput(cause, "percentages fit frames of any size")
                log.warning("%s", cause)
        return [region for region in placed.values() if region.area]


def without(region: Region, hole: Region) -> list[Region]:
    top, bottom = max(region.top, hole.top), min(region.bottom, hole.bottom)
    if top >= bottom or hole.left >= region.right or hole.right <= region.left:
        return [region]
    pieces = (
        replace(region, bottom=top),
        replace(region, top=top, bottom=bottom, right=hole.left),
        replace(region, top=top, bottom=bottom, left=hole.right),
        replace(region, top=bottom),
    )
    return [piece for piece in pieces if piece.area]
