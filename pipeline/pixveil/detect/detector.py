"""The interface that each model layout implements."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np
from numpy.typing import NDArray

from pixveil.detect.detections import Detections

Image = NDArray[np.uint8]
"""(height, width, 3) of 8-bit BGR with square pixels."""

_DARK_LEVEL = 150  # A picture whose 98th percentile is below this level is brightened.
_TARGET_LEVEL = 200  # The level that this percentile is raised to.
_MAX_GAIN = 6.0  # Times the levels. More would amplify mostly noise.


@dataclass(frozen=True, slots=True)
class Pass:
    """One run of the model over a whole frame."""

    pixels: int
    """The area that the frame is scaled to."""
    threshold: float
    """The least score of a small box; see `scanner._filter_by_area`."""
    min_length: int = 0
    """Shorter boxes, in scaled pixels, are left to a finer pass, which places them better."""


@dataclass(frozen=True, slots=True)
class ScanPlan:
    """The passes and margins with which one frame is scanned."""

    passes: tuple[Pass, ...]
    """From coarse to fine."""
    margin: float
    """Added on each side of a small box, as a share of its length; see `margins.drafted`."""
    completes_people: bool = False
    """For a model that boxes only what it sees of somebody; see `scanner._extend_occluded`."""
    tile_scale: float = 1.0
    """Multiplies `Tuning.finest`."""


@dataclass(frozen=True, slots=True)
class Tuning:
    """A still has no neighbouring frames to make up for a miss, so it gets more effort."""

    video: ScanPlan
    still: ScanPlan
    confirm_score: float = 0.3
    """The score from which one detection confirms a track, which then gets a number."""
    finest: float = 1.0
    """The scale at which the model finds a person who is 60 pixels tall."""
    largest_wh: tuple[int, int] | None = None
    """For a model with an input of one size: that size. Smaller images are padded."""
    quick_still: ScanPlan | None = None
    """For a costly model: takes the place of `still`, unless the preset is exhaustive."""
    needs_whole_scene: bool = False
    """For a model that places people badly in a collage of close-ups."""


class Detector(Protocol):
    @property
    def classes(self) -> tuple[str, ...]: ...

    @property
    def tuning(self) -> Tuning: ...

    def detect(self, image_bgr: Image, class_ids: Sequence[int], threshold: float) -> Detections:
        """Looks at the image at its own scale. Boxes are in its pixels, and may overlap."""


@dataclass(frozen=True, slots=True)
class Model:
    """A detector that has passed the self-test."""

    name: str
    device: str
    detector: Detector
    digest: str | None = None
    """Of the graph and its weights, if they are known."""


def resized(image: Image, width: int, height: int, *, exact: bool = False) -> Image:
    """Bilinear sampling skips source pixels once it shrinks by more than half.

    `exact` then averages them by area. Halving first comes close to that, and is much quicker.
    """
    while image.shape[1] > 2 * width or image.shape[0] > 2 * height:
        if exact:
            return np.asarray(
                cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA), np.uint8
            )
        half = max(-(-image.shape[1] // 2), width), max(-(-image.shape[0] // 2), height)
        image = np.asarray(cv2.resize(image, half), np.uint8)
    return np.asarray(cv2.resize(image, (width, height)), np.uint8)


def exposure_gain(image: Image) -> float:
    """The gain that brings a dark picture to the levels that models are trained on."""
    step = max(1, round(math.sqrt(image.size / 3000)))
    levels = image[::step, ::step].ravel()
    rank = len(levels) * 98 // 100
    bright = max(int(np.partition(levels, rank)[rank]), 1)
    return min(_TARGET_LEVEL / bright, _MAX_GAIN) if bright < _DARK_LEVEL else 1.0


def brightened(image: Image, gain: float) -> Image:
    return image if gain == 1 else np.asarray(cv2.convertScaleAbs(image, alpha=gain), np.uint8)


def letterboxed(image: Image, size_wh: tuple[int, int], grey: int) -> tuple[Image, float]:
    """The image at the top left of one of that size, shrunk only if it must be; and its scale."""
    height, width = image.shape[:2]
    scale = min(size_wh[0] / width, size_wh[1] / height, 1)
    if scale < 1:
        image = resized(image, max(1, round(width * scale)), max(1, round(height * scale)))
    padded = np.full((size_wh[1], size_wh[0], 3), grey, np.uint8)
    padded[: image.shape[0], : image.shape[1]] = image
    return padded, scale


def rgb_planes(image_bgr: Image, multiple: int = 1) -> NDArray[np.float32]:
    """[1, 3, H, W] of RGB in 0..1, padded with grey at the right and bottom to a multiple."""
    height, width = image_bgr.shape[:2]
    shape = (1, 3, height + -height % multiple, width + -width % multiple)
    planes = np.full(shape, 128 / 255, np.float32)
    for plane, channel in zip(planes[0], reversed(cv2.split(image_bgr)), strict=True):
        np.multiply(channel, np.float32(1 / 255), out=plane[:height, :width])
    return planes
