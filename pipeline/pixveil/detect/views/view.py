"""A view redraws a frame for the detector, and takes what is found there back to the frame."""

from dataclasses import replace
from enum import Enum
from typing import Protocol

import cv2
import numpy as np

from pixveil.detect.detector import Image
from pixveil.frame import Frame, Region


class View(Protocol):
    def of(self, frame: Frame) -> Frame:
        """What the detector sees."""

    def back(self, region: Region, width: int, height: int) -> Region:
        """Where a region of the view lies in a frame of this size. It may pass the edge."""


class Turn(Enum):
    """Where people's heads point in the frame. The values are those of `--view`."""

    UPRIGHT = "upright"
    LEFT = "left"
    RIGHT = "right"
    UPSIDE_DOWN = "upside-down"

    def righted(self, image: Image) -> Image:
        if self is Turn.UPRIGHT:
            return image
        return np.asarray(cv2.rotate(image, _ROTATIONS[self]), np.uint8)

    def of(self, frame: Frame) -> Frame:
        if self is Turn.UPRIGHT:
            return frame
        aspect = frame.pixel_aspect if self is Turn.UPSIDE_DOWN else 1 / frame.pixel_aspect
        pixels = self.righted(frame.bgr())
        return Frame(pixels, frame.index, frame.pts, frame.duration, frame.time_base, aspect)

    def back(self, region: Region, width: int, height: int) -> Region:
        left, top, right, bottom = region.left, region.top, region.right, region.bottom
        match self:
            case Turn.LEFT:
                return moved(region, top, height - right, bottom, height - left)
            case Turn.RIGHT:
                return moved(region, width - bottom, left, width - top, right)
            case Turn.UPSIDE_DOWN:
                return moved(region, width - right, height - bottom, width - left, height - top)
        return region


_ROTATIONS = {
    Turn.LEFT: cv2.ROTATE_90_CLOCKWISE,
    Turn.RIGHT: cv2.ROTATE_90_COUNTERCLOCKWISE,
    Turn.UPSIDE_DOWN: cv2.ROTATE_180,
}


def moved(region: Region, left: int, top: int, right: int, bottom: int) -> Region:
    return replace(region, left=left, top=top, right=right, bottom=bottom)
