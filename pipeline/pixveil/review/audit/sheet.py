"""One picture of everybody whom an audit found, so that a user can judge them at a glance."""

from collections.abc import Hashable
from dataclasses import dataclass

import cv2
import numpy as np

from pixveil.detect.detections import centres
from pixveil.detect.detector import Image, resized
from pixveil.review.audit.appearances import Sighting
from pixveil.review.contact_sheet import CAPTION, INK, PAPER, write_text

_COLUMNS = 6  # Pictures in a row.
_MAX_PICTURES = 120
_SIDE = 220  # Pixels, of a picture.
_GUTTER = 6  # Pixels between pictures.
_CONTEXT = 1.6  # The side of a picture, in lengths of the person.
_BOX = (60, 60, 255)  # BGR.


@dataclass(frozen=True, slots=True)
class _Cell:
    score: float
    picture: Image


class AuditSheet:
    """Holds the best sighting of each person, up to a limit that bounds its memory."""

    def __init__(self) -> None:
        self._cells: dict[Hashable, _Cell] = {}
        self._is_cut = False

    def consider(self, person: Hashable, caption: str, image: Image, sighting: Sighting) -> None:
        held = self._cells.get(person)
        if not held and len(self._cells) == _MAX_PICTURES:
            self._is_cut = True
        elif not held or sighting.score > held.score:
            self._cells[person] = _Cell(sighting.score, _drawn(image, sighting, caption))

    def encoded(self, suffix: str) -> bytes:
        width, height = _SIDE + _GUTTER, _SIDE + CAPTION + _GUTTER
        rows = -(-len(self._cells) // _COLUMNS)
        sheet = np.full((CAPTION + rows * height, _COLUMNS * width, 3), PAPER, np.uint8)
        for at, cell in enumerate(self._cells.values()):
            top, left = CAPTION + at // _COLUMNS * height, at % _COLUMNS * width
            sheet[top : top + _SIDE + CAPTION, left : left + _SIDE] = cell.picture
        title = "NOT PROTECTED. These people show." if self._cells else "Nobody was found."
        if self._is_cut:
            title += f" Only the first {_MAX_PICTURES} are here."
        write_text(sheet, title, (6, 18), INK)
        return cv2.imencode(suffix, sheet)[1].tobytes()


def _drawn(image: Image, sighting: Sighting, caption: str) -> Image:
    reach = _CONTEXT * sighting.length / 2
    corner = (centres(sighting.box_xyxy) - reach).clip(0).astype(int)
    left, top = corner
    right, bottom = np.ceil(centres(sighting.box_xyxy) + reach).astype(int)
    crop = image[top:bottom, left:right]
    scale = _SIDE / max(crop.shape[:2])
    height, width = (max(1, round(side * scale)) for side in crop.shape[:2])
    picture = np.full((_SIDE + CAPTION, _SIDE, 3), PAPER, np.uint8)
    picture[:height, :width] = resized(crop, width, height)
    near, far = ((sighting.box_xyxy.reshape(2, 2) - corner) * scale).astype(int).tolist()
    cv2.rectangle(picture, near, far, _BOX)
    write_text(picture, caption, (2, _SIDE + 18), INK)
    return picture
