"""Turns the regions of each frame into the tracks of a regions document, losing no pixel."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count

from pixveil.frame import NO_TRACK, Region, Timed, span
from pixveil.regions.document import Box, Clip, Keyframe, Person, Track, between

_MAX_SKIPPED = 16  # Frames between two moving keyframes, which bounds the work of checking them.


@dataclass
class _Growing:
    track: Track
    skipped: list[Keyframe]
    """Those that the last two keyframes stand for."""

    def add(self, keyframe: Keyframe) -> None:
        """Drops the keyframe before, if it can be worked out from its neighbours."""
        keyframes = self.track.keyframes
        if len(keyframes) > 1:
            before, skipped = keyframes[-2], [*self.skipped, keyframes[-1]]
            if not self.skipped and before[1:] == keyframes[-1][1:] == keyframe[1:]:
                keyframes[-1] = keyframe
                return
            if keyframes[-1].frame - before.frame == len(skipped) <= _MAX_SKIPPED and all(
                between(before, keyframe, each.frame) == each for each in skipped
            ):
                keyframes[-1], self.skipped = keyframe, skipped
                return
        keyframes.append(keyframe)
        self.skipped = []


class ClipBuilder:
    """Fills an empty clip, a frame at a time. Each track number becomes a person."""

    def __init__(self, clip: Clip) -> None:
        self.clip = clip
        self._ids = count(1)
        self._people: set[int] = set()
        self._growing: list[_Growing] = []

    def add(self, frame: Timed, regions: Sequence[Region]) -> None:
        start, end = span(frame)
        self.clip.times[-1:] = [start, end]
        number = self.clip.frames - 1
        self.place(
            (None if r.track == NO_TRACK else r.track, r.label, Keyframe(number, box_of(r)))
            for r in regions
            if r.area
        )

    def place(self, boxes: Iterable[tuple[int | None, str, Keyframe]]) -> None:
        """Adds the next frame's boxes, each with its person and label, but not its time."""
        waiting: dict[tuple[int | None, str], list[_Growing]] = {}
        for growing in self._growing:
            waiting.setdefault((growing.track.person, growing.track.label), []).append(growing)
        self._growing = []
        for person, label, keyframe in boxes:
            candidates = waiting.get((person, label), [])
            shared = [overlap(each.track.keyframes[-1].box, keyframe.box) for each in candidates]
            if shared and (person is not None or max(shared)):
                growing = candidates.pop(shared.index(max(shared)))
                growing.add(keyframe)
            else:
                growing = _Growing(Track(next(self._ids), [keyframe], person, label), [])
                self.clip.tracks.append(growing.track)
            self._growing.append(growing)
            if person is not None and person not in self._people:
                self._people.add(person)
                self.clip.people.append(Person(person))


def box_of(region: Region) -> Box:
    return region.left, region.top, region.right, region.bottom


def overlap(first: Box, second: Box) -> int:
    """The area that two boxes share."""
    width = min(first[2], second[2]) - max(first[0], second[0])
    height = min(first[3], second[3]) - max(first[1], second[1])
    return max(width, 0) * max(height, 0)
