"""One picture of the frames in which detection is most likely to have missed somebody."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from pixveil.detect.detector import Image, resized
from pixveil.errors import UsageError
from pixveil.frame import MOTION, NO_TRACK, ZONE, Frame, Region
from pixveil.storage.modes import PICTURE_SUFFIXES

_COLUMNS = 3  # Pictures in a row.
_MAX_PICKS = 12  # Pictures on the sheet.
_SIDE = 640  # Pixels, of a picture's longer side.
_APART_SECONDS = 1.5  # Of two frames closer than this, only one is shown.
CAPTION = 26  # Pixels of height for a line of text.
_GUTTER = 6  # Pixels between pictures.
# Colours, in BGR.
PAPER = (32, 32, 32)
INK = (240, 240, 240)
_TRACKED = (90, 220, 90)
_TENTATIVE = (0, 210, 255)
_MOVING = (255, 90, 255)
_ZONED = (255, 190, 80)


def check_sheet_name(sheet: Path, boxes: Path | None) -> None:
    """`boxes` is the other file that the same command writes."""
    if sheet.suffix.lower() not in PICTURE_SUFFIXES or (
        boxes and sheet.resolve() == boxes.resolve()
    ):
        raise UsageError(f"the contact sheet cannot be {sheet}", "give it its own .jpg or .png")


@dataclass(frozen=True, slots=True)
class _Pick:
    priority: float
    index: int
    seconds: float
    picture: Image


class ContactSheet:
    """Keeps only the small pictures that it may show, so its memory is bounded."""

    def __init__(self) -> None:
        self._picks: list[_Pick] = []
        self._before: dict[int, Region] | None = None

    def consider(self, frame: Frame, regions: Sequence[Region]) -> None:
        priority, reason = self._priority(frame, regions)
        near = [pick for pick in self._picks if abs(pick.seconds - frame.seconds) < _APART_SECONDS]
        # A frame must beat the picks close to it in time, or else the weakest of a full sheet.
        rivals = near or sorted(self._picks, key=lambda pick: -pick.priority)[_MAX_PICKS - 1 :]
        if all(priority > pick.priority for pick in rivals):
            beaten = {pick.index for pick in rivals}
            self._picks = [pick for pick in self._picks if pick.index not in beaten]
            picture = _drawn(frame, regions, reason)
            self._picks.append(_Pick(priority, frame.index, frame.seconds, picture))

    def encoded(self, suffix: str) -> bytes:
        """The picks in order of time."""
        height, width = np.max([pick.picture.shape[:2] for pick in self._picks], axis=0) + _GUTTER
        columns = min(_COLUMNS, len(self._picks))
        rows = -(-len(self._picks) // columns)
        sheet = np.full((rows * height + CAPTION, max(columns * width, _SIDE), 3), PAPER, np.uint8)
        for at, pick in enumerate(self._picks):
            top, left = at // columns * height + CAPTION, at % columns * width
            cell = sheet[top : top + pick.picture.shape[0], left : left + pick.picture.shape[1]]
            cell[:] = pick.picture
        legend = {"tracked": _TRACKED, "unsure": _TENTATIVE, "motion": _MOVING, "zone": _ZONED}
        write_text(sheet, "NOT PROTECTED. Boxes:", (6, 18), INK)
        for at, (name, colour) in enumerate(legend.items()):
            write_text(sheet, name, (220 + 80 * at, 18), colour)
        return cv2.imencode(suffix, sheet)[1].tobytes()

    def _priority(self, frame: Frame, regions: Sequence[Region]) -> tuple[float, str]:
        tracked = {region.track: region for region in regions if region.track != NO_TRACK}
        # No track starts or ends in the first frame.
        before = tracked if self._before is None else self._before
        self._before = tracked

        def mid_frame(some: dict[int, Region], others: dict[int, Region]) -> int:
            return sum(
                min(r.left, r.top, frame.width - r.right, frame.height - r.bottom) > 0
                for track, r in some.items()
                if track not in others
            )

        moving = sum(region.label == MOTION for region in regions)
        tentative = sum(_colour(region) == _TENTATIVE for region in regions)
        reasons = {
            "a track ends away from the edge": 2.0 * mid_frame(before, tracked),
            "a track starts away from the edge": 1.5 * mid_frame(tracked, before),
            "motion that the model missed": 1.0 * moving,
            "unsure boxes": 0.2 * tentative,
        }
        priority = sum(reasons.values())
        return priority, max(reasons, key=reasons.__getitem__) if priority else "nothing doubtful"


def _colour(region: Region) -> tuple[int, int, int]:
    if region.track != NO_TRACK:
        return _TRACKED
    return {MOTION: _MOVING, ZONE: _ZONED}.get(region.label, _TENTATIVE)


def _drawn(frame: Frame, regions: Sequence[Region], reason: str) -> Image:
    shown_width = frame.width * float(frame.pixel_aspect)
    scale = _SIDE / max(shown_width, frame.height)
    width, height = max(1, round(shown_width * scale)), max(1, round(frame.height * scale))
    picture = np.full((height + CAPTION, width, 3), PAPER, np.uint8)
    picture[:height] = resized(frame.bgr(), width, height)
    for region in regions:
        left, right = (x * width // frame.width for x in (region.left, region.right))
        top, bottom = (y * height // frame.height for y in (region.top, region.bottom))
        cv2.rectangle(picture, (left, top), (right - 1, bottom - 1), _colour(region))
        if region.track != NO_TRACK:
            write_text(picture, str(region.track), (left + 2, max(top - 3, 14)), _TRACKED)
    caption = f"frame {frame.index + 1}, {frame.seconds:.1f} s: {reason}"
    write_text(picture, caption, (6, height + 18), INK)
    return picture


def write_text(
    picture: Image, text: str, at: tuple[int, int], colour: tuple[int, int, int]
) -> None:
    cv2.putText(picture, text, at, cv2.FONT_HERSHEY_SIMPLEX, 0.55, colour, 1, cv2.LINE_AA)
