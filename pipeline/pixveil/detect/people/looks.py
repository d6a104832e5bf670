"""What somebody looks like: colour histograms of bands from head to foot.

A look holds counts, so the sum of several is their look too, and its total says how much of the
person was seen. The tracker's histograms come from thumbnails; these use the full picture.
"""

import math

import cv2
import numpy as np

from pixveil.detect.detections import Floats, sizes
from pixveil.detect.detector import Image

_PATCH_WH = 16, 48  # Pixels that a box is resampled to.
_NOISE = 12.0  # Levels. Added before the logarithm, so that black has no hue.
_SHARE_IF_BEHIND = 0.15  # Of a pixel that also lies in the box of somebody nearer the camera,
_SHARE_IF_IN_FRONT = 0.6  # or further from it.
_BACKGROUND_WEIGHT = 0.03
# Bin centres, as logarithms: a shadow then shifts brightness alone, and dark clothes differ too.
_BRIGHTNESS = np.linspace(2.7, 5.5, 6)
_RED_OVER_BLUE = np.linspace(-0.6, 0.6, 7)
_GREEN_OVER_BOTH = np.linspace(-0.4, 0.4, 3)


def _shares(values: Floats, centres: Floats) -> Floats:
    """Splits each value between the two nearest bins, so that none jumps at an edge."""
    apart = np.abs(values.clip(centres[0], centres[-1])[..., None] - centres)
    return np.asarray(np.maximum(1 - apart / (centres[1] - centres[0]), 0))


_BANDS = _shares(np.arange(_PATCH_WH[1], dtype=float), np.linspace(4, 42, 5)).T
# A Gaussian across the box, whose middle is most likely the person. A whole box weighs 1.
_COLUMNS = np.exp(-(np.linspace(-1.8, 1.8, _PATCH_WH[0]) ** 2))
_COLUMNS /= _COLUMNS.sum() * _PATCH_WH[1]


def patch(image: Image, box_xyxy: Floats) -> Image:
    left, top = (max(math.floor(edge), 0) for edge in box_xyxy[:2])
    right, bottom = map(math.ceil, box_xyxy[2:])
    small = cv2.resize(image[top:bottom, left:right], _PATCH_WH, interpolation=cv2.INTER_AREA)
    return np.asarray(small, np.uint8)


def unshared(box_xyxy: Floats, others_xyxy: Floats) -> Floats:
    """How far each pixel of a box's patch is its own person's. Whose feet are lower is nearer."""
    shares = np.ones(_PATCH_WH[::-1])
    placed = (others_xyxy - np.tile(box_xyxy[:2], 2)) * np.tile(_PATCH_WH / sizes(box_xyxy), 2)
    for left, top, right, bottom in placed.clip(0).round().astype(int).tolist():
        nearer = bottom > _PATCH_WH[1]
        shares[top:bottom, left:right] *= _SHARE_IF_BEHIND if nearer else _SHARE_IF_IN_FRONT
    return shares


def describe(patch_bgr: Image, weights: Floats) -> Floats:
    """A row for each band. `weights` says how far each pixel is the person's."""
    levels = patch_bgr + _NOISE
    blue, green, red = np.log(levels).transpose(2, 0, 1)
    weights = (weights + _BACKGROUND_WEIGHT) * _COLUMNS
    brightness = _shares(np.log(levels.mean(axis=2)), _BRIGHTNESS) * weights[..., None]
    warmth = _shares(red - blue, _RED_OVER_BLUE)
    tint = _shares(2 * green - red - blue, _GREEN_OVER_BOTH)
    hues = (warmth[..., :, None] * tint[..., None, :]).reshape(*red.shape, -1)
    rows = (brightness.transpose(0, 2, 1) @ hues).reshape(len(red), -1)
    return np.asarray(_BANDS @ rows, np.float32)


def unit(look: Floats) -> Floats:
    """A vector of length 1, for `distance`."""
    return np.asarray(np.sqrt(look / look.sum(axis=1, keepdims=True) / len(look)).ravel())


def distance(first: Floats, second: Floats) -> Floats:
    """The Hellinger distance, from 0 to 1, between `unit` vectors or rows of them."""
    return np.asarray(np.sqrt(np.maximum(1 - first @ second.T, 0)))
