"""Decides which sighting belongs to which track, by place, size and colours.

A doubtful pair is left apart. That costs a second number; a wrong pair would disclose somebody.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from pixveil.detect.detections import Floats, centres, sizes, stacked
from pixveil.detect.tracking.appearance import hellinger_distance
from pixveil.detect.tracking.state import BufferedFrame, Track

# Costs are in lengths of a box.
_FURTHEST, _DEAREST = 0.65, 1.05
_OTHER_COLOURS = 1.3
_A_SIZE_RATIO_OF_E = 0.4
# These only order the pairs: well-founded ones choose first.
_UNSURE_TRACK, _WEAK_SIGHTING, _A_MISS = 0.2, 0.3, 0.05


def associate(
    tracks: Sequence[Track], sighted: Sequence[Track], now: BufferedFrame
) -> Iterator[tuple[Track, Track]]:
    """Each of `tracks` with at most one of `sighted`, cheapest first."""
    seen = stacked([each.box_xyxy for each in sighted])
    followed = _distances(stacked([track.box_xyxy for track in tracks]), seen)
    coasted = _distances(stacked([track.coasted(now) for track in tracks]), seen)
    # Flow is misled by whoever passes in front, and coasting by a turn. Both together are best.
    distances = np.minimum(followed, coasted + 0.05) + 0.3 * np.abs(followed - coasted).clip(
        max=0.5
    )
    candidates = []
    for row, column in np.argwhere(distances < _FURTHEST).tolist():
        track, other = tracks[row], sighted[column]
        cost = distances[row, column] + _OTHER_COLOURS * hellinger_distance(
            track.looks, other.looks
        )
        if track.last.label == other.last.label and cost < _DEAREST:
            cost += _UNSURE_TRACK * (not track.sure) + _A_MISS * track.misses
            candidates.append((cost + _WEAK_SIGHTING * (1 - min(other.weight, 1)), row, column))
    taken: set[Track] = set()
    for _, row, column in sorted(candidates):
        if taken.isdisjoint(pair := (tracks[row], sighted[column])):
            taken.update(pair)
            yield pair


def _distances(first_xyxy: Floats, second_xyxy: Floats) -> Floats:
    first, second = first_xyxy[:, None], second_xyxy[None]
    lengths = sizes(first).max(axis=2).clip(1), sizes(second).max(axis=2).clip(1)
    apart = np.linalg.norm(centres(first) - centres(second), axis=2) / np.maximum(*lengths)
    return np.asarray(apart + _A_SIZE_RATIO_OF_E * np.abs(np.log(lengths[0] / lengths[1])))
