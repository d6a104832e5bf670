"""Joins tracklets into people, by motion and looks, over the whole clip.

Every end of a tracklet is weighed against every start that follows it. Belief propagation (Williams
and Lau, 2014) turns those weights into the probability of each join, given all its rivals. The sure
ones are made, which sharpens the speeds and looks of the rest, and so on until none is sure.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pixveil.detect.detections import Floats, intersection_area, sizes
from pixveil.detect.people import looks
from pixveil.detect.people.sightings import Sighting
from pixveil.detect.people.tracklets import Tracklet, at_edge, interpolated, place

_SURE = 0.93  # The probability from which a join is made.
_POSSIBLE = 0.15  # The probability from which it is proposed.
_NEGLIGIBLE = 0.01
_MAX_GAP = 10.0  # Seconds.
_MAX_MOVED_GAP = 2.0  # Seconds. If the camera has moved, a longer gap is only proposed.
_BLIND_GAP = 0.55  # Seconds. A longer gap is bridged only between two who look alike,
_MIN_LOOK_ODDS = 1.0  # by at least these log odds, and never beyond the picture's edge.
# Tracklets of fewer sightings are set aside in turn, as they may be duplicates that split the vote.
_MIN_SIGHTINGS = (1, 2, 3, 5)
_ITERATIONS = 40
_MIN_EVIDENCE = 5.0  # Of a person: as much as this many sightings of which the model is very sure.
_VERY_SURE = 2.0  # Times the score that confirms a track.
_MAX_PART_SIGHTINGS = 20  # A longer chain is a person, whoever's box it lies in.
_PART_SHARE = 0.5  # Of a shorter one's boxes. With more inside a long chain's, it is no person.

# Lengths are in heights of the person, with x first. Deviations are standard deviations.
_PLACE_DEVIATION = np.array([0.06, 0.07])  # Of one sighting.
_SPEED_DEVIATION = np.array([0.8, 0.35])  # A second, of people in general.
_TURN_DEVIATION = np.array([0.4, 0.2])  # Of the change in speed over one second.
_HEIGHT_DEVIATION = 0.1  # Of its logarithm, which grows by as much again in two seconds.
_STRIDE_DEVIATION = 0.3  # Of a measured speed, from the swing of the limbs.
_WAITING_DEVIATION = np.array([0.5, 0.25])  # Of the place of somebody who has stood still,
_MIN_WAIT = 1.0  # for at least these seconds.
_TAIL = 4  # Degrees of freedom of the Student t that stands in for each Gaussian.
_FIT_SECONDS = 0.8  # Of an end, over which its place and speed are fitted.

# Log odds that an end and a start are one person.
_BASE_ODDS = 3.0
_MIN_ODDS = -4.0  # A less likely pair is no rival to any other.
_EDGE_ODDS = -1.5  # For each of the two that is at the edge.
_GAP_ODDS = -0.35  # For each second unseen.
_WAITING_ODDS = -1.5  # For having stood still meanwhile.
_MIN_COMPARED = 5  # Sightings of a tracklet, for its look to show how alike strangers are.
_LIKE_STRANGERS = 0.05  # The share of strangers who are more alike than the even distance,
_EVEN_DISTANCE_RANGE = 0.25, 0.45  # which is kept within these.
_LOOK_SLOPE = 25.0  # Odds gained for each unit of distance less,
_LOOK_ODDS_RANGE = -8.0, 4.0  # within these.
_AMPLE_LOOK = 6.0  # The weight of a look, to which an end's is gathered,
_HALF_LOOK = 0.4  # and at which it counts half.
_THIN_LOOK_DISTANCE = 0.12  # Forgiven a look of no weight, whose noise makes it unlike any other.

Indices = NDArray[np.intp]


class Link(NamedTuple):
    """A join that is possible, and not sure."""

    earlier: Tracklet
    later: Tracklet
    probability: float
    outside: bool
    """Whether whoever it is has left the picture in between."""


@dataclass
class Joined:
    chains: list[Tracklet]
    links: list[Link]
    """Between chains, the likeliest first."""
    scraps: list[Tracklet]
    """What is too short, too faint or too partial to count as a person."""

    def keep(self, kept: set[Tracklet]) -> None:
        self.scraps += [chain for chain in self.chains if chain not in kept]
        self.chains = [chain for chain in self.chains if chain in kept]


class _End(NamedTuple):
    """The state at one end of a tracklet or, with a row for each, at many."""

    seconds: Floats
    shot: Floats
    place_xy: Floats
    speed_xy: Floats
    speed_variance_xy: Floats
    """In heights a second, squared."""
    height: Floats
    at_edge: Floats
    look: Floats
    look_trust: Floats
    """From 0 to 1."""
    overall_look: Floats
    """That of the whole chain, in which one bad moment counts for little."""
    camera_xy: Floats


def join(tracklets: Sequence[Tracklet], frame_wh: tuple[int, int], scans: int) -> Joined:
    """`scans` is the number of frames that were scanned."""
    joined = Joined(list(tracklets), [], [])
    ends: dict[Tracklet, tuple[_End, _End]] = {}
    even = _even_distance(tracklets)
    for least in _MIN_SIGHTINGS:
        joined.keep({c for c in joined.chains if len(c.sightings) >= min(least, scans / 2)})
        ends = _join_sure(joined, ends, frame_wh, even)
    joined.keep(_people_among(joined.chains, scans))
    _join_sure(joined, ends, frame_wh, even)
    return joined


def _join_sure(
    joined: Joined, ends: dict[Tracklet, tuple[_End, _End]], frame_wh: tuple[int, int], even: float
) -> dict[Tracklet, tuple[_End, _End]]:
    """`ends` are those that are already known. Returns those of the chains that result."""
    joined.links = []
    while chains := sorted(joined.chains, key=lambda chain: chain.first.seconds):
        ends = {chain: ends.get(chain) or _ends(chain, frame_wh) for chain in chains}
        earlier, later, odds, allowed, outside = _candidates(list(ends.values()), even)
        chances = _probabilities(earlier, later, np.exp(odds), len(chains))
        likely = allowed & (chances > _NEGLIGIBLE)
        pairs = zip(earlier[likely].tolist(), later[likely].tolist(), strict=True)
        if successors := _sure(dict(zip(pairs, chances[likely].tolist(), strict=True))):
            joined.chains = list(_chained(chains, successors))
            continue
        for at in np.argsort(-chances)[: np.count_nonzero(chances > _POSSIBLE)]:
            pair = chains[earlier[at]], chains[later[at]]
            joined.links.append(Link(*pair, float(chances[at]), bool(outside[at])))
        break
    return ends


def _sure(chances: dict[tuple[int, int], float]) -> dict[int, int]:
    """The chain that surely follows each, given the probability of each pair."""
    if sure := {a: b for (a, b), chance in chances.items() if chance > _SURE}:
        return sure
    # It may be sure that A and C are one, and only doubtful whether the way leads through B.
    best = {a: b for (a, b), chance in chances.items() if chance > 0.5}
    for a, b in best.items():
        c = best.get(b, b)
        if min(chances[a, b], chances.get((b, c), 0)) + chances.get((a, c), 0) > _SURE:
            sure |= {a: b, b: c}
    return sure


def _people_among(chains: Sequence[Tracklet], scans: int) -> set[Tracklet]:
    """Those that the model was sure of, and that are not a brief look at a part of another."""
    spans = np.array([(chain.first.seconds, chain.last.seconds) for chain in chains])

    def is_part(chain: Tracklet) -> bool:
        if len(chain.sightings) >= min(_MAX_PART_SIGHTINGS, scans):
            return False
        boxes, times = chain.boxes_xyxy, chain.times
        longer = (spans[:, 0] < times[-1]) & (spans[:, 1] > times[0])
        inside = np.zeros(len(times))
        for other in (chains[at] for at in np.flatnonzero(longer).tolist()):
            if len(other.sightings) > 2 * len(times):
                near = other.between(times[0], times[-1])
                around = interpolated(times, near.times, near.boxes_xyxy)
                inside = np.maximum(inside, intersection_area(boxes, around).diagonal())
        return bool(np.mean(inside / sizes(boxes).prod(axis=1)) > _PART_SHARE)

    def evidence(chain: Tracklet) -> float:
        return sum(min(sighting.evidence / _VERY_SURE, 1) ** 2 for sighting in chain.sightings)

    enough = min(_MIN_EVIDENCE, scans / 4)
    return {chain for chain in chains if evidence(chain) >= enough and not is_part(chain)}


def _chained(chains: Sequence[Tracklet], successors: dict[int, int]) -> Iterator[Tracklet]:
    followers = set(successors.values())
    for number, chain in enumerate(chains):
        if number in followers:
            continue
        if number in successors:
            chain = Tracklet(chain.sightings.copy(), chain.looks.copy())
        while number in successors:
            number = successors[number]
            chain.sightings += chains[number].sightings
            chain.looks += chains[number].looks
        yield chain


def _ends(chain: Tracklet, frame_wh: tuple[int, int]) -> tuple[_End, _End]:
    overall = looks.unit(np.sum(chain.looks, axis=0))
    return (
        _end(chain.sightings, chain.looks, overall, frame_wh),
        _end(chain.sightings[::-1], chain.looks[::-1], overall, frame_wh),
    )


def _end(
    inwards: Sequence[Sighting],
    summed: Sequence[Floats],
    overall: Floats,
    frame_wh: tuple[int, int],
) -> _End:
    outermost, near = inwards[0], []
    for sighting in inwards:
        if abs(sighting.seconds - outermost.seconds) > _FIT_SECONDS:
            break
        near.append(sighting)
    times = np.array([sighting.seconds - outermost.seconds for sighting in near])
    places = np.array([place(sighting) for sighting in near])
    height = np.median([sizes(sighting.box_xyxy)[1] for sighting in near])
    # A line through the places, drawn towards standing still as far as they are too few to tell.
    offsets = times - times.mean()
    spread = offsets @ offsets + (_PLACE_DEVIATION / _SPEED_DEVIATION) ** 2
    speed = offsets @ places / spread
    look = summed[0]
    for more in summed[1:]:
        if look.sum() >= _AMPLE_LOOK:
            break
        look = look + more
    return _End(
        np.array(outermost.seconds),
        np.array(outermost.shot),
        places.mean(axis=0) - speed * times.mean(),
        speed,
        _PLACE_DEVIATION**2 / spread,
        np.array(height),
        np.array(float(at_edge(outermost, frame_wh))),
        looks.unit(look) if len(summed) > 1 else overall,  # Shared, since most are short.
        np.array(look.sum() / (look.sum() + _HALF_LOOK)),
        overall,
        outermost.camera_xy,
    )


def _candidates(
    ends: Sequence[tuple[_End, _End]], even: float
) -> tuple[Indices, Indices, Floats, NDArray[np.bool_], NDArray[np.bool_]]:
    """Each pair that may be joined, its log odds, whether that may be done unasked, and `outside`.

    `ends` are in order of their starts.
    """
    starts = _End(*map(np.array, zip(*(start for start, _ in ends), strict=True)))
    found = []
    for number, (_, end) in enumerate(ends):
        low, high = np.searchsorted(
            starts.seconds, np.add(end.seconds, (0, _MAX_GAP)), side="right"
        )
        start = _End(*(values[low:high] for values in starts))
        gaps, by_looks = start.seconds - end.seconds, _look_odds(end, start, even)
        odds = _BASE_ODDS + _motion_odds(end, start) + by_looks + _GAP_ODDS * gaps
        odds += _EDGE_ODDS * (end.at_edge + start.at_edge)
        outside = end.at_edge * start.at_edge > 0
        in_reach = (gaps < _MAX_MOVED_GAP) | (start.camera_xy == end.camera_xy).all(axis=1)
        allowed = (gaps < _BLIND_GAP) | ((by_looks > _MIN_LOOK_ODDS) & in_reach & ~outside)
        (kept,) = np.nonzero((odds > _MIN_ODDS) & (start.shot == end.shot))
        pairs = np.full(len(kept), number), kept + low
        found.append((*pairs, odds[kept], allowed[kept], outside[kept]))
    earlier, later, odds, allowed, outside = map(np.concatenate, zip(*found, strict=True))
    return earlier, later, odds, allowed, outside


def _motion_odds(end: _End, start: _End) -> Floats:
    gaps = (start.seconds - end.seconds)[:, None]
    heights = np.maximum(end.height, start.height)[:, None]
    turn = _TURN_DEVIATION**2 * gaps
    # The mean speed in the gap lies between the two, nearer to the one that is better known.
    before, after = end.speed_variance_xy + turn / 3, start.speed_variance_xy + turn / 3
    speed = (end.speed_xy * after + start.speed_xy * before) / (before + after)
    variance = 2 * _PLACE_DEVIATION**2 + gaps**2 * before * after / (before + after)
    missed = (start.place_xy - end.place_xy - speed * gaps) / heights
    change = (start.speed_xy - end.speed_xy) / heights
    growth = np.log(start.height / end.height)[:, None]
    change_variance = end.speed_variance_xy + start.speed_variance_xy + turn + _STRIDE_DEVIATION**2
    walked_on = _heavy_tailed(missed**2 / variance) - np.log(variance).sum(axis=1) / 2
    walked_on += _heavy_tailed(change**2 / change_variance)
    # Or they stood behind something, and came out nearby in any direction.
    away = (start.place_xy - end.place_xy) / heights / _WAITING_DEVIATION
    waited = _heavy_tailed(away**2) - np.log(_WAITING_DEVIATION).sum() + _WAITING_ODDS
    waited[gaps[:, 0] < _MIN_WAIT] = -np.inf
    grew = _heavy_tailed(growth**2 / (_HEIGHT_DEVIATION * (1 + gaps / 2)) ** 2)
    return np.asarray(np.logaddexp(walked_on, waited) + grew)


def _heavy_tailed(squares: Floats) -> Floats:
    """The log density of a Student t, less that at its peak. A row holds squared deviations."""
    return np.asarray(-(_TAIL + squares.shape[1]) / 2 * np.log1p(squares.sum(axis=1) / _TAIL))


def _look_odds(end: _End, start: _End, even: float) -> Floats:
    trust = end.look_trust * start.look_trust
    overall = looks.distance(end.overall_look, start.overall_look)
    apart = np.minimum(looks.distance(end.look, start.look), overall)
    apart -= _THIN_LOOK_DISTANCE * (1 - trust)
    return np.asarray(trust * (_LOOK_SLOPE * (even - apart)).clip(*_LOOK_ODDS_RANGE))


def _even_distance(tracklets: Sequence[Tracklet]) -> float:
    """The distance between two looks at which they tell nothing, in this clip.

    Those who are on screen at once are different people. Where they look alike, as in a crowd in
    dark coats or in uniform, a likeness proves little.
    """
    distances, present = [], list[tuple[float, Floats]]()
    for tracklet in sorted(tracklets, key=lambda each: each.first.seconds):
        if len(tracklet.sightings) >= _MIN_COMPARED:
            look = looks.unit(np.sum(tracklet.looks, axis=0))
            present = [(until, other) for until, other in present if until > tracklet.first.seconds]
            distances += [float(looks.distance(look, other)) for _, other in present]
            present.append((tracklet.last.seconds, look))
    lowest, highest = _EVEN_DISTANCE_RANGE
    return float(np.clip(np.quantile(distances or [highest], _LIKE_STRANGERS), lowest, highest))


def _probabilities(earlier: Indices, later: Indices, weights: Floats, count: int) -> Floats:
    """That each pair is joined, where an end or a start that stays alone has a weight of 1."""
    free: Floats = np.ones(len(weights))  # How far the start is left to this end by its rivals.
    for _ in range(_ITERATIONS):
        claims = weights * free
        offers = weights / (1 + (np.bincount(earlier, claims, count)[earlier] - claims).clip(0))
        free = 1 / (1 + (np.bincount(later, offers, count)[later] - offers).clip(0))
    claims = weights * free
    return claims / (1 + np.bincount(earlier, claims, count)[earlier])
