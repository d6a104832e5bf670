"""The cameras in a folder of recordings, and what each has of a day. Times are Unix seconds.

It goes by names, so that a month opens at once. A segment is verified when it is played.
"""

import statistics
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from pixveil.batch import protected_files
from pixveil.errors import BadInput, PixveilError
from pixveil.live import deletions, holds
from pixveil.live.segment_list import (
    LONGEST_SEGMENT,
    ListedSegment,
    list_segments,
    public_length,
    segment_names_in,
    with_next_start,
)
from pixveil.system.locks import RECORDING, is_being_recorded

_ROUNDING = 2  # seconds; names have whole ones, so a smaller gap between segments is none
_KEPT_LENGTHS = 1 << 14


class Stretch(NamedTuple):
    """One segment on the timeline."""

    file: int  # its number in the library
    name: str
    start: int
    end: float
    growing: bool


class Site:
    """Numbers its files in `names`, which grows as the cameras record. No number changes."""

    def __init__(self, root: Path, folders: Sequence[Path]) -> None:
        self.folders = folders
        self._prefixes = ["" if folder == root else f"{folder.name}/" for folder in folders]
        self.names: list[str] = []
        self.cameras: list[dict[str, Any]] = []
        for folder, prefix in zip(folders, self._prefixes, strict=True):
            found = sorted(segment_names_in(folder))
            newest = next(filter(None, map(ListedSegment.named, reversed(found))), None)
            self.names += [prefix + name for name in found]
            self.cameras.append({"name": folder.absolute().name, "last": newest and newest.start})
        found_elsewhere = protected_files(root, without=root / "lost+found", known=set(self.names))
        others = [path.relative_to(root).as_posix() for path in found_elsewhere]
        if others:  # The numbers are those of any other folder: in order of path.
            self.names = sorted([*self.names, *others], key=lambda name: name.split("/"))
        self._numbers = {name: number for number, name in enumerate(self.names)}
        self.others = [self._numbers[name] for name in others]  # protected files of no camera
        self._lock = threading.Lock()

    def day(self, start: int, end: int) -> list[dict[str, Any]]:
        return [self._day_of(camera, start, end) for camera in range(len(self.folders))]

    def _day_of(self, camera: int, start: int, end: int) -> dict[str, Any]:
        folder = self.folders[camera]
        day: dict[str, Any] = {"segments": [], "deleted": [], "holds": [], "error": None}
        try:
            day["segments"] = self.stretches(camera, start, end)
            day["deleted"] = _deleted(folder, start, end, day["segments"])
            for hold in holds.read(folder):
                span = hold.start.timestamp(), hold.end.timestamp()
                if span[0] < end and span[1] > start:
                    day["holds"].append({"span": span, "id": hold.id, "reason": hold.reason})
        except (PixveilError, OSError) as error:  # The other cameras still show.
            day["error"] = str(error)
        return day

    def stretches(self, camera: int, start: float, end: float) -> list[Stretch]:
        """The camera's segments that have a part of a span, oldest first."""
        folder = self.folders[camera]
        try:
            listed = list_segments(folder, start - LONGEST_SEGMENT, end + LONGEST_SEGMENT)
        except OSError as error:
            raise BadInput(f"cannot read {folder}: {error.strerror}") from error
        found = []
        for segment, stop in _with_ends(folder, listed, start, end):
            name = self._prefixes[camera] + segment.name
            growing = name.endswith(RECORDING) and is_being_recorded(folder / segment.name)
            found.append(Stretch(self._number(name), name, segment.start, stop, growing))
        return found

    def _number(self, name: str) -> int:
        with self._lock:
            if name not in self._numbers:
                self._numbers[name] = len(self.names)
                self.names.append(name)
            return self._numbers[name]


def _with_ends(
    folder: Path, listed: Sequence[ListedSegment], start: float, end: float
) -> Iterator[tuple[ListedSegment, float]]:
    """A segment that the next one follows after the usual time has no gap, and is not opened."""
    pairs = list(with_next_start(listed))
    steps = [following - segment.start for segment, following in pairs if following]
    usual = statistics.mode(steps) if steps else 0
    for segment, following in pairs:
        if segment.start >= end or (following and following <= start):
            continue
        # Of a few steps, the commonest may itself span a gap.
        regular = following and abs(following - segment.start - usual) <= 1 and len(steps) > 8
        stop: float = following or 0
        if not regular:
            stop = segment.start + _length(folder / segment.name)
            stop = following if following and stop > following - _ROUNDING else stop
        if stop > start:
            yield segment, stop


def _length(path: Path) -> float:
    with suppress(OSError):
        return _length_at_size(path, path.stat().st_size)
    return 1


@lru_cache(_KEPT_LENGTHS)
def _length_at_size(path: Path, size: int) -> float:
    return public_length(path) or 1


def _deleted(folder: Path, start: int, end: int, kept: Sequence[Stretch]) -> list[list[float]]:
    """The spans that retention says it took. Each reaches to the next segment of its recording."""
    gone = {record.listed for record in deletions.between(folder, start - LONGEST_SEGMENT, end)}
    present = {ListedSegment.named(Path(stretch.name).name) for stretch in kept}
    spans: list[list[float]] = []
    for segment, following in with_next_start(sorted(filter(None, gone | present))):
        stop = following or segment.start + 1
        if segment in present or stop <= start or segment.start >= end:
            continue
        if spans and spans[-1][1] >= segment.start:
            spans[-1][1] = max(spans[-1][1], stop)
        else:
            spans.append([segment.start, stop])
    return spans
