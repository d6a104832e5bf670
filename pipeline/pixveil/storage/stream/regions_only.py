"""`--keep regions`: the hidden parts as a second picture, and that picture put back."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pixveil.frame import Frame, Pixels, Region
from pixveil.media.info import Crop
from pixveil.media.video.planes import YuvPlanes

GRID = 16  # pixels. An edge inside a macroblock costs more bits than the rest of the block.
QUALITY = 96  # On the scale of --quality.
GROUP_SECONDS = 2
NOT_THE_ORIGINAL = "it keeps only a lossy picture of the hidden regions, and not the original"


def cut_out(frame: Frame, regions: Sequence[Region], crop: Crop | None) -> Frame:
    """A grey frame in which only the regions show."""
    crop = crop or Crop(0, 0, frame.width, frame.height)
    blocks = [_on_grid(region, crop, GRID) for region in regions]
    picture: Pixels | YuvPlanes
    if isinstance(frame.planes, YuvPlanes):
        samples = [_only(*plane) for plane in frame.planes.under(blocks)]
        picture = replace(frame.planes, samples=samples)
    else:
        picture = _only(frame.pixels, blocks, np.iinfo(frame.pixels.dtype).max // 2)
    return Frame(picture, frame.index, frame.pts, frame.duration, frame.time_base)


def put_back(
    public: Pixels, hidden: Pixels, regions: Sequence[Region], crop: Crop, grid: int
) -> None:
    """Changes `public`. Both pictures are whole frames."""
    for region in regions:
        window = _on_grid(region, crop, grid).window
        public[window] = hidden[window]


def _only(samples: Pixels, regions: Sequence[Region], grey: int) -> Pixels:
    kept = np.full_like(samples, grey)
    for region in regions:
        kept[region.window] = samples[region.window]
    return kept


def _on_grid(region: Region, crop: Crop, grid: int) -> Region:
    return Region(
        max(0, region.left - (region.left - crop.left) % grid),
        max(0, region.top - (region.top - crop.top) % grid),
        region.right + (crop.left - region.right) % grid,
        region.bottom + (crop.top - region.bottom) % grid,
    )
