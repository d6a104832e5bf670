"""The appearance feature for association: colour histograms of three bands, head to foot."""

import math

import cv2
import numpy as np

from pixveil.detect.detections import Floats, sizes
from pixveil.detect.tracking.flow import Mask, Thumbnail

_BANDS = 3  # Horizontal strips of a box, each with its own histogram.
_SAMPLES_WH = (12, 24)  # Pixels that a box is resampled to.
_INSET_XYXY = (0.1, 0.05, -0.1, -0.1)  # Shares of a box trimmed off, being mostly background.
_NOISE = 12  # Levels. Added before the logarithm, so that black has no hue.
_BACKGROUND_WEIGHT = 0.15  # Of a background pixel in the histogram. Foreground adds 1 to it.
# A Gaussian across the box, whose middle is most likely the person.
_COLUMN_WEIGHTS = np.exp(-(np.linspace(-1.5, 1.5, _SAMPLES_WH[0], dtype=np.float32) ** 2))
# Bin centres, as logarithms: a shadow then shifts brightness alone, and dark clothes differ too.
_BRIGHTNESS = np.linspace(2.7, 5.5, 5, dtype=np.float32)
_RED_OVER_BLUE = np.linspace(-0.6, 0.6, 5, dtype=np.float32)
_GREEN_OVER_BOTH = np.linspace(-0.6, 0.6, 3, dtype=np.float32)


def colour_histograms(
    thumbnail: Thumbnail, boxes_xyxy: Floats, foreground: Mask | None
) -> list[Floats | None]:
    """For each box, a histogram for each band, of sum 1; None outside the frame."""
    windows = map(thumbnail.window, boxes_xyxy + np.tile(sizes(boxes_xyxy), 2) * _INSET_XYXY)
    inside = {at: window for at, window in enumerate(windows) if thumbnail.grey[window].size}
    if not inside:
        return [None] * len(boxes_xyxy)

    def sampled(picture: Mask) -> Floats:
        return np.array(
            [cv2.resize(picture[each], _SAMPLES_WH) for each in inside.values()], np.float32
        )

    weights = np.tile(_COLUMN_WEIGHTS, (len(inside), _SAMPLES_WH[1], 1))
    if foreground is not None:
        weights *= _BACKGROUND_WEIGHT + sampled(foreground) / 255
    bands = len(inside) * _BANDS
    levels = np.moveaxis(sampled(thumbnail.bgr).reshape(bands, -1, 3), 2, 0).copy() + _NOISE
    blue, green, red = np.log(levels)
    brightness = _shares(np.log(levels.mean(axis=0)), _BRIGHTNESS) * weights.reshape(bands, 1, -1)
    warmth = _shares(red - blue, _RED_OVER_BLUE)
    tint = _shares(2 * green - red - blue, _GREEN_OVER_BOTH)
    hues = (warmth[:, :, None] * tint[:, None]).reshape(bands, -1, red.shape[1])
    counts = (brightness @ hues.transpose(0, 2, 1)).reshape(len(inside), _BANDS, -1)
    found = dict(zip(inside, counts / counts.sum(axis=2, keepdims=True), strict=True))
    return [found.get(at) for at in range(len(boxes_xyxy))]


def hellinger_distance(first: Floats | None, second: Floats | None) -> float:
    """From 0 to 1: the mean Hellinger distance of the bands. It is 0 if either is unknown."""
    if first is None or second is None:
        return 0
    overlaps = np.sqrt(first * second).sum(axis=1).tolist()
    return sum(math.sqrt(max(1 - overlap, 0)) for overlap in overlaps) / _BANDS


def _shares(values: Floats, centres: Floats) -> Floats:
    """Splits each value between the two nearest bins, so that none jumps at an edge.

    `values` is (bands, samples), and the result is (bands, bins, samples).
    """
    apart = np.abs(values.clip(centres[0], centres[-1])[:, None] - centres[:, None])
    return np.asarray(np.maximum(1 - apart / (centres[1] - centres[0]), 0))
