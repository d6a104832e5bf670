"""Notices a boxes file whose numbers do not mean what its columns say.

A file that is refused here would leave people bare, or could be read in two ways.
Nothing is ever corrected: the user knows what the file means, and we would be guessing.
"""

import logging
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from pixveil.errors import BadInput
from pixveil.frame import NO_TRACK, Frame
from pixveil.regions.mot import Boxes, MotRow

log = logging.getLogger("pixveil")

_MAX_OUTSIDE_SHARE = 0.05  # A tracker's box may drift off the frame before its track ends.
_FEW_GAPS = 3  # Up to so many may lie between frames that were picked by hand.
_MIN_ROWS = 10  # to say anything from how ids or boxes are spread
_WIDE_FRAME = 1500  # pixels; in less, real people often keep to the first thousand
_MAX_COORDINATE = 1 << 14
_TO_PIXELS = "multiply left and width by the frame's width, and top and height by its height"
_ADD_ID = "rows are frame,id,left,top,width,height; put -1 in the second column for no id"


class BoxGap(NamedTuple):
    """Frame indices that have a box, with none between them. `row` is the later box."""

    before: int
    after: int
    row: MotRow

    def __str__(self) -> str:
        first, last = self.before + 2, self.after
        return str(first) if first == last else f"{first}-{last}"


def check_columns(path: Path, boxes: Boxes) -> None:
    """Refuses numbers that cannot be boxes of pixels in a frame of any size."""
    rows = _rows(boxes)
    for row in rows:
        measures = row.left, row.top, row.width, row.height
        if max(map(abs, measures)) <= 1 and measures != (1, 1, 1, 1):
            raise _refusal(path, row, "these are shares from 0 to 1, not pixels", _TO_PIXELS)
    flat = [row for row in rows if _height_is_a_score(row)]
    if 2 * len(flat) > len(rows):
        cause = f"the box is {flat[0].height:g} pixels high, which looks like a score"
        raise _refusal(path, flat[0], f"{cause} in a row with no id", _ADD_ID)
    if not any(row.named for row in rows) and _ids_are_coordinates(boxes):
        cause = "the second column changes from frame to frame like a position, not an id"
        raise _refusal(path, rows[0], cause, _ADD_ID)
    if not any(row.named for row in rows) and _ids_are_frames(boxes):
        raise _refusal(
            path,
            rows[0],
            "boxes move smoothly along the second column, so it looks like the frame, not the id",
            "start the file with a line that names its columns, such as "
            "id,frame,left,top,width,height",
        )


def check_gaps(path: Path, boxes: Boxes) -> str | None:
    """Refuses a file of key frames, and returns a warning about one that may be.

    Real people leave and return, but between such gaps they stay for a run of frames.
    """
    tracks: dict[int, dict[int, MotRow]] = defaultdict(dict)
    for index in sorted(boxes):
        for row in boxes[index]:
            tracks[row.track][index] = row
    # Boxes with no id, or a new id each, are followed by the frames that have any box.
    any_box = {index: boxes[index][0] for index in sorted(boxes)}
    followed = [rows for track, rows in tracks.items() if track != NO_TRACK and len(rows) > 1]
    by_id = bool(followed) or set(tracks) == {NO_TRACK}
    followed = followed or [any_box]
    gaps = [[BoxGap(a, b, rows[b]) for a, b in pairwise(rows) if b > a + 1] for rows in followed]
    total, worst = sum(map(len, gaps)), max(gaps, key=len)
    if 2 * total > sum(len(rows) - 1 for rows in followed):
        if by_id and len(worst) >= _FEW_GAPS and total > _FEW_GAPS:
            raise _refusal(
                path,
                worst[0].row,
                f"the file seems to hold key frames only: {_describe(worst)}",
                "export a box for every frame (interpolated); "
                "if only these frames are meant, give each row an id of its own",
            )
        doubtful = [worst] if by_id or len(worst) > _FEW_GAPS else []
    else:
        doubtful = [
            each
            for each, rows in zip(gaps, followed, strict=True)
            if len(each) == len(rows) - 1 > _FEW_GAPS
        ]
    if not doubtful:
        return None
    first = doubtful[0]
    return f"{path}, line {first[0].row.line}: {_describe(first)}"


def check_fit(path: Path, boxes: Boxes, frame: Frame, *, everybody: bool = True) -> None:
    """Refuses boxes that were not measured in pixels of this frame, and warns where it may be."""
    if not (rows := _rows(boxes)):
        return
    size = f"{frame.width}x{frame.height}"
    rescale = f"give the boxes in pixels of the {size} frame"
    if frame.turned:
        rescale = f"the photo was turned upright, as its orientation tag says; {rescale}"
    if not any(row.named for row in rows) and (corner := _far_corner(rows, frame)):
        raise _refusal(
            path,
            corner,
            f"the last two numbers fit the {size} frame as a corner, but not as a size",
            "subtract left and top from them; if they are sizes, "
            "start the file with the line frame,id,left,top,width,height",
        )
    outside = [row for row in rows if not row.region().clipped(frame.width, frame.height).area]
    if len(outside) > _MAX_OUTSIDE_SHARE * len(rows):
        cause = f"the box lies outside the {size} frame ({len(outside)} of {len(rows)} do)"
        raise _refusal(path, outside[0], cause, rescale)
    astride = [row for row in rows if _is_mostly_outside(row, frame)]
    if 2 * len(astride) > len(rows):
        cause = f"the box lies mostly outside the {size} frame ({len(astride)} of {len(rows)} do)"
        raise _refusal(path, astride[0], cause, rescale)
    _check_reach(path, rows, frame, everybody=everybody)
    if frame.turned:
        log.warning(
            "the photo was turned upright, as its orientation tag says. The boxes in %s must be "
            "measured on the upright %s picture, not on the stored one: look at the output",
            path,
            size,
        )


def _check_reach(path: Path, rows: list[MotRow], frame: Frame, *, everybody: bool) -> None:
    """Boxes for a smaller picture gather at the top left. So may people, hence only a warning."""
    right = max(row.left + row.width for row in rows)
    bottom = max(row.top + row.height for row in rows)
    reach = max((right - 2) / frame.width, (bottom - 2) / frame.height)
    fractional = [row for row in rows if row.width % 1 or row.height % 1]
    if max(right, bottom) <= 101 and reach < 0.5 and 2 * len(fractional) > len(rows):
        raise _refusal(
            path,
            fractional[0],
            "every number is under 100, and they look like percentages, not pixels",
            f"divide by 100 and {_TO_PIXELS}; if they are pixels, round them",
        )
    if not everybody:
        return
    people = len({row.track for row in rows})
    # The more people there are, the less likely it is that all keep to one corner.
    if (reach <= 0.5 and (people >= 3 or len(rows) >= _MIN_ROWS)) or (reach <= 0.7 and people >= 8):
        log.warning(
            "every box in %s lies in the top left %.0fx%.0f of the %dx%d frame: "
            "were they made for a smaller picture?",
            *(path, right, bottom, frame.width, frame.height),
        )
    elif (
        people >= 3 and max(right, bottom) <= 1001 and max(frame.width, frame.height) >= _WIDE_FRAME
    ):
        log.warning(
            "no number in %s is over 1,000, though the frame is %dx%d: "
            "are they thousandths of it, and not pixels?",
            *(path, frame.width, frame.height),
        )


def _far_corner(rows: list[MotRow], frame: Frame) -> MotRow | None:
    """A row that shows the sizes to be right and bottom edges."""
    if not all(row.width > row.left and row.height > row.top for row in rows):
        return None
    telling = [
        row
        for row in rows
        if row.width <= frame.width + 1
        and row.height <= frame.height + 1
        and (row.left + 0.9 * row.width > frame.width or row.top + 0.9 * row.height > frame.height)
    ]
    return telling[0] if 10 * len(telling) >= len(rows) else None


def _height_is_a_score(row: MotRow) -> bool:
    """With no id, `top` holds the width. So a box in the first row is what it says."""
    return row.height < 1 or (row.height == 1 and row.width > 2 and row.top > 1 and not row.named)


def _is_mostly_outside(row: MotRow, frame: Frame) -> bool:
    """Huge sizes that start inside the frame are a way to say "up to the edge", and pass."""
    return any(
        length <= side and not 0 <= start + length / 2 <= side + 1
        for start, length, side in (
            (row.left, row.width, frame.width),
            (row.top, row.height, frame.height),
        )
    )


def _ids_are_coordinates(boxes: Boxes) -> bool:
    """Ids last from one frame to the next, or else they number the rows."""
    ids = {index: {row.track for row in rows} for index, rows in boxes.items()}
    lasts = [track in ids[n + 1] for n in ids if n + 1 in ids for track in ids[n]]
    if len(lasts) < _MIN_ROWS or 2 * sum(lasts) >= len(lasts):
        return False
    every = [row.track for row in _rows(boxes)]
    numbered = len(set(every)) == len(every) > (max(every) - min(every)) / 2
    many = len(set(every)) > 2 * max(map(len, ids.values()))
    return many and not numbered and max(every) < _MAX_COORDINATE


def _ids_are_frames(boxes: Boxes) -> bool:
    """A box overlaps that of the same id in the next frame, and seldom that of the next id."""
    rows = {(index, row.track): row for index, listed in boxes.items() for row in listed}

    def overlaps(frames: int, ids: int) -> list[bool]:
        pairs = ((row, rows.get((n + frames, track + ids))) for (n, track), row in rows.items())
        return [_overlap(row, other) for row, other in pairs if other]

    next_frame, next_id = overlaps(1, 0), overlaps(0, 1)
    # Overlapping boxes with a new id in each row have no next frame, and may be meant.
    enough = min(len(next_frame), len(next_id)) >= _MIN_ROWS
    return enough and sum(next_id) > 0.9 * len(next_id) and 2 * sum(next_frame) < len(next_frame)


def _overlap(a: MotRow, b: MotRow) -> bool:
    """Whether the centre of `a` lies in `b`."""
    x, y = a.left + a.width / 2, a.top + a.height / 2
    return b.left <= x <= b.left + b.width and b.top <= y <= b.top + b.height


def _describe(gaps: list[BoxGap]) -> str:
    frames = ", ".join(map(str, gaps[:5]))
    if len(gaps) > 5:
        frames += " and more"
    track = gaps[0].row.track
    whose = "there is" if track == NO_TRACK else f"id {track} has"
    unit = "frame" if frames.isdigit() else "frames"
    return f"{whose} no box in {unit} {frames}, so whoever is there stays visible"


def _rows(boxes: Boxes) -> list[MotRow]:
    return [row for rows in boxes.values() for row in rows]


def _refusal(path: Path, row: MotRow, cause: str, hint: str) -> BadInput:
    return BadInput(f"{path}, line {row.line}: {cause}", hint)
