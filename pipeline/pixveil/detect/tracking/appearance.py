"""The appearance feature for association: colour histograms of three bands, head to foot."""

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
_COLUMN_WEIGHTS = np.exp(-(np.linspace(-1.5, 1.5, _SAMPLES_WH[0]) ** 2))
# Bin centres, as logarithms: a shadow then shifts brightness alone, and dark clothes differ too.
_BRIGHTNESS = np.linspace(2.7, 5.5, 5)
_RED_OVER_BLUE = np.linspace(-0.6, 0.6, 5)
_GREEN_OVER_BOTH = np.linspace(-0.6, 0.6, 3)


def colour_histogram(
    thumbnail: Thumbnail, box_xyxy: Floats, foreground: Mask | None
) -> Floats | None:
    """A histogram for each band, of sum 1; None outside the frame."""
    inset = np.tile(sizes(box_xyxy), 2) * _INSET_XYXY
    window = thumbnail.window(box_xyxy + inset)
    if not (pixels := thumbnail.bgr[window]).size:
        return None
    weights = np.tile(_COLUMN_WEIGHTS, (_SAMPLES_WH[1], 1))
    if foreground is not None:
        weights *= _BACKGROUND_WEIGHT + cv2.resize(foreground[window], _SAMPLES_WH) / 255
    levels = cv2.resize(pixels, _SAMPLES_WH).reshape(_BANDS, -1, 3) + float(_NOISE)
    blue, green, red = np.log(levels).transpose(2, 0, 1)
    brightness = _shares(np.log(levels.mean(axis=2)), _BRIGHTNESS) * weights.reshape(_BANDS, -1, 1)
    warmth = _shares(red - blue, _RED_OVER_BLUE)
    tint = _shares(2 * green - red - blue, _GREEN_OVER_BOTH)
    hues = (warmth[..., :, None] * tint[..., None, :]).reshape(*red.shape, -1)
    counts = (brightness.transpose(0, 2, 1) @ hues).reshape(_BANDS, -1)
    return np.asarray(counts / counts.sum(axis=1, keepdims=True))


def hellinger_distance(first: Floats | None, second: Floats | None) -> float:
    """From 0 to 1: the mean Hellinger distance of the bands. It is 0 if either is unknown."""
    if first is None or second is None:
        return 0
    return float(np.sqrt(np.maximum(1 - np.sqrt(first * second).sum(axis=1), 0)).mean())


def _shares(values: Floats, centres: Floats) -> Floats:
    """Splits each value between the two nearest bins, so that none jumps at an edge."""
    apart = np.abs(values.clip(centres[0], centres[-1])[..., None] - centres)
    return np.asarray(np.maximum(1 - apart / (centres[1] - centres[0]), 0))
