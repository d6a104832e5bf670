"""Lists the moments at which a disclosure could show the wrong person, or too little of one."""

from collections.abc import Collection, Iterator
from itertools import pairwise

import numpy as np

from pixveil.detect.detections import sizes, stacked
from pixveil.detect.people.tracklets import Tracklet, at_edge, place
from pixveil.regions.disclosure import gives_way, is_in_crowd, is_in_front
from pixveil.regions.document import Clip, Doubt, Keyframe, Timeline
from pixveil.regions.document_builder import overlap

_LONG_GAP = 1.0  # Seconds unseen.
_NEAR_END = 0.5  # Seconds from an end of the clip, within which nobody counts as lost.
_MUCH_OVERLAP = 0.4  # Of the smaller body.
_MIN_OVERLAP_SECONDS = 0.3  # A briefer one is somebody passing.
_SAME_MOMENT = 1.0  # Seconds between two overlaps.
_MIN_WALK = 0.5  # Body heights. Who goes this far is a walker,
_MIN_WALK_SIGHTINGS = 10  # if seen this often away from the edge.
_NARROWEST = 0.15  # The quantile of a walker's widths at which their legs are together.
_WIDE = 1.25  # Times that of the clip's usual walker.
_IN_CROWD = "in a crowd, where others may be unseen, and so covered"


def doubts(clip: Clip, ids: dict[Tracklet, int], unconfirmed: Collection[int]) -> list[Doubt]:
    """`unconfirmed` are the people whom only the tracker saw."""
    found = [doubt for chain, number in ids.items() for doubt in _of_chain(clip, chain, number)]
    for chain in _wide_walkers(ids, (clip.width, clip.height)):
        reason = "wider than the others, so this may be several people abreast, who would all show"
        found.append(Doubt(chain.first.frame, chain.last.frame, [ids[chain]], reason))
    for number in unconfirmed:
        tracks = clip.tracks_of(number)
        reason = "followed without a closer look, so the track may pass to somebody else"
        found.append(Doubt(tracks[0].first, max(t.last for t in tracks), [number], reason))
    found += (
        doubt
        for doubt in _overlaps(clip)
        if clip.seconds(doubt.last + 1) - clip.seconds(doubt.first) >= _MIN_OVERLAP_SECONDS
        or clip.frames == 1
        or doubt.reason == _IN_CROWD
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


def _wide_walkers(chains: Collection[Tracklet], frame_wh: tuple[int, int]) -> list[Tracklet]:
    """One walker's box narrows at every step, and that of several who walk abreast never does.

    Nor does that of somebody with a suitcase, or half hidden, so this is only worth a warning.
    """
    widths = {}
    for chain in chains:
        whole = [each for each in chain.sightings if not at_edge(each, frame_wh)]
        if len(whole) >= _MIN_WALK_SIGHTINGS:
            width, height = sizes(stacked([each.box_xyxy for each in whole])).T
            travel = np.ptp([place(each) for each in whole], axis=0).max()
            if travel > _MIN_WALK * np.median(height):
                widths[chain] = np.quantile(width / height, _NARROWEST)
    usual = np.median([*widths.values()] or [0])
    return [chain for chain, width in widths.items() if width > _WIDE * usual]


def _overlaps(clip: Clip) -> list[Doubt]:
    timeline, found = Timeline(clip), []
    latest: dict[tuple[tuple[int, ...], str], Doubt] = {}
    for frame in range(clip.frames):
        placed = [(track.person, k) for track, k in timeline.at(frame) if not gives_way(track)]
        for people, reason in _of_frame(placed):
            doubt = latest.get((people, reason))
            if doubt and clip.seconds(frame) - clip.seconds(doubt.last) < _SAME_MOMENT:
                doubt.last = frame
            else:
                found.append(doubt := Doubt(frame, frame, list(people), reason))
                latest[people, reason] = doubt
    return found


def _of_frame(placed: list[tuple[int | None, Keyframe]]) -> Iterator[tuple[tuple[int, ...], str]]:
    for person, own in placed:
        if person is None:
            continue
        others = [(other, theirs) for other, theirs in placed if other != person]
        if is_in_crowd(own, [theirs for _, theirs in others]):
            yield (person,), _IN_CROWD
            continue
        for other, theirs in others:
            if reason := _why_doubtful(own, theirs, other):
                yield (person,) if other is None else tuple(sorted({person, other})), reason


def _why_doubtful(own: Keyframe, theirs: Keyframe, other: int | None) -> str | None:
    if not (own.body and theirs.body and (shared := overlap(own.body, theirs.body))):
        return None
    if shared < _MUCH_OVERLAP * min(overlap(body, body) for body in (own.body, theirs.body)):
        return None
    if other is None:
        return "somebody else may be in the same place, unseen"
    if own.slack or theirs.slack or not (is_in_front(own, theirs) or is_in_front(theirs, own)):
        return "two people overlap, and it is unclear where each is"
    return None
