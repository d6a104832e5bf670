"""Reads and writes MOTChallenge box files. A row is understood or refused, never dropped."""

import csv
import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pixveil.detect.table import NUMBER, is_title, number, rows, split
from pixveil.errors import BadInput
from pixveil.frame import NO_TRACK, Region

_COLUMNS = ("frame", "id", "left", "top", "width", "height")
_HINT = "each row starts frame,id,left,top,width,height; frames and pixels count from 1"
_HEADINGS = {
    "frame": r"frame(id|no|num|number)?",
    "id": r"(track|object|person|target)?id|track|identity",
    "left": r"(bb|bbox|box)?(left|xmin|x1)|(bb|bbox|box)x",
    "top": r"(bb|bbox|box)?(top|ymin|y1)|(bb|bbox|box)y",
    "width": r"(bb|bbox|box)?(width|w)",
    "height": r"(bb|bbox|box)?(height|h)",
}


@dataclass(frozen=True, slots=True)
class Row:
    """A box as the file gives it."""

    track: int
    left: float
    top: float
    width: float
    height: float

    def region(self) -> Region:
        # Tools disagree on whether the first pixel is 0 or 1, so the box covers both readings.
        corner = math.floor(self.left - 1), math.floor(self.top - 1)
        far_corner = math.ceil(self.left + self.width), math.ceil(self.top + self.height)
        return Region(*corner, *far_corner, track=self.track)


def mot_line(index: int, region: Region) -> str:
    """The row that reads back as this region, if that is two pixels or more each way."""
    width, height = max(region.right - region.left - 1, 1), max(region.bottom - region.top - 1, 1)
    box = f"{region.left + 1},{region.top + 1},{width},{height}"
    # To other tools, a confidence of 0 means a row to ignore.
    return f"{index + 1},{region.track},{box},{max(region.score, 0.01):.2f},-1,-1,-1\n"


def read_mot(path: Path) -> dict[int, list[Row]]:
    """The file's boxes by frame index from 0."""
    boxes: dict[int, list[Row]] = defaultdict(list)
    order = None
    titled = False
    for line_number, line in rows(path, "boxes file"):
        try:
            cells = split(line, len(_COLUMNS))
            if not any(cells):
                continue
            if heading := _heading(cells):
                order = heading
            elif not boxes and not order and is_title(cells):
                titled = True
            else:
                index, row = _row(cells, order or range(len(_COLUMNS)))
                boxes[index].append(row)
        except (ValueError, csv.Error) as error:
            raise BadInput(f"{path}, line {line_number}: {error}", _HINT) from None
    if titled and not boxes and not order:
        raise BadInput(f"{path} is not a MOTChallenge file: it has no row of boxes", _HINT)
    return dict(boxes)


def _heading(cells: list[str]) -> list[int] | None:
    """Where each of our columns is, if this row names them."""
    if any(NUMBER.fullmatch(cell) for cell in cells):
        return None
    names = [re.sub(r"[^a-z0-9]|\(.*\)", "", cell.lower()) for cell in cells]
    found = {
        column: at
        for column, pattern in _HEADINGS.items()
        for at, name in reversed(list(enumerate(names)))
        if re.fullmatch(pattern, name)
    }
    # In the standard header, x and y are the ground position; alone, they are the corner.
    for column, name in (("left", "x"), ("top", "y")):
        if column not in found and name in names:
            found[column] = names.index(name)
    if len(found) == len(_COLUMNS):
        return [found[column] for column in _COLUMNS]
    if len(found) >= 2 and len(cells) >= len(_COLUMNS):
        missing = ", ".join(column for column in _COLUMNS if column not in found)
        raise ValueError(f"the header has no column for {missing}")
    return None


def _row(cells: list[str], order: Sequence[int]) -> tuple[int, Row]:
    if len(cells) <= max(order):
        raise ValueError(f"expected at least {max(order) + 1} columns, found {len(cells)}")
    frame, track, left, top, width, height = (
        number(cells[at], column) for at, column in zip(order, _COLUMNS, strict=True)
    )
    if frame < 1 or not frame.is_integer():
        raise ValueError(f"the frame must be a whole number from 1, not {frame:g}")
    if track < NO_TRACK or not track.is_integer():
        raise ValueError(f"the id must be a whole number, or -1 for none, not {track:g}")
    if width <= 0 or height <= 0:
        raise ValueError(f"the box has no area: {width:g} by {height:g}")
    return int(frame) - 1, Row(int(track), left, top, width, height)
