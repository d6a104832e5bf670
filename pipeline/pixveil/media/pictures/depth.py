"""Makes 16-bit samples visible when they use a narrow band, as thermal cameras' do."""

from collections.abc import Sequence

import numpy as np

from pixveil.frame import Pixels, Region

_MAX_SAMPLE = 65535  # of 16 bits
_NARROW_GREY = 1 << 14  # levels; a smaller span is stretched. Sensors give up to 14 bits.
_NARROW_COLOUR = 1 << 12  # levels; a dim or foggy colour photo spans more, and is left alone
_CLIPPED_PERCENT = 0.5  # at each end, so that a few dead or hot pixels do not set the range


def narrow_band(
    pixels: Pixels, hidden: Sequence[Region] = (), *, always: bool = False
) -> tuple[float, float] | None:
    """The range to stretch, if any. No pixel in `hidden` has a say, or the range would betray it.

    `always` gives the range even if it is wide.
    """
    if pixels.itemsize != 2:
        return None
    visible = np.ones(pixels.shape[:2], bool)
    for region in hidden:
        visible[region.window] = False
    samples = pixels[..., :3][visible]
    if not always:
        samples = samples[(samples > 0) & (samples < _MAX_SAMPLE)]  # These mark "no data".
    if not samples.size:
        return None
    low, high = np.percentile(samples, (_CLIPPED_PERCENT, 100 - _CLIPPED_PERCENT))
    if low == high:
        low, high = samples.min(), samples.max()
    if always:
        return float(low), max(float(high), float(low) + 1)
    narrow = _NARROW_GREY if pixels.shape[2] == 1 else _NARROW_COLOUR
    return (float(low), float(high)) if 0 < high - low < narrow else None


def stretched(pixels: Pixels, band: tuple[float, float] | None) -> Pixels:
    """With `band` spread over all 16 bits. Alpha stays as it is."""
    if band is None:
        return pixels
    table = np.interp(np.arange(_MAX_SAMPLE + 1), band, (0, _MAX_SAMPLE)).round().astype(np.uint16)
    result = pixels.copy()
    result[..., :3] = table[pixels[..., :3]]
    return result
