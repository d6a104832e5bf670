"""Which part of a stream a file holds."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pixveil.format.header import Core
from pixveil.format.records import ClearRecord, Flag, Record
from pixveil.format.stream import Keep, Stamp
from pixveil.frame import SECOND


@dataclass
class Span:
    """Groups that follow on from each other. They count from 0, and messages count them from 1."""

    file_id: str
    first_group: int
    last_group: int
    start: float  # seconds since the stream's first picture
    end: float
    previous: str  # the digest that the first group cites
    signer: bytes = field(repr=False)
    _stamp: Stamp = field(repr=False)  # the last picture's, as are the two below
    digest: str = ""
    flag: int = Flag.MORE
    pictures: int = 0

    @classmethod
    def starting(cls, core: Core, stamp: Stamp) -> "Span":
        group, start = core.segment, stamp.time / SECOND
        previous = core.previous_segment.hex()
        return cls(core.file_id.hex(), group, group, start, start, previous, core.signer, stamp)

    @property
    def keep(self) -> Keep:
        return self._stamp.keep

    @property
    def is_whole_stream(self) -> bool:
        return self.first_group == 0 and self.flag == Flag.ENDED

    def is_continued_by(self, core: Core, record: Record | ClearRecord) -> bool:
        """A record after a group's first must have been checked against the one before."""
        if record.index:
            return True
        cited = core.file_id.hex(), core.segment - 1, core.previous_segment.hex(), core.signer
        own = self.file_id, self.last_group, self.digest, self.signer
        return self.flag == Flag.CONTINUES and cited == own

    def admits(self, stamp: Stamp) -> bool:
        return stamp.kept == self._stamp.kept and stamp.time >= self._stamp.time

    def extend(self, core: Core, record: Record | ClearRecord, stamp: Stamp) -> None:
        self.last_group, self.end = core.segment, (stamp.time + stamp.duration) / SECOND
        self.digest, self.flag, self._stamp = record.digest.hex(), record.flag, stamp
        self.pictures += 1

    def overlaps(self, other: "Span") -> bool:
        return self.first_group <= other.last_group and other.first_group <= self.last_group

    def to_json(self) -> dict[str, Any]:
        return {
            "file_id": self.file_id,
            "start": self.start,
            "end": self.end,
            "first_group": self.first_group + 1,
            "last_group": self.last_group + 1,
            "whole": self.is_whole_stream,
            "digest": self.digest,
        }

    def __str__(self) -> str:
        groups = groups_text(self.first_group, self.last_group)
        how = "whole" if self.is_whole_stream else "cut cleanly"
        if self.flag == Flag.MORE:
            groups += ", the last in part" if self.first_group < self.last_group else " in part"
        return f"{self.start:.2f} to {self.end:.2f} s of stream {self.file_id} ({groups}; {how})"


class FormerSpan(NamedTuple):
    """As much of a `Span` as outlasts its file."""

    first_group: int
    last_group: int
    previous: str
    signer: bytes
    digest: str
    flag: int
    end: float = 0.0


def groups_text(first: int, last: int, state: str | None = None) -> str:
    """Such as `groups 3 to 5 are missing`, for numbers that count from 0."""
    if first == last:
        return f"group {first + 1:,}" + (f" is {state}" if state else "")
    return f"groups {first + 1:,} to {last + 1:,}" + (f" are {state}" if state else "")
