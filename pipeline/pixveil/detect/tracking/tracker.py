"""Follows people from scan to scan, and mends the frames that are still held back.

Between scans a box moves with the optical flow inside it. A scan then corrects the path since the
last sighting, and whoever is new in it is followed backwards.
"""

from collections import deque
from collections.abc import Sequence
from itertools import compress

import numpy as np

from pixveil.detect.detections import (
    Floats,
    centres,
    corners,
    hull,
    iou,
    moved,
    shared_area,
    sizes,
    stacked,
)
from pixveil.detect.scanner import Sighting
from pixveil.detect.tracking.association import associate
from pixveil.detect.tracking.flow import correlation
from pixveil.detect.tracking.state import BufferedFrame, Track, TrackBox

# For a sure track: how long it is covered before the scan that missed it, and how long it can be
# found again. In seconds.
_LEAD, _MEMORY = 1.0, 3.0
_VELOCITY_SECONDS = 0.5  # What its velocity is averaged over.
_WEIGHT_KEPT = 0.6  # After a second.
_SLACK = 0.5  # Of the flow's error, added around the frames between two sightings.
_UNCHANGED_LIKENESS = 0.75
_MOVING_SHARE = 0.25
_ALONE_IOU = 0.15
_LOOKS_RENEWED = 0.3


class Tracker:
    """The tracks of one shot."""

    def __init__(self, linger: float) -> None:
        self._linger = linger
        self.tracks: list[Track] = []

    def boxes(self) -> Floats:
        return stacked([track.box_xyxy for track in self.tracks if track.shown])

    def advance(self, before: BufferedFrame, now: BufferedFrame) -> None:
        boxes = stacked([track.box_xyxy for track in self.tracks])
        velocities = np.array([track.velocity_xy for track in self.tracks]).reshape(-1, 2)
        boxes, measured = before.follow(now, boxes, velocities)
        share = (now.seconds - before.seconds) / _VELOCITY_SECONDS
        velocities = _blended(velocities, measured, share)
        for track, box, velocity in zip(self.tracks, boxes, velocities, strict=True):
            track.box_xyxy, track.velocity_xy = box, velocity
            doubt = now.seconds - track.seen_at
            now.marks[track] = TrackBox(box, track.last, doubt, track.shown, guessed=True)

    def observe(
        self,
        held: deque[BufferedFrame],
        sightings: Sequence[Sighting],
        overlooked: set[Track],
        since: float,
    ) -> None:
        """Takes in a scan of the newest frame, which could not see the `overlooked` tracks.

        `since` is the time of the scan before.
        """
        now = held[-1]
        fresh = [Track.at(each, now) for each in sightings]
        found = dict(associate([track for track in self.tracks if not track.gone], fresh, now))
        for track, sighted in found.items():
            _correct(track, sighted, held)
        self._learn_looks(found)
        self.tracks = [
            track
            for track in self.tracks
            if track in found or _survives(track, now, self._linger, overlooked=track in overlooked)
        ]
        taken = set(found.values())
        born = [track for track in fresh if track not in taken]
        _trace_back(born, held, since)
        self.tracks += born
        self._tell_apart([track for track in (*found, *born) if track.last.weight >= 1])

    def _tell_apart(self, seen: Sequence[Track]) -> None:
        boxes, live = stacked([track.last.box_xyxy for track in seen]), set(self.tracks)
        for track, shared in zip(seen, shared_area(boxes, boxes), strict=True):
            track.others.update(compress(seen, shared == 0))
        for track in self.tracks:
            track.others &= live

    def _learn_looks(self, found: dict[Track, Track]) -> None:
        everyone = stacked([track.box_xyxy for track in self.tracks if track.sure])
        overlaps = iou(stacked([track.box_xyxy for track in found]), everyone) > _ALONE_IOU
        for (track, sighted), count in zip(found.items(), overlaps.sum(axis=1), strict=True):
            if track.looks is None:
                track.looks = sighted.looks
            elif sighted.looks is not None and count <= track.sure:  # A sure one overlaps itself.
                track.looks = _blended(track.looks, sighted.looks, _LOOKS_RENEWED)


def _correct(track: Track, sighted: Track, held: deque[BufferedFrame]) -> None:
    """Moves the track to a sighting, and spreads the error over the frames since the last."""
    now, sighting = held[-1], sighted.last
    trust = min(sighting.score / (sighting.score + track.last.score), 0.5)
    size = _blended(sizes(track.box_xyxy), sizes(sighting.box_xyxy), trust)
    box = corners(centres(sighting.box_xyxy), size)
    error, gap = box - track.box_xyxy, now.seconds - track.seen_at
    travel = moved(box, -now.offset_xy) - track.anchor_xyxy
    slack = _SLACK * np.tile(np.abs(centres(error)), 2) * (-1, -1, 1, 1)
    for each in reversed(held):
        if each.seconds <= track.seen_at:
            break
        mark, share = each.marks[track], (each.seconds - track.seen_at) / gap
        flowed = mark.box_xyxy + share * error
        straight = moved(track.anchor_xyxy + share * travel, each.offset_xy)
        # The truth is usually between the flow's path and a straight one.
        path = hull(flowed, sighting.box_xyxy if each is now else (flowed + straight) / 2)
        doubt = min(mark.doubt, now.seconds - each.seconds)
        each.marks[track] = TrackBox(path + min(share, 1 - share) * slack, sighting, doubt)
    track.velocity_xy = track.seen_velocity_xy = (track.velocity_xy + centres(travel) / gap) / 2
    track.box_xyxy, track.anchor_xyxy = box, track.anchor_xyxy + travel
    kept = _WEIGHT_KEPT ** max(gap, 0.3) * track.weight
    track.weight = max(sighting.weight, kept + sighting.weight / 2)
    track.last, track.seen_at, track.patch = sighting, now.seconds, sighted.patch
    track.misses, track.shown = 0, True


def _survives(track: Track, now: BufferedFrame, linger: float, *, overlooked: bool) -> bool:
    """Judges a track that a scan did not find."""
    patch = now.thumbnail.patch(track.box_xyxy)
    if patch is None:
        return False
    if track.sure and track.shown and not track.gone and _looks_the_same(track, patch):
        return True
    centre = centres(track.coasted(now))
    track.gone |= bool((centre < 0).any() or (centre > now.thumbnail.frame_wh).any())
    if track.sure and not track.gone and not track.misses and _stands_out(track, now):
        return True
    track.misses += not overlooked
    unseen = now.seconds - track.seen_at
    if track.sure:
        track.shown = track.shown and (track.misses < 2 or unseen < linger)
        return track.shown or unseen < _MEMORY
    track.shown = not track.misses
    return track.misses < 2


def _looks_the_same(track: Track, patch: Floats) -> bool:
    return track.patch is not None and correlation(patch, track.patch) > _UNCHANGED_LIKENESS


def _stands_out(track: Track, now: BufferedFrame) -> bool:
    """Whether the box still differs from the background. So would a parked car, hence the limit."""
    if not now.foreground or now.seconds - track.seen_at > 2 * _MEMORY:
        return False
    inside = now.foreground.moving[now.thumbnail.window(track.box_xyxy)]
    return bool(np.count_nonzero(inside) > _MOVING_SHARE * inside.size)


def _trace_back(born: Sequence[Track], held: deque[BufferedFrame], since: float) -> None:
    """Covers newcomers back to the scan at `since`, and sure ones before it too."""
    now = later = held[-1]
    for track in born:
        now.marks[track] = TrackBox(track.box_xyxy, track.last)
    boxes = stacked([track.box_xyxy for track in born])
    velocities: Floats = np.zeros((len(born), 2))
    for each in list(held)[-2::-1]:
        if each.seconds <= since:
            sure = [at for at, track in enumerate(born) if track.sure]
            born, boxes, velocities = [born[at] for at in sure], boxes[sure], velocities[sure]
        if not born or each.seconds < since - _LEAD:
            return
        boxes, measured = later.follow(each, boxes, velocities)
        # A plain mean at first, since nothing else is known of their speed.
        span = min(now.seconds - each.seconds, _VELOCITY_SECONDS)
        velocities = _blended(velocities, measured, (later.seconds - each.seconds) / span)
        for track, box, velocity in zip(born, boxes, velocities, strict=True):
            if now.seconds - later.seconds < _VELOCITY_SECONDS / 2:
                track.velocity_xy = track.seen_velocity_xy = velocity
            each.marks[track] = TrackBox(box, track.last, now.seconds - each.seconds, guessed=True)
        later = each


def _blended(old: Floats, new: Floats, share: float) -> Floats:
    return old + min(share, 1) * (new - old)
