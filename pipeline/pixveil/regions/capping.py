"""Makes regions fit a protected file and a MOTChallenge row. That only ever hides more."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace

from pixveil import limits
from pixveil.frame import CROWD, Frame, Region
from pixveil.regions.finder import Finder, VideoFile

log = logging.getLogger("pixveil")


class CappedFinder:
    def __init__(self, finder: Finder) -> None:
        self.model, self.device = finder.model, finder.device
        self._finder = finder

    def find(
        self, frames: Iterable[Frame], file: VideoFile | None = None
    ) -> Iterator[tuple[Frame, list[Region]]]:
        warned = False
        for frame, regions in self._finder.find(frames, file):
            if len(regions) > limits.REGIONS:
                if not warned:
                    log.warning("over %d regions in a frame: the rest are joined", limits.REGIONS)
                warned, regions = True, _capped(regions)
            yield frame, [_storable(region, frame) for region in regions]


def _capped(regions: list[Region]) -> list[Region]:
    ordered = sorted(regions, key=lambda region: region.top)
    kept, rest = ordered[: limits.REGIONS - 1], ordered[limits.REGIONS - 1 :]
    left, right = min(r.left for r in rest), max(r.right for r in rest)
    return [*kept, Region(left, rest[0].top, right, max(r.bottom for r in rest), label=CROWD)]


def _storable(region: Region, frame: Frame) -> Region:
    if len(label := region.label.encode()) > limits.LABEL_BYTES:
        region = replace(region, label=label[: limits.LABEL_BYTES].decode(errors="ignore"))
    if min(region.right - region.left, region.bottom - region.top) >= 2:
        return region
    right, bottom = max(region.right, region.left + 2), max(region.bottom, region.top + 2)
    return replace(region, right=right, bottom=bottom).clipped(frame.width, frame.height)
