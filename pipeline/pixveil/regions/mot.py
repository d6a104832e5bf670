"""Reads and writes MOTChallenge box files. A row is understood or refused, never dropped."""

import csv
import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pixveil.errors import BadInput
from pixveil.frame import NO_TRACK, Region
from pixveil.regions.table import NUMBER, SEPARATORS, is_title, lines, number, split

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
# Also the words for measures that we do not read, such as centres and far corners.
_MEASURE = re.compile(
    r"(bb|bbox|box|b)?(c?[xy](c|\d|min|max|cent(er|re))?|cent(er|re)[xy]|[wh]"
    r"|left|top|right|bottom|width|height)"
)


@dataclass(frozen=True, slots=True)
class MotRow:
    """A box as the file gives it."""

    track: int
    left: float
    top: float
    width: float
    height: float
    line: int = 0
    named: bool = False  # whether a header says what the columns are

    def region(self) -> Region:
        # Tools disagree on whether the first pixel is 0 or 1, so the box covers both readings.
        corner = math.floor(self.left - 1), math.floor(self.top - 1)
        far_corner = math.ceil(self.left + self.width), math.ceil(self.top + self.height)
        return Region(*corner, *far_corner, track=self.track)


Boxes = dict[int, list[MotRow]]
"""A file's rows, by frame index from 0."""


def mot_line(index: int, region: Region) -> str:
    """The row that reads back as this region, if that is two pixels or more each way."""
    width, height = max(region.right - region.left - 1, 1), max(region.bottom - region.top - 1, 1)
    box = f"{region.left + 1},{region.top + 1},{width},{height}"
    # To other tools, a confidence of 0 means a row to ignore.
    return f"{index + 1},{region.track},{box},{max(region.score, 0.01):.2f},-1,-1,-1\n"


def read_mot(path: Path) -> Boxes:
    boxes: Boxes = defaultdict(list)
    order = None
    titles: list[tuple[int, str]] = []  # the words above the first box, comments included
    titled = False
    for line_number, line, is_comment in lines(path, "boxes file"):
        try:
            cells = _comment_cells(line) if is_comment else split(line, len(_COLUMNS))
            if not any(cells):
                continue
            if heading := _heading(cells):
                in_use = order or list(range(len(_COLUMNS)))
                if is_comment and (boxes or order) and heading != in_use:
                    raise ValueError("the comment orders the columns unlike the lines above it")
                order = heading
            elif is_comment:
                titles.append((line_number, line))
            elif not boxes and not order and is_title(cells):
                titles.append((line_number, line))
                titled = True
            elif len(_named_columns(cells)) >= 2 and not any(map(NUMBER.fullmatch, cells)):
                raise ValueError(_lacking(cells))
            else:
                if not boxes and not order:
                    _refuse_unread_header(path, titles, line)
                index, row = _row(cells, order, line_number)
                boxes[index].append(row)
        except BadInput:
            raise
        except (ValueError, csv.Error) as error:
            raise BadInput(f"{path}, line {line_number}: {error}", _HINT) from None
    if titled and not boxes and not order:
        raise BadInput(f"{path} is not a MOTChallenge file: it has no row of boxes", _HINT)
    return dict(boxes)


def _comment_cells(comment: str) -> list[str]:
    """A header may follow a word, as in "# columns: frame, id, ...". Prose need not split."""
    try:
        return split(comment.rpartition(":")[2].strip(), len(_COLUMNS))
    except (ValueError, csv.Error):
        return []


def _refuse_unread_header(path: Path, titles: list[tuple[int, str]], first_row: str) -> None:
    for line_number, title in titles:
        if _is_header(title, first_row):
            raise BadInput(
                f"{path}, line {line_number}: {_lacking(_comment_cells(title))}",
                "name the columns frame,id,left,top,width,height, in any order, with left and top "
                "the box's corner in pixels; if the line is only a title, delete it",
            )


def _is_header(line: str, row: str) -> bool:
    """Whether `line` is words that stand for the columns of `row`, and not a sentence."""
    cells = [cell for cell in _comment_cells(line) if cell]
    if len(cells) < len(_COLUMNS) - 1 or any(NUMBER.fullmatch(cell) for cell in cells):
        return False
    measures = sum(bool(_MEASURE.fullmatch(name)) for name in _names(cells))
    if measures >= 3 and len(cells) <= len(_comment_cells(row)) + 1:
        return True
    if any(line.count(separator) >= len(_COLUMNS) - 1 for separator in SEPARATORS):
        return len(cells) >= len(_COLUMNS)
    # Only over columns of spaces can other words with spaces between them be a header.
    return len(cells) == len(row.split()) and not set(row) & set(SEPARATORS)


def _names(cells: list[str]) -> list[str]:
    """Every word counts, in any script, but for "(px)": "x (centre)" is not "x"."""
    return [re.sub(r"[(\[](px|pixels?)[)\]]|[^\w%]|_", "", cell.lower()) for cell in cells]


def _named_columns(cells: list[str]) -> dict[str, int]:
    names = _names(cells)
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
    return found


def _heading(cells: list[str]) -> list[int] | None:
    """Where each of our columns is, if this row names them all."""
    if any(NUMBER.fullmatch(cell) for cell in cells):
        return None
    found = _named_columns(cells)
    return [found[column] for column in _COLUMNS] if len(found) == len(_COLUMNS) else None


def _lacking(cells: list[str]) -> str:
    found = _named_columns(cells)
    return f"the header has no column for {', '.join(c for c in _COLUMNS if c not in found)}"


def _row(cells: list[str], heading: Sequence[int] | None, line: int) -> tuple[int, MotRow]:
    order = heading or range(len(_COLUMNS))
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
    return int(frame) - 1, MotRow(int(track), left, top, width, height, line, bool(heading))
