"""Turns stored pixels upright. A detector misses most people in a sideways picture."""

import struct
from typing import NamedTuple

import cv2
import numpy as np

from pixveil.frame import Pixels
from pixveil.media.info import Crop


class Orientation(NamedTuple):
    """Steps that make a picture upright, taken in this order."""

    transpose: bool = False
    mirror: bool = False  # left for right
    flip: bool = False  # top for bottom

    @classmethod
    def from_exif(cls, value: object) -> "Orientation":
        if not isinstance(value, int) or not 1 <= value <= 8:
            return cls()
        return cls(value >= 5, value in (2, 3, 6, 7), value in (3, 4, 7, 8))

    @classmethod
    def from_display_matrix(cls, matrix: bytes) -> "Orientation":
        """The nearest quarter turn. The matrix takes (x, y) to (ax + cy, bx + dy)."""
        a, b, _, c, d = struct.unpack_from("=5i", matrix)
        return cls(True, c < 0, b < 0) if abs(b) > abs(a) else cls(False, a < 0, d < 0)

    def upright_crop(self, crop: Crop, width: int, height: int) -> Crop:
        """Where a part of a stored picture of this size lies once the picture is upright."""
        left, top, right, bottom = crop
        if self.transpose:
            left, top, right, bottom, width, height = top, left, bottom, right, height, width
        if self.mirror:
            left, right = width - right, width - left
        if self.flip:
            top, bottom = height - bottom, height - top
        return Crop(left, top, right, bottom)

    def apply(self, pixels: Pixels) -> Pixels:
        channels = pixels.shape[2]
        if self.transpose:
            pixels = cv2.transpose(pixels)
        if self.mirror or self.flip:
            pixels = cv2.flip(pixels, -1 if self.mirror and self.flip else int(self.mirror))
        return np.ascontiguousarray(pixels).reshape(*pixels.shape[:2], channels)
