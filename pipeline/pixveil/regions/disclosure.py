"""Decides what stays covered in a frame when some of its people are disclosed.

The margins that make hiding safe overlap everybody nearby, so they do not decide this. All that
was hidden stays covered, but for a window on the body of each person who is disclosed. In that
window, other people's heads are covered wherever they may be, and their bodies too, except where
the disclosed person stands in front of them.

Whoever was never seen cannot be covered, and is most likely beside somebody who was. So a window
narrows when another person is near, and stays shut in a crowd.
"""

import math
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from pixveil.frame import MOTION, PERSON, Region
from pixveil.regions.document import Box, Clip, Keyframe, Track
from pixveil.regions.document_builder import overlap
from pixveil.regions.zones import without

# Body heights that are added on each side, on top, and below. Detectors place a top least well.
_WINDOW = 0.08, 0.2, 0.04
_BODY = 0.02, -0.2, 0.03
_HEAD_ABOVE, _HEAD_BELOW = 0.18, 0.25  # Body heights from the top, in which the head may be,
_HEAD_HEIGHTS, _HEAD_WIDTHS = 0.2, 0.5  # and the larger of these to each side of the middle.
_MAX_SLACK = 0.2  # Body heights. Somebody whose place is less certain gets no window.
_OVERLAP_SLACK = 0.1  # Body heights added around the head of somebody who overlaps a window,
_OVERLAPS = 0.12, 0.35  # rising from none to all between these shares of their body.
_MIN_LEAD = 0.08  # Body heights by which somebody's feet are lower, if they stand in front.
_TRUNK = 0.25  # Of a body's width, on each side, is seldom filled, so others show through it.
_NEAR = 0.1  # Body heights. With another body within this, a window has no margin at its sides.
_CROWD = 3  # Other bodies that make a crowd,
_CROWD_REACH = 0.33  # within this many body heights,
_CROWD_HEIGHT = 0.6  # and of at least this share of the height. Shorter ones are far behind.


def covers(
    clip: Clip,
    placed: Sequence[tuple[Track, Keyframe]],
    disclosed: Collection[int],
    hidden: Sequence[Region] = (),
) -> list[Region]:
    """The regions to cover in one frame, of which `placed` is `Clip.at`.

    `hidden` is what a protected file hides there, if the clip was not read from that file.
    """
    strangers = [k for track, k in placed if track.person not in disclosed and not gives_way(track)]
    shown = [
        each
        for track, each in placed
        if track.person in disclosed and is_placed(each) and not is_in_crowd(each, strangers)
    ]
    windows = [_window_among(each, strangers) for each in shown]
    covered = outside([*clip.regions(placed), *hidden], windows)
    covered += [region for region in hidden if region.label not in (PERSON, MOTION)]
    for stranger in strangers:
        covered += _stranger(stranger, shown)
    clipped = (region.clipped(clip.width, clip.height) for region in covered)
    return [region for region in clipped if region.area]


def window(body: Box) -> Box:
    """What is uncovered to show somebody who is alone."""
    return _grown(body, _WINDOW)


def _window_among(own: Keyframe, others: Sequence[Keyframe]) -> Box:
    if own.body is None:
        return own.box
    left, top, right, bottom = window(own.body)
    if _within(_NEAR, own.body, others):
        left, _, right, _ = own.body
    return left - own.slack, top, right + own.slack, bottom


def is_in_crowd(own: Keyframe, others: Sequence[Keyframe]) -> bool:
    """Never for a box without a body, which the user gave as it is to be shown."""
    if own.body is None:
        return False
    least = _CROWD_HEIGHT * (own.body[3] - own.body[1])
    near = _within(_CROWD_REACH, own.body, others)
    return sum(bottom - top > least for _, top, _, bottom in near) >= _CROWD


def _within(heights: float, body: Box, others: Sequence[Keyframe]) -> list[Box]:
    around = _grown(body, (heights,) * 3)
    return [box for each in others if overlap(around, box := each.body or each.box)]


def is_placed(keyframe: Keyframe) -> bool:
    """Whether it is known well enough where somebody is, to uncover them."""
    _, top, _, bottom = keyframe.body or keyframe.box
    return keyframe.slack <= _MAX_SLACK * (bottom - top)


def is_in_front(one: Keyframe, other: Keyframe) -> bool:
    """Whether `one` is surely nearer the camera: they were seen, and their feet are lower."""
    if not (one.body and other.body) or one.slack:
        return False
    return one.body[3] - other.body[3] > _MIN_LEAD * (one.body[3] - one.body[1]) + other.slack


def gives_way(track: Track) -> bool:
    return track.person is None and track.label == MOTION


def _stranger(stranger: Keyframe, shown: Sequence[Keyframe]) -> list[Region]:
    if stranger.body is None:
        return [Region(*stranger.box)]
    left, top, right, bottom = stranger.body
    if right - left > bottom - top:  # Lying down, they may have their head at either end.
        return [Region(*_grown(stranger.body, (_HEAD_ABOVE,) * 3, stranger.slack))]
    trunks = []
    for each in shown:
        if each.body and is_in_front(each, stranger):
            inset = round(_TRUNK * (each.body[2] - each.body[0]))
            trunks.append((each.body[0] + inset, each.body[1], each.body[2] - inset, each.body[3]))
    # The more of somebody is hidden, the less exactly a detector places them.
    shared = max((overlap(stranger.body, each.body or each.box) for each in shown), default=0)
    share = np.interp(shared / ((right - left) * (bottom - top)), _OVERLAPS, (0, 1))
    slack = max(stranger.slack, round(_OVERLAP_SLACK * share * (bottom - top)))
    body = Region(*_grown(stranger.body, _BODY, stranger.slack))
    return [Region(*head(stranger.body, slack)), *outside([body], trunks)]


def head(body: Box, slack: int = 0) -> Box:
    """Where somebody's head may be."""
    left, top, right, bottom = body
    middle, height = (left + right) / 2, bottom - top
    reach = max(_HEAD_HEIGHTS * height, _HEAD_WIDTHS * (right - left)) + slack
    above, below = (round(share * height) + slack for share in (_HEAD_ABOVE, _HEAD_BELOW))
    return math.floor(middle - reach), top - above, math.ceil(middle + reach), top + below


def _grown(body: Box, heights: tuple[float, float, float], slack: int = 0) -> Box:
    left, top, right, bottom = body
    side, above, below = (round(share * (bottom - top)) + slack for share in heights)
    return left - side, top - above, right + side, bottom + below


def outside(regions: Iterable[Region], holes: Iterable[Box]) -> list[Region]:
    pieces = [region for region in regions if region.area]
    for hole in holes:
        pieces = [piece for region in pieces for piece in without(region, Region(*hole))]
    return pieces
