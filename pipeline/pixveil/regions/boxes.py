"""Takes the regions from a MOTChallenge file in place of a detector, or on top of one."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from pixveil.frame import NO_TRACK, Frame, Region
from pixveil.regions import plausibility
from pixveil.regions.finder import Finder, VideoFile
from pixveil.regions.mot import read_mot

log = logging.getLogger("pixveil")


class BoxesFinder:
    device = "none"

    def __init__(self, path: Path, *, video: bool, everybody: bool = True) -> None:
        """`everybody` is False for a file that lists only those whom something else misses."""
        self.model = f"boxes from {path.name}"
        self._path, self._everybody = path, everybody
        self._rows = read_mot(path)
        plausibility.check_columns(path, self._rows)
        self._gap_warning = plausibility.check_gaps(path, self._rows) if video else None

    def find(
        self, frames: Iterable[Frame], file: VideoFile | None = None
    ) -> Iterator[tuple[Frame, list[Region]]]:
        if self._gap_warning:  # Logged here, so that every job's summary has it.
            log.warning("%s", self._gap_warning)
        length = inside = outside = 0
        for frame in frames:
            if not length:
                plausibility.check_fit(self._path, self._rows, frame, everybody=self._everybody)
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
        if not inside and self._everybody:
            log.warning("%s covers nothing in this input: nobody is hidden", self._path)
        elif outside:
            log.warning("boxes in %s that lie wholly outside the frame: %d", self._path, outside)


class AddedBoxesFinder:
    """Hides a file's boxes as well as what `finder` finds."""

    def __init__(self, finder: Finder, path: Path, *, video: bool) -> None:
        self.model, self.device = finder.model, finder.device
        self._finder = finder
        self._added = BoxesFinder(path, video=video, everybody=False)

    def find(
        self, frames: Iterable[Frame], file: VideoFile | None = None
    ) -> Iterator[tuple[Frame, list[Region]]]:
        found: deque[list[Region]] = deque()

        def searched() -> Iterator[Frame]:
            for frame, regions in self._finder.find(frames, file):
                found.append(regions)
                yield frame

        for frame, added in self._added.find(searched()):
            # The file's ids would clash with the finder's, and a disclosure would show both people.
            yield frame, found.popleft() + [replace(region, track=NO_TRACK) for region in added]
