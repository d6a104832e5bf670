"""Counts what a job finds."""

from collections.abc import Sequence

from pixveil.detect.cover import MOTION
from pixveil.detect.zones import ZONE
from pixveil.frame import NO_TRACK, Region
from pixveil.jobs.summary import Summary

_NOBODY = (ZONE, MOTION)  # labels of regions that stand for no one


class Tally:
    """Counts frames and people into a summary."""

    def __init__(self, summary: Summary) -> None:
        self._summary = summary
        self._tracks: set[int] = set()
        self._most_at_once = 0

    def add(self, regions: Sequence[Region]) -> None:
        self._tracks.update(region.track for region in regions if region.track != NO_TRACK)
        self._most_at_once = max(self._most_at_once, sum(r.label not in _NOBODY for r in regions))
        self._summary.frames += 1
        self._summary.people = len(self._tracks) or self._most_at_once
