"""The pictures that the demo encrypts."""

import logging
from contextlib import closing
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

import cv2
import numpy as np

from pixveil.demo import drawing
from pixveil.demo.drawing import colour
from pixveil.frame import Pixels, Region
from pixveil.media.pictures import read as picture
from pixveil.media.source import open_source

log = logging.getLogger("pixveil")

_SIDE = 512  # Pixels, of a drawn picture.
_MAX_NAME_LENGTH = 60  # Characters. A longer name loses its middle.


@dataclass(frozen=True)
class Picture:
    """`region` stands in for what a detector would find."""

    name: str
    pixels: Pixels
    region: Region
    credit: str = ""

    @property
    def facts(self) -> str:
        height, width, channels = self.pixels.shape
        kind = {1: "grey", 3: "colour", 4: "colour with alpha"}[channels]
        size = f"{width} x {height}, {8 * self.pixels.itemsize}-bit {kind}"
        return f"{size}. {self.credit}" if self.credit else size


def read(path: Path) -> Picture:
    """A user's picture, or a video's first frame, with its middle as the region."""
    with closing(open_source(path, video=False)) as source, closing(source.frames()) as frames:
        frame = next(frames)
    for damage in source.damage:
        log.warning("%s: %s", path, damage)
    if source.info.video:
        log.warning("%s is a video; the demo uses its first frame", path)
    left, top = frame.width // 4, frame.height // 4
    name = "".join(c if c.isprintable() else "?" for c in path.name)
    if len(name) > _MAX_NAME_LENGTH:
        name = f"{name[: _MAX_NAME_LENGTH - 13]}...{name[-10:]}"
    return Picture(name, frame.pixels, Region(left, top, frame.width - left, frame.height - top))


def photo() -> Picture:
    pixels = picture.decode(resources.files(__package__).joinpath("astronaut.jpg").read_bytes())
    assert pixels is not None
    return Picture("A photo", pixels, Region(144, 12, 308, 204), "Eileen Collins, by NASA")


def graphic() -> Picture:
    """A person on a badge. Nothing is smoothed, so that it has only a few colours."""
    paper, disc, coat, skin = map(colour, ("#f6f1e7", "#f4b942", "#22577a", "#e8a583"))
    canvas = np.full((_SIDE, _SIDE, 3), paper, np.uint8)
    cv2.circle(canvas, (256, 208), 184, disc, cv2.FILLED)
    outside = (canvas == paper).all(axis=2)
    cv2.ellipse(canvas, (256, 400), (138, 140), 0, 0, 360, coat, cv2.FILLED)
    cv2.circle(canvas, (256, 158), 88, coat, cv2.FILLED)
    cv2.ellipse(canvas, (256, 184), (70, 66), 0, 0, 360, skin, cv2.FILLED)
    for x in (228, 284):
        cv2.circle(canvas, (x, 174), 11, coat, cv2.FILLED)
    cv2.ellipse(canvas, (256, 198), (34, 28), 0, 25, 155, coat, 9)
    canvas[outside] = paper
    canvas[_lettering("VISITOR", (_SIDE, _SIDE), 100, 492)] = coat
    return Picture("A flat graphic", canvas, Region(160, 64, 352, 256))


def second_message(like: Pixels) -> Pixels:
    """Another picture of the same size and layout, to share a keystream with."""
    height, width, channels = like.shape
    word = _lettering("SECRET", (_SIDE, 128), 104, 100).astype(np.uint8)
    scale = min(width / word.shape[1], height / word.shape[0])
    size = max(1, round(word.shape[1] * scale)), max(1, round(word.shape[0] * scale))
    letters = cv2.resize(word, size, interpolation=cv2.INTER_NEAREST_EXACT).astype(bool)
    message = np.full_like(like, 0x2020 if like.itemsize == 2 else 0x20)
    top, left = (height - size[1]) * 2 // 3, (width - size[0]) // 2
    message[top : top + size[1], left : left + size[0]][letters] = np.iinfo(like.dtype).max
    if channels == 4:
        message[..., 3] = 0
    return message


def _lettering(text: str, size: tuple[int, int], height: int, baseline: int) -> Pixels:
    canvas = np.zeros((size[1], size[0], 3), np.uint8)
    left = (size[0] - drawing.width_of(text, height, 800)) // 2
    drawing.write(canvas, text, (left, baseline), height, (255, 255, 255), 800)
    return canvas[..., 0] > 127
