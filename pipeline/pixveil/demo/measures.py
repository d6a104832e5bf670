"""Simple statistics that tell a picture from noise."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pixveil.frame import Pixels

LABELS = "Entropy, bits a byte", "Neighbour correlation", "Repeated blocks"
_BAND_SAMPLES = 1 << 20  # Bounds the floating-point copies of a huge picture.
_MIXERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)  # SplitMix64's


@dataclass(frozen=True)
class Measures:
    """None stands for what a flat or tiny picture leaves undefined."""

    histogram: NDArray[np.int64]  # of byte values
    entropy: float  # bits a byte
    correlation: float | None  # of each sample with the one to its right, mean of the channels
    repeated: float | None  # the share of cipher blocks that equal an earlier one

    def texts(self) -> tuple[str, str, str]:
        """In the order of LABELS."""
        correlation = "n/a" if self.correlation is None else f"{self.correlation:z.3f}"
        if self.repeated is None:
            repeated = "n/a"
        elif 0 < self.repeated < 0.001:
            repeated = "<0.1%"
        else:
            repeated = f"{min(self.repeated, 0.999):.1%}" if self.repeated else "none"
        return f"{self.entropy:.3f}", correlation, repeated

    def bar_heights(self) -> NDArray[np.float64]:
        """From 0 to 1, on a square-root scale on which noise is half high."""
        tallest = max(self.histogram.max(), 4 * self.histogram.mean())
        heights: NDArray[np.float64] = np.sqrt(self.histogram / tallest)
        return heights


def measure(pixels: Pixels, block_size: int) -> Measures:
    data = np.ascontiguousarray(pixels).reshape(-1).view(np.uint8)
    histogram = np.zeros(256, np.int64)
    for start in range(0, len(data), _BAND_SAMPLES):
        histogram += np.bincount(data[start : start + _BAND_SAMPLES], minlength=256)
    shares = histogram[histogram > 0] / len(data)
    entropy = float(shares @ np.log2(1 / shares))
    return Measures(histogram, entropy, _correlation(pixels), _repeated(data, block_size))


def _correlation(pixels: Pixels) -> float | None:
    height, width, channels = pixels.shape
    if width < 2:
        return None
    rows, found = max(1, _BAND_SAMPLES // width), []
    for channel in range(channels):
        sums = np.zeros(5)
        for top in range(0, height, rows):
            # Counting from the first sample makes a flat channel's variance exactly 0.
            band = pixels[top : top + rows, :, channel] - np.float64(pixels[0, 0, channel])
            x, y = band[:, :-1], band[:, 1:]
            sums += x.sum(), y.sum(), *(np.einsum("ij,ij", *p) for p in ((x, x), (y, y), (x, y)))
        mean_x, mean_y, xx, yy, xy = sums / (height * (width - 1))
        if (spread := (xx - mean_x**2) * (yy - mean_y**2)) > 0:
            found.append((xy - mean_x * mean_y) / np.sqrt(spread))
    return float(np.mean(found)) if found else None


def _repeated(data: NDArray[np.uint8], block_size: int) -> float | None:
    if not (count := len(data) // block_size):
        return None
    words = data[: count * block_size].view(np.uint64).reshape(count, -1)
    keys = words[:, 0].copy()
    # Sorting 64-bit hashes is many times faster than sorting wider blocks.
    for column in words.T[1:]:
        for mixer in _MIXERS:
            keys ^= keys >> np.uint64(30)
            keys *= mixer
        keys ^= keys >> np.uint64(31)
        keys += column
    keys.sort()
    return int(np.count_nonzero(keys[1:] == keys[:-1])) / count
