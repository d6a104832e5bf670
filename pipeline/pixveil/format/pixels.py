"""Encrypts a frame in place: its regions with FF1, or all of it with CTR."""

from collections.abc import Sequence

import numpy as np

from pixveil.ciphers._ff1 import Runs, transform_runs
from pixveil.errors import BadInput, DamagedFile
from pixveil.format.filekey import FileKey, Purpose
from pixveil.format.header import Mode
from pixveil.frame import Pixels, Region, union

RUN_BYTES = 96
# A run takes 130 calls of a 64-bit cipher, so this holds each key to about 2^16 blocks.
RUNS_PER_SLICE = 512
MIN_BYTES = 3  # FF1 needs a domain of 10^6
_TWEAK_BYTES = 3  # With the run's number and FF1's round number, one 64-bit block.


def encryptable(regions: Sequence[Region], pixels: Pixels) -> Sequence[Region]:
    """`regions`, grown if they hold too few bytes for FF1: one or two grey pixels."""
    height, width, channels = pixels.shape
    pixel_bytes = channels * pixels.itemsize
    if not regions or max(region.area for region in regions) * pixel_bytes >= MIN_BYTES:
        return regions
    if pixels.nbytes < MIN_BYTES:
        raise BadInput("the picture is too small for regions mode", "use --mode frames")
    first = regions[0]
    corners = first.left - 2, first.top - 2, first.right + 2, first.bottom + 2
    return [Region(*corners, first.track, first.label).clipped(width, height), *regions[1:]]


def encrypt(key: FileKey, index: int, pixels: Pixels, regions: Sequence[Region]) -> None:
    _transform(key, index, pixels, regions, forward=True)


def decrypt(key: FileKey, index: int, pixels: Pixels, regions: Sequence[Region]) -> None:
    _transform(key, index, pixels, regions, forward=False)


def _transform(
    key: FileKey, index: int, pixels: Pixels, regions: Sequence[Region], *, forward: bool
) -> None:
    if key.core.mode == Mode.FRAMES:
        key.ctr(Purpose.PIXELS, index, pixels.data.cast("B"))
    elif regions:
        bounds, inside = union(regions)
        # One opaque element a pixel lets NumPy copy whole spans at a time.
        whole_pixels = pixels.view(f"V{pixels.shape[2] * pixels.itemsize}")[..., 0]
        window = whole_pixels[bounds.window]
        gathered = window[inside]
        _transform_runs(key, index, gathered.view(np.uint8).data, forward=forward)
        window[inside] = gathered


def _transform_runs(key: FileKey, index: int, data: memoryview, *, forward: bool) -> None:
    if len(data) < MIN_BYTES:
        raise DamagedFile("a frame's regions are too small to have been encrypted")
    runs = max(1, len(data) // RUN_BYTES)
    # The last run takes the remainder, so no run is short unless all the data is.
    regular_runs = runs if len(data) % RUN_BYTES == 0 else runs - 1
    parts = []
    for part, first in enumerate(range(0, runs, RUNS_PER_SLICE)):
        cipher_key, tweak = key.slice_key(Purpose.PIXELS, index, part, _TWEAK_BYTES)
        stop = min(first + RUNS_PER_SLICE, regular_runs)
        if stop > first:
            regular = data[first * RUN_BYTES : stop * RUN_BYTES]
            parts.append(Runs(cipher_key, tweak, regular, RUN_BYTES, first))
        if first <= regular_runs < min(runs, first + RUNS_PER_SLICE):
            tail = data[regular_runs * RUN_BYTES :]
            parts.append(Runs(cipher_key, tweak, tail, len(tail), regular_runs))
    transform_runs(key.core.cipher, parts, key.backend, decrypt=not forward)
