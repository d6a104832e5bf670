"""When a file's pictures and groups are shown. It needs no key. Times are microseconds."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pixveil.errors import UsageError
from pixveil.format.header import Core, Header
from pixveil.format.stream import Envelope
from pixveil.frame import SECOND
from pixveil.storage.stream.pictures import open_piece

_ROUNDING = SECOND // 1000  # A time that a user reads off a player is no finer.


@dataclass
class Timeline:
    """Counts from the file's first picture, and lays its streams end to end."""

    shifts: dict[bytes, int] = field(default_factory=dict)
    end: int = 0

    def place(self, core: Core, envelope: Envelope) -> int:
        stamp = envelope.stamp
        time = stamp.time + self.shifts.setdefault(core.file_id, self.end - stamp.time)
        self.end = max(self.end, time + stamp.duration)
        return time


class Chosen(NamedTuple):
    """A run of whole groups."""

    headers: list[Header]
    pictures: range  # by their numbers in the file
    start: int
    end: int


def groups_between(path: Path, start: int, end: int) -> Chosen:
    """The groups with a picture that comes on screen between two times. Nothing is checked."""
    headers: list[Header] = []
    timeline, first, stop, times = Timeline(), 0, 0, [0, 0]
    header, opened_at = None, (0, 0)
    with open_piece(path) as piece:
        for number, picture in enumerate(piece.pictures()):
            envelope = picture.envelope
            starts = envelope is not None and envelope.header is not None
            header = envelope.header if envelope and starts else header
            if header is None:
                continue
            time = timeline.place(header.core, envelope) if envelope else timeline.end
            if starts:
                if headers and time >= end - _ROUNDING:
                    break
                opened_at = number, time
            if start - _ROUNDING <= time < end - _ROUNDING and header not in headers[-1:]:
                if not headers:
                    first, times[0] = opened_at
                headers.append(header)
            if headers and header is headers[-1]:
                stop, times[1] = number + 1, timeline.end
    if not headers:
        raise UsageError(
            "no frame starts in that time", f"the file is {timeline.end / SECOND:.2f} s long"
        )
    return Chosen(headers, range(first, stop), *times)
