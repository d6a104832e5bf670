"""What a recorder's folder holds, going by names: a month of it is too much to open.

Times are seconds since 1970. Nothing here is verified.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from pixveil.media.camera.timestamps import TIME_BASE
from pixveil.storage.sealed import segment_names as names
from pixveil.system.files import open_to_read

LONGEST_SEGMENT = 86_400  # seconds
DELETIONS = ".pixveil-deletions"
"""The subfolder with the records of what is gone."""

_FRAGMENT_TIME = b"\0\0\0\x14tfdt\1\0\0\0"  # A fragment's start follows, in 8 bytes.
_FRAGMENT_SECONDS = 0.5
_TAIL_BYTES = (1 << 18, 1 << 21, 1 << 24)  # searched in turn for the last fragment


class ListedSegment(NamedTuple):
    """They sort by their start."""

    start: int
    tag: str  # of its recording
    number: int
    name: str

    @classmethod
    def named(cls, name: str) -> "ListedSegment | None":
        if match := names.SEGMENT.fullmatch(name):
            try:
                start = int(datetime.fromisoformat(name[:16]).timestamp())
            except ValueError:
                return None
            return cls(start, match["tag"], int(match["number"]), name)
        return None


def segment_names_in(folder: Path, low: str = "", high: str = "~") -> list[str]:
    """Those that sort between two texts. A recorder writes no links, so those are left out."""
    with os.scandir(folder) as entries:
        wanted = (e for e in entries if low <= e.name < high and names.SEGMENT.fullmatch(e.name))
        return [entry.name for entry in wanted if entry.is_file(follow_symlinks=False)]


def list_segments(folder: Path, *span: float) -> list[ListedSegment]:
    """Oldest first: all of them, or those that start between two times."""
    found = segment_names_in(folder, *map(stamp, span))
    return sorted(filter(None, map(ListedSegment.named, found)))


def stamp(time: float) -> str:
    """As a name starts."""
    return f"{datetime.fromtimestamp(max(0, time), UTC):%Y%m%dT%H%M%SZ}"


def camera_folders(folder: Path) -> list[Path]:
    """`folder` if a camera recorded into it, and otherwise its subfolders where one did."""
    if _is_camera(folder):
        return [folder]
    return sorted(filter(_is_camera, folder.iterdir()))


def _is_camera(folder: Path) -> bool:
    if folder.name != "lost+found" and folder.is_dir():
        with os.scandir(folder) as entries:
            return any(names.SEGMENT.fullmatch(e.name) or e.name == DELETIONS for e in entries)
    return False


def with_next_start(
    segments: Iterable[ListedSegment],
) -> Iterator[tuple[ListedSegment, int | None]]:
    """Each segment, and when the next of its recording starts. None if that one is not there."""
    listed: Sequence[ListedSegment] = list(segments)
    starts = {(each.tag, each.number): each.start for each in listed}
    for each in listed:
        following = starts.get((each.tag, each.number + 1))
        # Names stand still for a while after the clock was set back.
        yield each, following if following and following > each.start else None


def public_length(path: Path) -> float | None:
    """About how long a segment's public video lasts, from the file's tail. None if unknown."""
    with suppress(OSError), open_to_read(path) as file:
        size = file.seek(0, os.SEEK_END)
        for count in _TAIL_BYTES:
            file.seek(max(0, size - count))
            _, found, rest = file.read(count).rpartition(_FRAGMENT_TIME)
            if found and len(rest) >= 8:
                seconds = float(int.from_bytes(rest[:8]) * TIME_BASE) + _FRAGMENT_SECONDS
                return min(seconds, LONGEST_SEGMENT)
            if count >= size:
                break
    return None
