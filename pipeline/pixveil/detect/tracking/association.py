"""Association: which detection continues which track, by position, size and colour histogram.

Distance is between centres, not IoU: scans are several frames apart, and a small person's boxes
need not overlap. Matching is greedy, and an ambiguous pair is left unmatched. That splits a track;
an identity switch would reveal one person along with another.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from pixveil.detect.detections import Floats, centres, sizes, stacked
from pixveil.detect.tracking.appearance import hellinger_distance
from pixveil.detect.tracking.state import BufferedFrame, Track

# Distances and costs are in box lengths: the longer side of the larger box.
MAX_CENTRE_DISTANCE = 0.65  # Gate on position and size. Higher allows faster people.
MAX_MATCH_COST = 1.05  # Gate on that plus colour. Higher: fewer splits, more identity switches.
_COLOUR_COST = 1.3  # Added for histograms with nothing in common.
_SIZE_COST = 0.4  # Added for each factor of e between the lengths.
_PREDICTION_COST = 0.05  # Added to the prediction's distance, so that optical flow wins a tie.
_DISAGREEMENT_WEIGHT = 0.3  # Share of the difference between the two distances that is added.
_MAX_DISAGREEMENT = 0.5  # A larger difference adds no more.
# These gate nothing. They order the pairs, so that well-founded ones are matched first.
_TENTATIVE_TRACK_COST = 0.2  # Added unless the track is confirmed.
_WEAK_DETECTION_COST = 0.3  # Added in full for a detection with no evidence.
_MISS_COST = 0.05  # Added for each scan that missed the track.


def associate(
    tracks: Sequence[Track], candidates: Sequence[Track], now: BufferedFrame
) -> Iterator[tuple[Track, Track]]:
    """Each track with at most one candidate, cheapest first.

    A candidate is the track that a new detection would start if it stayed unmatched.
    """
    detected = stacked([candidate.box_xyxy for candidate in candidates])
    by_flow = _distances(stacked([track.box_xyxy for track in tracks]), detected)
    by_prediction = _distances(stacked([track.predicted(now) for track in tracks]), detected)
    # Occlusion misleads optical flow, and a turn misleads the prediction. Either may make the
    # match, but a detection that both point to is cheaper.
    disagreement = np.abs(by_flow - by_prediction).clip(max=_MAX_DISAGREEMENT)
    distances = np.minimum(by_flow, by_prediction + _PREDICTION_COST)
    distances += _DISAGREEMENT_WEIGHT * disagreement

    pairs = []
    for row, column in np.argwhere(distances < MAX_CENTRE_DISTANCE).tolist():
        track, candidate = tracks[row], candidates[column]
        colour_distance = hellinger_distance(track.histogram, candidate.histogram)
        cost = distances[row, column] + _COLOUR_COST * colour_distance
        if track.detection.label == candidate.detection.label and cost < MAX_MATCH_COST:
            track_cost = _MISS_COST * track.misses
            if not track.confirmed:
                track_cost += _TENTATIVE_TRACK_COST
            detection_cost = _WEAK_DETECTION_COST * (1 - min(candidate.evidence, 1))
            pairs.append((cost + track_cost + detection_cost, row, column))

    matched: set[Track] = set()
    for _, row, column in sorted(pairs):
        pair = tracks[row], candidates[column]
        if matched.isdisjoint(pair):
            matched.update(pair)
            yield pair


def _distances(first_xyxy: Floats, second_xyxy: Floats) -> Floats:
    """Centre distance plus the cost of unequal sizes, with a row for each of the first boxes."""
    first, second = first_xyxy[:, None], second_xyxy[None]
    lengths = sizes(first).max(axis=2).clip(1), sizes(second).max(axis=2).clip(1)
    apart = np.linalg.norm(centres(first) - centres(second), axis=2) / np.maximum(*lengths)
    return np.asarray(apart + _SIZE_COST * np.abs(np.log(lengths[0] / lengths[1])))
