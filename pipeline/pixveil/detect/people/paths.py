"""Where each chain's person is in every frame, and where somebody may be who was not seen.

Whoever is lost in the middle of the picture is still there. Left out, they would show through the
window of whoever hid them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from pixveil.detect.detections import Floats, centres, intersection_area, moved, sizes
from pixveil.detect.people.joining import Joined, Link
from pixveil.detect.people.sightings import Sighting
from pixveil.detect.people.tracklets import Tracklet, at_edge, interpolated, place

# Lengths are in heights of the person.
_SMOOTHING = 0.08  # Seconds: the deviation of the Gaussian that steadies boxes.
_USUAL_SECONDS = 1.5  # On each side of a sighting, over which the usual height is taken.
_PARTIAL_HEIGHT = 0.8  # Of the usual. A shorter box shows a part of somebody, and is completed.
_SEEN_SECONDS = 0.11  # From a sighting, within which a box has no slack.
_SLACK_RATE = 0.3  # A second unseen,
_MAX_SLACK = 0.3  # up to this.
_STANDING_SLACK = 0.06  # Between two sightings it is at most this,
_TRAVEL_SLACK = 0.2  # and this share of the way from one to the other.
_GLIMPSE_GAP = 1.0  # Seconds. A scrap with a longer gap is two glimpses.
_MIN_GLIMPSE = 1.0  # The evidence of one sure sighting. With less, a glimpse is noise.
_COASTING_SECONDS = 1.5  # For which somebody who is lost is taken to walk on.
_SPEED_SECONDS = 0.8  # Over which that speed is measured.
_LINKED = 0.5  # The probability from which proposed joins account for an end.
_COMPANION_SECONDS = 8.0  # For which somebody is taken to walk on beside the person who hid them,
_COMPANION_SHARE = 0.25  # if this share of their box lies in that person's,
_COMPANION_HEIGHTS = 1.35  # whose height differs by less than this ratio,
_COMPANION_SPEED = 0.5  # and whose speed by less than this.
_COMPANION_SLACK = 0.12


@dataclass(eq=False)
class Path:
    """A box for each frame from `first` on."""

    first: int
    bodies_xyxy: Floats
    slacks: Floats
    """In pixels."""

    @property
    def last(self) -> int:
        return self.first + len(self.slacks) - 1


class Paths:
    def __init__(self, joined: Joined, times: Floats, frame_wh: tuple[int, int]) -> None:
        """`times` has the start of each frame, in seconds."""
        self._times, self._frame_wh = times, frame_wh
        cameras = {
            s.seconds: s.camera_xy for c in joined.chains + joined.scraps for s in c.sightings
        }
        scanned = sorted(cameras) or [0.0]
        rows = np.array([cameras.get(seconds, np.zeros(2)) for seconds in scanned])
        self._camera_xy = interpolated(times, np.array(scanned), rows)
        self.people = {chain: self._through(chain.sightings) for chain in joined.chains}
        self.glimpses = [self._through(run) for scrap in joined.scraps for run in _glimpses(scrap)]
        """Of scraps, each of which may be a stranger or a part of one of `people`."""
        self.guesses = list(self._guesses(joined))
        """Where somebody may be."""

    def _through(self, sightings: Sequence[Sighting]) -> Path:
        chain, frames = (
            Tracklet(list(sightings), []),
            slice(sightings[0].frame, sightings[-1].frame + 1),
        )
        seen = self._times[[sighting.frame for sighting in sightings]]
        in_scene = moved(chain.boxes_xyxy, -np.array([each.camera_xy for each in sightings]))
        times = self._times[frames]
        bodies = interpolated(times, seen, _steadied(seen, _completed(seen, in_scene)))
        after = np.searchsorted(seen, times).clip(max=len(seen) - 1)
        before = (after - 1).clip(0)
        unseen = np.minimum(seen[after] - times, np.abs(times - seen[before]))
        # Who comes out where they went in has stood behind something all the while.
        travel = np.linalg.norm(centres(in_scene[after]) - centres(in_scene[before]), axis=1)
        most = _STANDING_SLACK * sizes(bodies)[:, 1] + _TRAVEL_SLACK * travel
        slacks = np.minimum(_slacks(unseen, bodies), most)
        return Path(frames.start, moved(bodies, self._camera_xy[frames]), slacks)

    def _guesses(self, joined: Joined) -> Iterator[Path]:
        inside: list[Link] = [link for link in joined.links if not link.outside]
        accounted: dict[Sighting, float] = {}
        for link in inside:
            yield _inner(self._through([link.earlier.last, link.later.first]))
            for end in (link.earlier.last, link.later.first):
                accounted[end] = accounted.get(end, 0) + link.probability
        spans = np.array([(path.first, path.last) for path in self.people.values()])
        for chain in joined.chains:
            for inwards, step in ((chain.sightings, -1), (chain.sightings[::-1], 1)):
                end = inwards[0]
                if not 0 <= end.frame + step < len(self._times):
                    continue
                present = (spans[:, 0] <= end.frame + step) & (end.frame + step <= spans[:, 1])
                others = [self.people[joined.chains[at]] for at in np.nonzero(present)[0]]
                speed_xy = _speed(inwards)
                if accounted.get(end, 0) < _LINKED:
                    yield self._coasting(end, speed_xy, step)
                    if not at_edge(end, self._frame_wh):
                        yield from self._beside(end, speed_xy, step, others)

    def _onwards(self, end: Sighting, step: int, seconds: float) -> slice:
        """The frames that follow an end or, with a `step` of -1, that lead up to it."""
        limit = int(np.searchsorted(self._times, self._times[end.frame] + step * seconds))
        return slice(end.frame + 1, limit) if step > 0 else slice(limit, end.frame)

    def _coasting(self, end: Sighting, speed_xy: Floats, step: int) -> Path:
        frames = self._onwards(end, step, _COASTING_SECONDS)
        since = self._times[frames] - self._times[end.frame]
        steps_xy = np.outer(since, speed_xy) + self._camera_xy[frames] - end.camera_xy
        bodies = moved(end.box_xyxy, steps_xy)
        return Path(frames.start, bodies, _slacks(np.abs(since), bodies))

    def _beside(
        self, end: Sighting, speed_xy: Floats, step: int, others: list[Path]
    ) -> Iterator[Path]:
        """Two who walk together can pass for one person until they part."""
        width, height = sizes(end.box_xyxy)
        onwards = self._onwards(end, step, _COMPANION_SECONDS)
        near = self._onwards(end, -step, _SPEED_SECONDS)
        for host in others:
            frames = range(max(onwards.start, host.first), min(onwards.stop, host.last + 1))
            both = np.clip(
                [end.frame, near.start if step > 0 else near.stop], host.first, host.last
            )
            boxes = host.bodies_xyxy[both - host.first]
            step_xy = np.subtract(*(centres(boxes) - self._camera_xy[both]))
            host_speed_xy = step_xy / (np.subtract(*self._times[both]) or 1)
            heights = height, sizes(boxes[0])[1]
            if (
                intersection_area(end.box_xyxy[None], boxes[:1]) > _COMPANION_SHARE * width * height
                and max(heights) < _COMPANION_HEIGHTS * min(heights)
                and np.linalg.norm(host_speed_xy - speed_xy) < _COMPANION_SPEED * height
            ):
                bodies = host.bodies_xyxy[frames.start - host.first : frames.stop - host.first]
                scales = sizes(bodies)[:, 1] / heights[1]
                beside = bodies + np.outer(scales, end.box_xyxy - boxes[0])
                # They may be on either side by now, and the host's box may hold them both.
                around = np.hstack(
                    [np.minimum(bodies, beside)[:, :2], np.maximum(bodies, beside)[:, 2:]]
                )
                yield Path(frames.start, around, _COMPANION_SLACK * sizes(bodies)[:, 1])


def _glimpses(scrap: Tracklet) -> Iterator[list[Sighting]]:
    breaks = (np.nonzero(np.diff(scrap.times) > _GLIMPSE_GAP)[0] + 1).tolist()
    for start, stop in pairwise([0, *breaks, len(scrap.sightings)]):
        run = scrap.sightings[start:stop]
        if sum(min(sighting.evidence, 1) ** 2 for sighting in run) >= _MIN_GLIMPSE:
            yield run


def _inner(path: Path) -> Path:
    return Path(path.first + 1, path.bodies_xyxy[1:-1], path.slacks[1:-1])


def _speed(inwards: Sequence[Sighting]) -> Floats:
    """In the scene, at the end from which `inwards` starts."""
    end = other = inwards[0]
    for other in inwards:
        if abs(other.seconds - end.seconds) >= _SPEED_SECONDS:
            break
    return (place(end) - place(other)) / ((end.seconds - other.seconds) or 1)


def _slacks(unseen: Floats, bodies_xyxy: Floats) -> Floats:
    shares = (_SLACK_RATE * (unseen - _SEEN_SECONDS)).clip(0, _MAX_SLACK)
    return np.asarray(shares * sizes(bodies_xyxy)[:, 1])


def _completed(times: Floats, boxes_xyxy: Floats) -> Floats:
    """Gives back the head or legs that a sign or a passer-by hid from the model."""
    boxes, heights = boxes_xyxy.copy(), sizes(boxes_xyxy)[:, 1]
    lows, highs = (np.searchsorted(times, times + side * _USUAL_SECONDS) for side in (-1, 1))
    usual = [np.sort(heights[a:b])[(b - a) * 2 // 3] for a, b in zip(lows, highs, strict=True)]
    whole = heights > _PARTIAL_HEIGHT * np.array(usual)
    expected = interpolated(times, times[whole], boxes[whole])
    boxes[:, 1] = np.minimum(boxes[:, 1], expected[:, 1])
    boxes[:, 3] = np.maximum(boxes[:, 3], expected[:, 3])
    # Fair hair and bald heads are often left out of a box.
    boxes[:, 1] = np.minimum(boxes[:, 1], boxes[:, 3] - usual)
    return boxes


def _steadied(times: Floats, boxes_xyxy: Floats) -> Floats:
    """Draws each box towards the line between its neighbours, so that steady motion stays."""
    if len(times) < 3:
        return boxes_xyxy
    before, after = np.diff(times)[:-1, None], np.diff(times)[1:, None]
    line = (boxes_xyxy[:-2] * after + boxes_xyxy[2:] * before) / np.maximum(before + after, 1e-6)
    near = 2 * np.exp(-((np.maximum(before, after) / _SMOOTHING) ** 2) / 2)
    inner = (boxes_xyxy[1:-1] + near * line) / (1 + near)
    return np.vstack([boxes_xyxy[:1], inner, boxes_xyxy[-1:]])
