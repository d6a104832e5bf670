"""Joins the findings of overlapping pieces into those of one video.

Where two pieces overlap, all that either of them found is hidden. A track of the later piece
takes the number of the earlier one that it coincides with.
"""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count, product
from typing import NamedTuple

from pixveil.batch.split.search import Searched, Signature
from pixveil.detect.ahead import ReadingsDiffer
from pixveil.detect.views.union import hull, iou
from pixveil.frame import NO_TRACK, SECOND, Region

_SAME_PERSON_IOU = 0.5  # Above it, two pieces' regions in one frame may show one person.
_MIN_AGREEMENT = 0.7  # Share of the frames that two tracks share, in which that must be so.
_MIN_SHARED_FRAMES = 3
_MIN_HULL_IOU = 0.25  # With less, the hull of two regions of one person is mostly background.
_GLIMPSE_AGES = (3, 6, 12, 18, 24, 36)  # Seconds. In any one frame, somebody may be in front.


class Glimpse(NamedTuple):
    """People whom the earlier piece still covers where it ends, and the later one does not."""

    regions: list[Region]
    age: float  # seconds before that end; 0 in its last frame


class Joined(NamedTuple):
    signature: Signature
    regions: list[Region]
    glimpse: Glimpse | None = None


def joined(pieces: Iterable[list[Searched]]) -> Iterator[Joined]:
    """Tracks are numbered from 1. It holds two pieces at a time."""
    numbers = count(1)
    held: list[Searched] = []
    for piece in pieces:
        if not piece:
            raise ReadingsDiffer("a piece has no frames")
        first_shared = bisect_left(held, _time(piece[0]), key=_time)
        shared = held[first_shared:]
        if held and not (0 < len(shared) <= len(piece) and all(map(_same_frame, shared, piece))):
            raise ReadingsDiffer("two pieces differ where they overlap")
        renumber = defaultdict(numbers.__next__, {NO_TRACK: NO_TRACK} | _partners(shared, piece))
        piece = [
            Searched(signature, [replace(each, track=renumber[each.track]) for each in regions])
            for signature, regions in piece
        ]
        glimpses = _glimpses(held, piece[len(shared) - 1].regions) if held else {}
        for at, (signature, regions) in enumerate(held):
            if at >= first_shared:
                regions = _union(regions, piece[at - first_shared].regions)
            yield Joined(signature, regions, glimpses.get(at))
        held = piece[len(shared) :]
    yield from (Joined(*each) for each in held)


def _time(frame: Searched) -> int:
    return frame.signature.stamp.microseconds


def _same_frame(earlier: Searched, later: Searched) -> bool:
    return earlier.signature.matches(later.signature)


def _partners(earlier: Sequence[Searched], later: Sequence[Searched]) -> dict[int, int]:
    """The earlier piece's number for tracks of the later. A wrong one would disclose a stranger."""
    together, agreeing = Counter[tuple[int, int]](), Counter[tuple[int, int]]()
    closeness: dict[tuple[int, int], float] = defaultdict(float)
    for before, after in zip(earlier, later, strict=False):
        for old, new in product(_tracked(before.regions), _tracked(after.regions)):
            pair = old.track, new.track
            together[pair] += 1
            if old.label == new.label and (overlap := iou(old, new)) > _SAME_PERSON_IOU:
                agreeing[pair] += 1
                closeness[pair] += overlap
    partners: dict[int, int] = {}
    for pair in sorted(closeness, key=closeness.__getitem__, reverse=True):
        is_sure = agreeing[pair] >= max(_MIN_SHARED_FRAMES, _MIN_AGREEMENT * together[pair])
        if is_sure and pair[1] not in partners and pair[0] not in partners.values():
            partners[pair[1]] = pair[0]
    return partners


def _glimpses(earlier: Sequence[Searched], later: Sequence[Region]) -> dict[int, Glimpse]:
    """By their places in `earlier`. `later` is what the next piece found in its last frame."""
    unclaimed = [region for region in earlier[-1].regions if not _is_claimed(region, later)]
    tracks, end = {region.track for region in _tracked(unclaimed)}, _time(earlier[-1])
    glimpses = {len(earlier) - 1: Glimpse(unclaimed, 0)}
    for age in _GLIMPSE_AGES:
        at = max(0, bisect_right(earlier, end - age * SECOND, key=_time) - 1)
        regions = [region for region in earlier[at].regions if region.track in tracks]
        glimpses.setdefault(at, Glimpse(regions, (end - _time(earlier[at])) / SECOND))
    return glimpses


def _is_claimed(region: Region, later: Sequence[Region]) -> bool:
    if not region.is_person:
        return True
    people = (other for other in later if other.is_person)
    if region.track != NO_TRACK:
        people = (other for other in later if other.track == region.track)
    return any(iou(region, other) > _SAME_PERSON_IOU for other in people)


def _union(earlier: Sequence[Region], later: Sequence[Region]) -> list[Region]:
    """No number comes twice, and a region without one joins its twin."""
    regions = list(earlier)
    for region in later:
        alike = [
            at for at, r in enumerate(earlier) if (r.track, r.label) == (region.track, region.label)
        ]
        twin = max(alike, key=lambda at: iou(earlier[at], region), default=None)
        least = _SAME_PERSON_IOU if region.track == NO_TRACK else _MIN_HULL_IOU
        if twin is not None and iou(earlier[twin], region) > least:
            regions[twin] = hull(regions[twin], region)
        elif any(other.track == region.track for other in earlier):
            regions.append(replace(region, track=NO_TRACK))
        else:
            regions.append(region)
    return regions


def _tracked(regions: Iterable[Region]) -> list[Region]:
    return [region for region in regions if region.track != NO_TRACK]
