"""Takes the regions from a MOTChallenge file in place of a detector."""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path

from pixveil.frame import Frame, Region
from pixveil.regions import plausibility
from pixveil.regions.finder import VideoFile
from pixveil.regions.mot import read_mot

log = logging.getLogger("pixveil")


class BoxesFinder:
    device = "none"

    def __init__(self, path: Path, *, video: bool) -> None:
        self.model = f"boxes from {path.name}"
        self._path = path
        self._rows = read_mot(path)
        plausibility.check_columns(path, self._rows)
        if video:
            plausibility.check_gaps(path, self._rows)

    def find(
        self, frames: Iterable[Frame], file: VideoFile | None = None
    ) -> Iterator[tuple[Frame, list[Region]]]:
        length = inside = outside = 0
        for frame in frames:
            if not length:
                plausibility.check_fit(self._path, self._rows, frame)
            # The file's maker may or may not have counted the frames that damage took.
            numbers = sorted({frame.index, frame.index + frame.lost})
            listed = [row for number in numbers for row in self._rows.get(number, [])]
            clipped = (row.region().clipped(frame.width, frame.height) for row in listed)
            regions = [region for region in clipped if region.area]
            length = numbers[-1] + 1
            inside += len(regions)
            outside += len(listed) - len(regions)
            yield frame, regions
        self._warn_of_a_poor_fit(length, inside, outside)

    def _warn_of_a_poor_fit(self, length: int, inside: int, outside: int) -> None:
        """These are the signs of a file that was made for another clip or another size."""
        last = max(self._rows, default=-1) + 1
        if last > length:
            log.warning("%s names frames up to %d, but the last is %d", self._path, last, length)
        if not inside:
            log.warning("%s covers nothing in this input: nobody is hidden", self._path)
        elif outside:
            log.warning("boxes in %s that lie wholly outside the frame: %d", self._path, outside)
