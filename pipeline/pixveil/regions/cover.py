"""Covers people in the public picture of a sealed file. A cover is not encryption."""

from collections.abc import Collection, Sequence
from enum import StrEnum

import cv2
import numpy as np

from pixveil.frame import NO_TRACK, Frame, Pixels, Region, union

_CELLS = 4  # across a region's shorter side, so that strength scales with the region
_MAX_OVERDRAW = 8  # Frame areas. Regions that sum to more are joined before they are filled.


class Cover(StrEnum):
    FILL = "fill"
    BLUR = "blur"
    MOSAIC = "mosaic"


def cover_frame(frame: Frame, regions: Sequence[Region], cover: Cover) -> None:
    """Covers `regions` in place, in whichever pixel format the frame has."""
    if frame.planes is None:
        apply_cover(frame.pixels, regions, cover)
        return
    for plane in frame.planes.under(regions):
        apply_cover(plane.samples, plane.regions, cover, plane.grey)


def apply_cover(
    pixels: Pixels, regions: Sequence[Region], cover: Cover = Cover.FILL, grey: int | None = None
) -> None:
    """Covers `regions` in place. Only `FILL` is independent of the pixels beneath it."""
    if not regions:
        return
    if cover == Cover.FILL:
        top = np.iinfo(pixels.dtype).max
        grey = top // 2 if grey is None else grey
        fill = np.array((grey, grey, grey, top)[: pixels.shape[2]], pixels.dtype)
        whole_pixel = f"V{fill.nbytes}"
        canvas, value = pixels.view(whole_pixel)[..., 0], fill.view(whole_pixel)[0]
        if pixels.shape[2] == 1:  # NumPy fills with a number much faster than with raw bytes.
            canvas, value = pixels[..., 0], grey
        if sum(region.area for region in regions) > _MAX_OVERDRAW * canvas.size:
            bounds, covered = union(regions)
            canvas[bounds.window][covered] = value
        else:
            for region in regions:
                canvas[region.window] = value
        return
    interpolation = cv2.INTER_CUBIC if cover == Cover.BLUR else cv2.INTER_NEAREST
    for region in regions:
        patch = pixels[region.window]
        height, width = patch.shape[:2]
        cell = max(min(width, height) / _CELLS, 4)
        cells = max(1, round(width / cell)), max(1, round(height / cell))
        coarse = cv2.resize(patch, cells, interpolation=cv2.INTER_AREA)
        patch[:] = cv2.resize(coarse, (width, height), interpolation=interpolation).reshape(
            patch.shape
        )


def others(regions: Sequence[Region], tracks: Collection[int]) -> list[Region]:
    """What stays covered when `tracks` are shown, also where it overlaps them."""
    return [region for region in regions if region.track <= NO_TRACK or region.track not in tracks]
