"""Searches a clip in several views at once, and covers whatever any of them finds."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import count

from pixveil.detect.ahead import Search
from pixveil.detect.views.mounting import Mounting
from pixveil.detect.views.view import View, moved
from pixveil.frame import NO_TRACK, Frame, Region
from pixveil.system.stepping import Stepper

_REPLAY_PIXELS = 40_000_000  # Of recent frames, kept so that a new view can start in the past.
_SAME_PERSON_IOU = 0.5  # Above it, regions from two views show one person.
_REMEMBERED_TRACKS = 16_384  # One that has been unseen for longer gets a new number.


@dataclass(slots=True)
class _Pending:
    """A frame whose regions are still to come."""

    width: int
    height: int
    found: dict[int, list[Region] | None] = field(default_factory=dict)
    """By the number of each search that was given the frame."""


class _ViewSearch:
    def __init__(self, number: int, view: View, search: Search) -> None:
        self._number, self._view = number, view
        self._stepper = Stepper(search)
        self._waiting: deque[_Pending] = deque()

    def add(self, pending: _Pending, frame: Frame) -> None:
        pending.found[self._number] = None
        self._waiting.append(pending)
        self._deliver(self._stepper.send(self._view.of(frame)))

    def finish(self) -> None:
        self._deliver(self._stepper.finish())
        if self._waiting:
            raise RuntimeError("a search ended before its frames did")

    def close(self) -> None:
        self._stepper.close()

    def _deliver(self, results: Iterable[list[Region]]) -> None:
        for regions in results:
            pending = self._waiting.popleft()
            pending.found[self._number] = in_frame(
                self._view, regions, pending.width, pending.height
            )


def in_frame(view: View, regions: Iterable[Region], width: int, height: int) -> list[Region]:
    clipped = (view.back(region, width, height).clipped(width, height) for region in regions)
    return [region for region in clipped if region.area]


def search_views(
    frames: Iterable[Frame], mounting: Mounting, search: Search, *, frames_wait: bool
) -> Generator[list[Region]]:
    """The searches take each frame in turn, so none of them makes frames pile up for another."""
    running: dict[View, _ViewSearch] = {}
    waiting: deque[_Pending] = deque()
    recent: deque[tuple[_Pending, Frame]] = deque()
    searches, tracks = count(), count(1)

    @lru_cache(_REMEMBERED_TRACKS)
    def number_of(search: int, track: int) -> int:
        return next(tracks)

    try:
        for frame in frames:
            views = mounting.views(frame)
            for view in [view for view in running if view not in views]:
                running[view].finish()
                del running[view]
            for view in [view for view in views if view not in running]:
                running[view] = _ViewSearch(next(searches), view, search)
                for earlier in recent:
                    if (earlier[0].width, earlier[0].height) == (frame.width, frame.height):
                        running[view].add(*earlier)
            waiting.append(_Pending(frame.width, frame.height))
            for each in running.values():
                each.add(waiting[-1], frame)
            recent.append((waiting[-1], frame))
            if not frames_wait:
                room = 0 if mounting.settled else _REPLAY_PIXELS // (frame.width * frame.height)
                while len(recent) > room:
                    recent.popleft()
            while waiting and None not in waiting[0].found.values():
                # The caller may overwrite a frame as soon as it has its regions.
                if recent and recent[0][0] is waiting[0]:
                    recent.popleft()
                yield _joined(waiting.popleft(), number_of)
        for each in running.values():
            each.finish()
        for pending in waiting:
            yield _joined(pending, number_of)
    finally:
        for each in running.values():
            each.close()


def _joined(pending: _Pending, number_of: Callable[[int, int], int]) -> list[Region]:
    """Somebody who is found in two views keeps one region, so that they are counted once."""
    joined: list[Region] = []
    for search, regions in pending.found.items():
        assert regions is not None
        unmatched = list(range(len(joined)))
        for region in regions:
            at = _twin(region, joined, unmatched)
            if at is None:
                at = len(joined)
                joined.append(replace(region, track=NO_TRACK))
            else:
                unmatched.remove(at)
                joined[at] = hull(joined[at], region)
            if joined[at].track == NO_TRACK and region.track != NO_TRACK:
                joined[at] = replace(joined[at], track=number_of(search, region.track))
    return joined


def _twin(region: Region, others: Sequence[Region], among: Iterable[int]) -> int | None:
    overlaps = {at: iou(region, others[at]) for at in among if others[at].label == region.label}
    best = max(overlaps, key=lambda at: overlaps[at], default=None)
    return best if best is not None and overlaps[best] > _SAME_PERSON_IOU else None


def iou(a: Region, b: Region) -> float:
    shared = Region(
        max(a.left, b.left), max(a.top, b.top), min(a.right, b.right), min(a.bottom, b.bottom)
    ).area
    return shared / (a.area + b.area - shared)


def hull(a: Region, b: Region) -> Region:
    return moved(
        a, min(a.left, b.left), min(a.top, b.top), max(a.right, b.right), max(a.bottom, b.bottom)
    )
