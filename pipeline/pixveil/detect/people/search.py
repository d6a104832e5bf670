"""Takes a clip's frames with their hidden regions, and gives back its people."""

from collections.abc import Sequence

from pixveil.detect.classes import ids_named
from pixveil.detect.detector import Model
from pixveil.detect.people.assembly import assemble
from pixveil.detect.people.closeups import CloseUpSearch
from pixveil.detect.people.joining import join
from pixveil.detect.people.sightings import Observer
from pixveil.detect.people.tracklets import Follower
from pixveil.frame import MOTION, PERSON, Frame, Region
from pixveil.regions.document import Clip

_SCAN_SECONDS = 0.075  # At least, between two scans: about ten a second at the usual frame rates.


class Schedule:
    """Picks the frames to scan, so that the others need not be decrypted."""

    def __init__(self) -> None:
        self._due = 0.0

    def takes(self, seconds: float) -> bool:
        if taken := seconds >= self._due:
            self._due = seconds + _SCAN_SECONDS
        return taken


class PeopleSearch:
    def __init__(self, model: Model) -> None:
        self._close_ups = CloseUpSearch(model.detector)
        self._observer, self._follower = Observer(), Follower()
        self._schedule, self._scans = Schedule(), 0

    def add(self, frame: Frame, number: int, regions: Sequence[Region]) -> None:
        """`number` is the frame's place in the clip."""
        if not self._schedule.takes(frame.seconds):
            return
        self._scans += 1
        image, searched = frame.bgr(), [r for r in regions if r.label in (PERSON, MOTION)]
        found = self._close_ups.find(image, searched, float(frame.pixel_aspect))
        self._follower.add(self._observer.sightings(frame, image, number, searched, found))

    def people(self, hidden: Clip, *, drawn: bool) -> Clip:
        """`hidden` has all that is hidden in the clip; see `assemble`."""
        joined = join(self._follower.tracklets, (hidden.width, hidden.height), self._scans)
        return assemble(hidden, joined, drawn=drawn)


def finds_people(model: Model) -> bool:
    return bool(ids_named(PERSON, model.detector.classes))
