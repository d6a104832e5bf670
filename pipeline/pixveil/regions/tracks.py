"""Who appears when: the one index behind summaries, `inspect`, disclosure and the viewer."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from pixveil.frame import NO_TRACK, Region, Timed

_MAX_SPANS = 32  # a track; past this its last span grows, so that memory stays flat


@dataclass
class TrackHistory:
    label: str
    first_frame: int
    last_frame: int
    spans: list[tuple[Fraction, Fraction]]
    """The (start, end) in seconds of each stretch in which it appears."""


class TrackIndex:
    """Takes frames in order of time."""

    def __init__(self) -> None:
        self.tracks: dict[int, TrackHistory] = {}
        self.labels: set[str] = set()  # of all that `people` counts
        self.frames = 0
        self.regions = 0
        self.end = Fraction(0)  # of the last frame, in seconds
        self._previous_frame = -1
        self._most_at_once = 0

    @property
    def people(self) -> int:
        """The number of tracks; where there is none, the most people in one frame."""
        return len(self.tracks) or self._most_at_once

    def add(self, frame: Timed, regions: Sequence[Region]) -> None:
        start = frame.pts * frame.time_base
        self.end = (frame.pts + frame.duration) * frame.time_base
        for region in regions:
            if region.track != NO_TRACK:
                self._extend(region, frame.index, start)
        self.frames += 1
        self.regions += len(regions)
        self._previous_frame = frame.index
        labels = [region.label for region in regions if region.is_person]
        self.labels.update(labels)
        self._most_at_once = max(self._most_at_once, len(labels))

    def _extend(self, region: Region, number: int, start: Fraction) -> None:
        track = self.tracks.get(region.track)
        if track is None:
            track = self.tracks[region.track] = TrackHistory(region.label, number, number, [])
        unbroken = track.last_frame >= self._previous_frame
        if track.spans and (unbroken or len(track.spans) == _MAX_SPANS):
            start, _ = track.spans.pop()
        track.spans.append((start, self.end))
        track.last_frame = number
