"""Lists the moments at which a disclosure could show the wrong person, or too little of one."""

from collections.abc import Collection, Iterator
from itertools import pairwise, permutations

from pixveil.detect.people.tracklets import Tracklet, at_edge
from pixveil.regions.disclosure import gives_way, is_in_front
from pixveil.regions.document import Clip, Doubt, Keyframe, Timeline
from pixveil.regions.document_builder import overlap

_LONG_GAP = 1.0  # Seconds unseen.
_NEAR_END = 0.5  # Seconds from an end of the clip, within which nobody counts as lost.
_MUCH_OVERLAP = 0.4  # Of the smaller body.
_MIN_OVERLAP_SECONDS = 0.3  # A briefer one is somebody passing.
_SAME_MOMENT = 1.0  # Seconds between two overlaps.


def doubts(clip: Clip, ids: dict[Tracklet, int], unconfirmed: Collection[int]) -> list[Doubt]:
    """`unconfirmed` are the people whom only the tracker saw."""
    found = [doubt for chain, number in ids.items() for doubt in _of_chain(clip, chain, number)]
    for number in unconfirmed:
        tracks = clip.tracks_of(number)
        reason = "followed without a closer look, so the track may pass to somebody else"
        found.append(Doubt(tracks[0].first, max(t.last for t in tracks), [number], reason))
    found += (
        doubt
        for doubt in _overlaps(clip)
        if clip.seconds(doubt.last + 1) - clip.seconds(doubt.first) >= _MIN_OVERLAP_SECONDS
        or clip.frames == 1
    )
    return sorted(found, key=lambda doubt: doubt.first)


def _of_chain(clip: Clip, chain: Tracklet, number: int) -> Iterator[Doubt]:
    for end, limit, reason in (
        (chain.first, 0, "first seen in mid-picture, and covered until then"),
        (chain.last, clip.frames - 1, "lost in mid-picture, and covered from then on"),
    ):
        to_limit = abs(clip.seconds(limit) - clip.seconds(end.frame))
        if to_limit > _NEAR_END and not at_edge(end, (clip.width, clip.height)):
            yield Doubt(end.frame, end.frame, [number], reason)
    for before, after in pairwise(chain.sightings):
        if after.seconds - before.seconds > _LONG_GAP:
            reason = "out of sight, and known again by their clothes and their way"
            yield Doubt(before.frame, after.frame, [number], reason)


def _overlaps(clip: Clip) -> list[Doubt]:
    timeline, found = Timeline(clip), []
    latest: dict[tuple[tuple[int, ...], str], Doubt] = {}
    for frame in range(clip.frames):
        placed = [(t.person, k) for t, k in timeline.at(frame) if k.body and not gives_way(t)]
        for (person, own), (other, theirs) in permutations(placed, 2):
            if person is None or not (reason := _why_doubtful(own, theirs, other)):
                continue
            people = (person,) if other is None else tuple(sorted({person, other}))
            doubt = latest.get((people, reason))
            if doubt and clip.seconds(frame) - clip.seconds(doubt.last) < _SAME_MOMENT:
                doubt.last = frame
            else:
                found.append(doubt := Doubt(frame, frame, list(people), reason))
                latest[people, reason] = doubt
    return found


def _why_doubtful(own: Keyframe, theirs: Keyframe, other: int | None) -> str | None:
    assert own.body
    assert theirs.body
    if not (shared := overlap(own.body, theirs.body)):
        return None
    if shared < _MUCH_OVERLAP * min(overlap(body, body) for body in (own.body, theirs.body)):
        return None
    if other is None:
        return "somebody else may be in the same place, unseen"
    if own.slack or theirs.slack or not (is_in_front(own, theirs) or is_in_front(theirs, own)):
        return "two people overlap, and it is unclear where each is"
    return None
