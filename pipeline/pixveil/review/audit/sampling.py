"""Chooses where to look in a video, since the model is too slow for every frame."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from pixveil.detect.detections import Detections, Floats, sizes
from pixveil.frame import Frame
from pixveil.review.audit.covers import lifted
from pixveil.review.audit.search import PublicPicture, Searcher

_MIN_SWEEPS = 12  # Of a short video, unless they would be closer than `_MIN_SECONDS`.
_MIN_SECONDS = 0.2
_COMPARE_SECONDS = 0.06  # The least time between two frames whose covers are compared.


@dataclass
class Look:
    """What is to be searched in one frame."""

    picture: PublicPicture
    whole: bool
    spots: list[Floats] = field(default_factory=list)

    def search(self, searcher: Searcher) -> Detections:
        if self.whole:
            return searcher.sweep(self.picture, still=False)
        return searcher.search_spots(self.picture, self.spots)


def sweep_interval(searcher: Searcher, duration: float | None) -> float:
    """In seconds."""
    short = max((duration or math.inf) / _MIN_SWEEPS, _MIN_SECONDS)
    return min(searcher.effort.seconds, short)


def looks(frames: Iterable[Frame], interval: float, spots: int) -> Iterator[Look]:
    """A sweep in every `interval` seconds, and of the last frame. Between two, up to `spots`
    places where a cover starts or ends: a leak too brief for the sweeps is most likely there."""
    held: Look | None = None
    skipped: Frame | None = None
    slot, spots_left = None, 0
    for frame in frames:
        # The offset keeps a frame that is due exactly from being rounded into the slot before.
        now = math.floor(frame.seconds / interval + 1e-6) if interval else frame.index
        due = now != slot
        if held and not due and frame.seconds - held.picture.frame.seconds < _COMPARE_SECONDS:
            skipped = frame
            continue
        look, skipped = Look(PublicPicture(frame), whole=due), None
        if due:
            slot, spots_left = now, spots
        if held:
            for bare, covered in ((look, held), (held, look)):
                if spots_left and not bare.whole:
                    boxes = lifted(covered.picture.covers, bare.picture.covers)
                    largest = sorted(boxes, key=lambda box: -sizes(box).prod())[:spots_left]
                    bare.spots += largest
                    spots_left -= len(largest)
            if held.whole or held.spots:
                yield held
        held = look
    if held and skipped and (held.whole or held.spots):
        yield held
    if held:
        yield Look(PublicPicture(skipped) if skipped else held.picture, whole=True)
