"""Reads MOTChallenge box files. A row is understood or refused, never dropped."""

import csv
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from pixveil.errors import BadInput
from pixveil.frame import NO_TRACK, Region
from pixveil.textfile import content_lines, decode, read_bytes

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
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_SPREADSHEET_ERROR = re.compile(r"#(?=N/A|NAME\?|(DIV/0|NULL|NUM|REF|VALUE)!)")
_LARGEST = 2**31 - 1


def read_mot(path: Path) -> dict[int, list[Region]]:
    """The file's boxes, unclipped, by frame index from 0."""
    # A full-width # keeps such a cell from reading as a comment; `_split` turns it back.
    text = _SPREADSHEET_ERROR.sub(
        "\N{FULLWIDTH NUMBER SIGN}", decode(read_bytes(path, "boxes file"))
    )
    regions: dict[int, list[Region]] = defaultdict(list)
    order = None
    titled = False
    for number, line in content_lines(text):
        try:
            cells = _split(line)
            if not any(cells):
                continue
            if heading := _heading(cells):
                order = heading
            elif not regions and not order and _is_title(cells):
                titled = True
            else:
                index, region = _row(cells, order or range(len(_COLUMNS)))
                regions[index].append(region)
        except (ValueError, csv.Error) as error:
            raise BadInput(f"{path}, line {number}: {error}", _HINT) from None
    if titled and not regions and not order:
        raise BadInput(f"{path} is not a MOTChallenge file: it has no row of boxes", _HINT)
    return dict(regions)


def _split(line: str) -> list[str]:
    line = unicodedata.normalize("NFKC", line).replace("\N{MINUS SIGN}", "-").strip("\x1a")
    # The comma comes last because it is the decimal mark in files with another separator.
    for separator in ";\t|,":
        if line.count(separator) >= len(_COLUMNS) - 1:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            cells = [cell.strip() for cell in cells]
            if separator != "\t" or not any(cell.endswith(",") for cell in cells):
                _refuse_grouped_digits(cells, separator)
                return cells
    words = line.split()
    return words if len(words) >= len(_COLUMNS) else re.split(r"\s*[;|,]\s*|\s+", line)


def _refuse_grouped_digits(cells: list[str], separator: str) -> None:
    """A spreadsheet writes pixel 1234 as "1,234" or 1.234, and either could be a fraction."""
    numbers = [cell for cell in cells if _NUMBER.fullmatch(cell.replace(",", "."))]
    mixed = all(any(mark in cell for cell in numbers) for mark in ",.")
    for at, cell in enumerate(cells):
        doubtful = mixed or ("," in cell and (separator == "," or at < 2))
        if doubtful and _GROUPED.fullmatch(cell):
            raise ValueError(f"{cell!r} may be thousands or a fraction; save plain numbers")


def _heading(cells: list[str]) -> list[int] | None:
    """Where each of our columns is, if this row names them."""
    if any(_NUMBER.fullmatch(cell) for cell in cells):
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


def _is_title(cells: list[str]) -> bool:
    """Words above the table. Anything with enough numbers to be a mistyped box is not."""
    numbers = sum(bool(_NUMBER.fullmatch(cell.replace(",", "."))) for cell in cells)
    with_digits = sum(any(map(str.isdigit, cell)) for cell in cells)
    return not re.match(r"[\d#]", cells[0]) and numbers < 4 and with_digits < 5


def _row(cells: list[str], order: Sequence[int]) -> tuple[int, Region]:
    if len(cells) <= max(order):
        raise ValueError(f"expected at least {max(order) + 1} columns, found {len(cells)}")
    frame, track, left, top, width, height = (
        _number(cells[at], column) for at, column in zip(order, _COLUMNS, strict=True)
    )
    if frame < 1 or not frame.is_integer():
        raise ValueError(f"the frame must be a whole number from 1, not {frame:g}")
    if track < NO_TRACK or not track.is_integer():
        raise ValueError(f"the id must be a whole number, or -1 for none, not {track:g}")
    if width <= 0 or height <= 0:
        raise ValueError(f"the box has no area: {width:g} by {height:g}")
    # Tools disagree on whether the first pixel is 0 or 1, so the box covers both readings.
    corner = math.floor(left - 1), math.floor(top - 1)
    far_corner = math.ceil(left + width), math.ceil(top + height)
    return int(frame) - 1, Region(*corner, *far_corner, track=int(track))


def _number(cell: str, column: str) -> float:
    text = cell.replace(",", ".")
    if not _NUMBER.fullmatch(text):
        raise ValueError(f"the {column} is not a number: {cell[:20]!r}")
    if abs(value := float(text)) > _LARGEST:
        raise ValueError(f"the {column} is too large: {cell[:20]!r}")
    return value
