"""The regions document: who is where in each clip, as people can read and correct it.

    Document -> Clip -> Track -> Keyframe
                     -> Person, MutedSpan, ProposedJoin, Doubt

Frames count from 0, times are seconds from the first frame, and boxes are whole pixels of the
upright picture. These are plain values that an editor changes in place; `Clip.check` says whether
the result is sound. `document_file.py` loads and saves them, and `document_finder.py` hides them.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from pixveil import limits
from pixveil.errors import BadInput
from pixveil.frame import NO_TRACK, PERSON, SECOND, Region, Timed, span

Box = tuple[int, int, int, int]
"""Left, top, and the column and row after the last."""

MUTE, BLEEP = "mute", "bleep"

_TIME_TOLERANCE = 1_500  # Microseconds. Matroska rounds times to milliseconds.


class Keyframe(NamedTuple):
    """Where a track is in one frame. Between two keyframes, every number moves evenly."""

    frame: int
    box: Box
    """What is hidden: the person, and a margin that makes hiding safe."""
    body: Box | None = None
    """The person without a margin, which decides what a disclosure shows. None, as for a box that
    was drawn or moved by hand, means all of `box`."""
    slack: int = 0
    """Pixels by which `body` may be wrong, since the person was not seen in this frame."""


@dataclass
class Track:
    """One box in every frame from its first keyframe to its last. A gap takes two tracks."""

    id: int
    keyframes: list[Keyframe]
    """At least one, in rising order of frame."""
    person: int | None = None
    """None for an area that is nobody in particular. Such an area is never disclosed, but one
    labelled `motion` gives way to the body of somebody who is."""
    label: str = PERSON

    @property
    def first(self) -> int:
        return self.keyframes[0].frame

    @property
    def last(self) -> int:
        return self.keyframes[-1].frame

    def at(self, frame: int) -> Keyframe | None:
        """Where it is in any frame; None before its first and after its last."""
        if not self.first <= frame <= self.last:
            return None
        place = bisect_left(self.keyframes, frame, key=lambda keyframe: keyframe.frame)
        if self.keyframes[place].frame == frame:
            return self.keyframes[place]
        return between(self.keyframes[place - 1], self.keyframes[place], frame)


@dataclass
class Person:
    """Somebody, or one thing such as a car. Their tracks are those that name their `id`.

    `protect --regions` stores `id` as the track number, and `reveal --track` takes it.
    """

    id: int
    name: str = ""
    disclosed: bool = False
    """Whether `reveal --regions` shows them."""


@dataclass
class MutedSpan:
    start: float
    end: float
    kind: str = MUTE
    """`mute` leaves silence, and `bleep` a tone."""


@dataclass
class ProposedJoin:
    """Two people who may be one. They stay apart until somebody confirms it."""

    earlier: int
    later: int
    likeness: float
    """From 0 to 1. It orders the proposals, and is no probability."""


@dataclass
class Doubt:
    """A moment that needs a look, from frame `first` to frame `last`."""

    first: int
    last: int
    people: list[int]
    reason: str


@dataclass
class Clip:
    """One picture or video."""

    name: str
    """Its file's name, or its path inside the folder that the document describes."""
    width: int
    height: int
    times: list[int]
    """When each frame starts and, last, when the clip ends, in microseconds."""
    sha256: str | None = None
    """Of the source. None where the clip was read from a protected file."""
    size: int | None = None
    """Of the source, in bytes."""
    file_id: str | None = None
    """Of the protected file that it was read from, if it was."""
    people: list[Person] = field(default_factory=list)
    tracks: list[Track] = field(default_factory=list)
    muted: list[MutedSpan] = field(default_factory=list)
    joins: list[ProposedJoin] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)
    corrections: list[str] = field(default_factory=list)
    """What was changed by hand, a sentence each, for the report of a disclosure."""

    @property
    def frames(self) -> int:
        return len(self.times) - 1

    def seconds(self, frame: int) -> float:
        """When a frame starts. `frames` gives the end of the clip."""
        return self.times[frame] / SECOND

    def frame_at(self, seconds: float) -> int:
        """The frame on screen at a time, or the nearest."""
        place = bisect_right(self.times, round(seconds * SECOND) + _TIME_TOLERANCE) - 1
        return min(max(place, 0), self.frames - 1)

    def number_of(self, frame: Timed) -> int | None:
        """A decoded frame's number here, which its time must bear out."""
        start = span(frame)[0]
        for number in (frame.index, self.frame_at(start / SECOND)):
            if number < self.frames and abs(self.times[number] - start) <= _TIME_TOLERANCE:
                return number
        return None

    def tracks_of(self, person: int) -> list[Track]:
        """In order of time."""
        return sorted((t for t in self.tracks if t.person == person), key=lambda t: t.first)

    def at(self, frame: int) -> list[tuple[Track, Keyframe]]:
        """Everything in one frame. To go through many frames, `Timeline` is quicker."""
        return _placed(self.tracks, frame)

    def regions(self, placed: Iterable[tuple[Track, Keyframe]]) -> list[Region]:
        """What is hidden for the result of `at`."""
        regions = (
            Region(*keyframe.box, NO_TRACK if track.person is None else track.person, track.label)
            for track, keyframe in placed
        )
        clipped = (region.clipped(self.width, self.height) for region in regions)
        return [region for region in clipped if region.area]

    def check(self) -> None:
        """Raises `BadInput` at the first thing that makes no sense."""
        if fault := next(self._faults(), None):
            raise BadInput(fault)

    def _faults(self) -> Iterator[str]:
        if self.frames < 1 or any(a > b for a, b in pairwise(self.times)):
            yield "its times are missing or out of order"
        people = {person.id for person in self.people}
        if len(people) < len(self.people):
            yield "two people have one id"
        if not all(0 <= number <= limits.TRACK for number in people):
            yield f"a person's id is not between 0 and {limits.TRACK}"
        if len({track.id for track in self.tracks}) < len(self.tracks):
            yield "two tracks have one id"
        for track in self.tracks:
            if track.person is not None and track.person not in people:
                yield f"track {track.id} belongs to person {track.person}, who is not listed"
            yield from (f"track {track.id} {fault}" for fault in self._track_faults(track))
        for muted in self.muted:
            if not 0 <= muted.start < muted.end < float("inf"):
                yield f"the muted span from {muted.start} to {muted.end} is not a span of time"
            if muted.kind not in (MUTE, BLEEP):
                yield f"a muted span's kind is {muted.kind!r}, not {MUTE} or {BLEEP}"
        if not all(0 <= doubt.first <= doubt.last < self.frames for doubt in self.doubts):
            yield "a doubt lies outside the clip"

    def _track_faults(self, track: Track) -> Iterator[str]:
        if not track.keyframes:
            yield "has no keyframe"
            return
        if any(a.frame >= b.frame for a, b in pairwise(track.keyframes)):
            yield "has keyframes out of order"
        if track.first < 0 or track.last >= self.frames:
            yield f"goes beyond frames 0 to {self.frames - 1}"
        for frame, box, body, slack in track.keyframes:
            for left, top, right, bottom in (box, body or box):
                if left >= right or top >= bottom or slack < 0:
                    yield f"has a box in frame {frame} that is not left, top, right, bottom"
                if left >= self.width or top >= self.height or right <= 0 or bottom <= 0:
                    yield f"has a box in frame {frame} that is wholly outside the picture"


@dataclass
class Document:
    """One clip for a file, and one for each file of a folder."""

    clips: list[Clip] = field(default_factory=list)


class Timeline:
    """`Clip.at` for frames that mostly rise. Make a new one after an edit."""

    def __init__(self, clip: Clip) -> None:
        self._tracks = sorted(clip.tracks, key=lambda track: track.first)
        self._present: list[Track] = []
        self._begun = self._frame = 0

    def at(self, frame: int) -> list[tuple[Track, Keyframe]]:
        if frame < self._frame:
            self._present, self._begun = [], 0
        begun = bisect_right(self._tracks, frame, key=lambda track: track.first)
        candidates = self._present + self._tracks[self._begun : begun]
        self._present = [track for track in candidates if track.last >= frame]
        self._begun, self._frame = begun, frame
        return _placed(self._present, frame)


def between(before: Keyframe, after: Keyframe, frame: int) -> Keyframe:
    """Edges are rounded outwards."""
    done, steps = frame - before.frame, after.frame - before.frame

    def moved(start: Box, end: Box) -> Box:
        left, top, right, bottom = (
            a * (steps - done) + b * done for a, b in zip(start, end, strict=True)
        )
        return left // steps, top // steps, -(-right // steps), -(-bottom // steps)

    body = None
    if before.body or after.body:
        body = moved(before.body or before.box, after.body or after.box)
    slack = -(-(before.slack * (steps - done) + after.slack * done) // steps)
    return Keyframe(frame, moved(before.box, after.box), body, slack)


def _placed(tracks: Iterable[Track], frame: int) -> list[tuple[Track, Keyframe]]:
    return [(track, keyframe) for track in tracks if (keyframe := track.at(frame))]
