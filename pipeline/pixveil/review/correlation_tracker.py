"""Follows whatever is in a box, with no model: Staple (Bertinetto et al., 2016).

A correlation filter on gradients knows the shape, and a colour histogram bears a change of pose.
"""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from pixveil.detect.detections import Floats
from pixveil.detect.detector import Image

TEMPLATE_PIXELS = 1600  # The area that the box is resampled to.
_CELL = 2  # Template pixels along a feature's side.
_CONTEXT = 1.6  # Added to each side's length, in geometric means of the box's sides.
_ORIENTATIONS = 6
_LEVELS = 16  # Of each colour channel, in the histogram.
_PEAK_WIDTH = 0.08  # Of the response that the filter is trained to give, over the box's size.
_REGULARISATION = 1e-3
_SHAPE_RATE = 0.03  # The share of the filter that each frame replaces.
_COLOUR_RATE = 0.02
_COLOUR_WEIGHT = 0.4  # Of the histogram in the response.
_SCALE_STEP = 1.03
_SCALE_PENALTY = 0.98  # Another size must respond this much better.
_VELOCITY_RATE = 0.25
_MIN_PEAK = 0.45  # Of its usual response. With less, the target is hidden or gone.


class CorrelationTracker:
    def __init__(self, image: Image, box_xyxy: Floats) -> None:
        self._centre = (box_xyxy[:2] + box_xyxy[2:]) / 2
        self._size = np.maximum(box_xyxy[2:] - box_xyxy[:2], 2)
        self._velocity = np.zeros(2)
        side = math.sqrt(TEMPLATE_PIXELS)
        self._target = np.maximum(self._size * side / math.sqrt(self._size.prod()), 2 * _CELL)
        self._cells = 2 * np.ceil((self._target + _CONTEXT * side) / _CELL / 2).astype(int)
        columns, rows = self._cells
        self._window = np.outer(np.hanning(rows), np.hanning(columns)).astype(np.float32)
        x, y = np.meshgrid(np.arange(columns) - columns // 2, np.arange(rows) - rows // 2)
        self._distance = (x**2 + y**2) * (_CELL / side) ** 2  # Squared, in sizes of the box.
        self._wanted = np.fft.rfft2(np.exp(-self._distance / (2 * _PEAK_WIDTH**2)))
        self._model: list[NDArray[Any]] = []
        self._usual_peak = 0.0
        self._learn(image)

    @property
    def box_xyxy(self) -> Floats:
        return np.concatenate([self._centre - self._size / 2, self._centre + self._size / 2])

    def update(self, image: Image) -> bool:
        """Whether the target was seen. If not, the box carries on as it was going."""
        before, self._centre = self._centre, self._centre + self._velocity
        patch = self._patch(image)
        shape = self._shape_response(patch)
        merged = (1 - _COLOUR_WEIGHT) * shape + _COLOUR_WEIGHT * self._colour_response(patch)
        row, column = np.unravel_index(np.argmax(merged * np.exp(-self._distance / 2)), shape.shape)
        peak = float(shape[row, column])
        if peak < _MIN_PEAK * self._usual_peak:
            return False
        self._usual_peak += (peak - self._usual_peak) * (0.1 if self._usual_peak else 1)
        cells = np.array([column, row]) - self._cells // 2 + _refined(merged, int(row), int(column))
        self._centre = self._centre + cells * _CELL * self._size / self._target
        self._velocity += _VELOCITY_RATE * (self._centre - before - self._velocity)
        self._size = self._size * max(
            (1.0, _SCALE_STEP, 1 / _SCALE_STEP),
            key=lambda scale: (
                self._shape_response(self._patch(image, scale)).max()
                * (1 if scale == 1 else _SCALE_PENALTY)
            ),
        )
        self._learn(image)
        return True

    def _patch(self, image: Image, scale: float = 1) -> Image:
        step, size = scale * self._size / self._target, self._cells * _CELL
        matrix = np.column_stack([np.diag(step), self._centre - step * (size - 1) / 2 - 0.5])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        patch = cv2.warpAffine(image, matrix, size.tolist(), None, flags, cv2.BORDER_REPLICATE)
        return np.asarray(patch, np.uint8)

    def _spectrum(self, patch: Image) -> NDArray[Any]:
        cells = self._cells.tolist()
        lab = cv2.cvtColor(patch, cv2.COLOR_BGR2Lab).astype(np.float32) / 255
        light = np.ascontiguousarray(lab[..., 0])
        strength, angle = cv2.cartToPolar(cv2.Sobel(light, -1, 1, 0), cv2.Sobel(light, -1, 0, 1))
        strength /= np.sqrt(cv2.blur(strength**2, (9, 9)) + 0.02)
        turn = angle * np.float32(_ORIENTATIONS / math.pi)
        planes = [
            strength * np.maximum(abs((turn - at) % _ORIENTATIONS - _ORIENTATIONS / 2) - 2, 0)
            for at in range(_ORIENTATIONS)
        ]
        planes += [light, 4 * lab[..., 1], 4 * lab[..., 2]]
        features = np.stack([cv2.resize(p, cells, interpolation=cv2.INTER_AREA) for p in planes])
        features -= features.mean(axis=(1, 2), keepdims=True)
        return np.fft.rfft2(features * self._window)

    def _shape_response(self, patch: Image) -> NDArray[Any]:
        numerator, energy, _, _ = self._model
        product = (numerator * self._spectrum(patch)).sum(axis=0)
        return np.asarray(np.fft.irfft2(product / (energy + _REGULARISATION * self._window.size)))

    def _colour_response(self, patch: Image) -> NDArray[Any]:
        _, _, inside, outside = self._model
        likelihood = (inside / (inside + outside + 1e-4))[_bins(patch)]
        mean = cv2.blur(likelihood, np.ceil(0.8 * self._target).astype(int).tolist())
        return np.asarray(cv2.resize(mean, self._cells.tolist(), interpolation=cv2.INTER_AREA))

    def _learn(self, image: Image) -> None:
        patch = self._patch(image)
        spectrum, bins = self._spectrum(patch), _bins(patch)

        def counted(share: float) -> NDArray[Any]:
            left, top = np.maximum(self._cells * _CELL - share * self._target, 0).astype(int) // 2
            middle = bins[top : len(bins) - top, left : bins.shape[1] - left]
            return np.bincount(middle.ravel(), minlength=_LEVELS**3)

        inside, outside = counted(0.8), counted(1e6) - counted(1.1)
        fresh = [
            self._wanted * spectrum.conj(),
            (abs(spectrum) ** 2).sum(axis=0),
            inside / max(inside.sum(), 1),
            outside / max(outside.sum(), 1),
        ]
        rates = _SHAPE_RATE, _SHAPE_RATE, _COLOUR_RATE, _COLOUR_RATE
        self._model = [
            old + rate * (new - old)
            for old, new, rate in zip(self._model or fresh, fresh, rates, strict=True)
        ]


def _bins(patch: Image) -> NDArray[np.intp]:
    blue, green, red = (patch // (256 // _LEVELS)).astype(np.intp).transpose(2, 0, 1)
    return np.asarray((blue * _LEVELS + green) * _LEVELS + red)


def _refined(response: NDArray[Any], row: int, column: int) -> Floats:
    """Where between its neighbours a peak lies, as (x, y) in cells: the top of a parabola."""
    offsets = []
    for line, at in ((response[row], column), (response[:, column], row)):
        before, here, after = line[at - 1], line[at], line[(at + 1) % len(line)]
        offsets.append((after - before) / max(2 * (2 * here - before - after), 1e-6))
    return np.asarray(np.clip(offsets, -0.5, 0.5))
