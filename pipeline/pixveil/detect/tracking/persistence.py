"""How long somebody whom the detector has lost stays covered.

A lost track has a budget of seconds, its hold. Time in which its pixels are unchanged costs
little or nothing, so somebody who stops stays covered until they are seen to leave.
"""

import math
from collections import deque
from dataclasses import replace

import numpy as np

from pixveil.detect.detections import Floats, centres, moved, sizes
from pixveil.detect.tracking.flow import correlation
from pixveil.detect.tracking.state import BufferedFrame, Rest, Track

LOST_TRACK_BUFFER = 3.0  # Seconds for which a lost confirmed track can be associated again.
_TENTATIVE_BUFFER = 1.0  # The same for a tentative one, whose weak detections can so add up.
_HOLD_SECONDS = 3.0  # The hold of a just confirmed track of the usual size.
_USUAL_SIZE = 0.05  # A box's mean side over the frame's: a person 120 pixels tall at 1080p.
_HOLD_EXPONENT = 0.8  # The hold grows with evidence to this power,
_MAX_HOLD_EVIDENCE = 2.0  # up to this much evidence,
_MAX_HOLD_SECONDS = 5.0  # and never passes this.
_MIN_TEMPLATE_CORRELATION = 0.75  # Above it, an undetected person is taken to be still there.
_REST_RADIUS = 0.2  # Box lengths within which somebody is in the same place.
_MIN_REST_SECONDS = 1.5  # There, after which they have stood.
_UNCHANGED_RATE = 0.15  # How fast a tentative track uses its hold while that is so.
_UNSCANNED_RATE = 0.5  # How fast a small track uses it while no tile shows it.
_MIN_FOREGROUND_SHARE = 0.25  # Of a box. Above it, too, somebody is still there.
_MAX_FOREGROUND_SECONDS = 2 * LOST_TRACK_BUFFER  # How long foreground alone keeps a track.


def relative_size(box_xyxy: Floats, frame_wh: tuple[int, int]) -> float:
    """1 for the usual size, and 2 for a box of twice its sides."""
    left, top, right, bottom = box_xyxy.tolist()
    return math.sqrt(max((right - left) * (bottom - top), 1) / math.prod(frame_wh)) / _USUAL_SIZE


def hold_seconds(track: Track, frame_wh: tuple[int, int]) -> float:
    """Longest for small people. The detector often misses them, and they cost little to cover."""
    evidence = min(track.peak_evidence, _MAX_HOLD_EVIDENCE) ** _HOLD_EXPONENT
    seconds = _HOLD_SECONDS * evidence / relative_size(track.box_xyxy, frame_wh)
    return float(min(seconds, _MAX_HOLD_SECONDS))


def loss_rate(track: Track, template: Floats | None, patch: Floats) -> float:
    """The share of each second that counts against the hold, given what its box now shows."""
    if template is None or correlation(patch, template) <= _MIN_TEMPLATE_CORRELATION:
        return 1
    return 0 if track.confirmed else _UNCHANGED_RATE


def survives(track: Track, buffer: deque[BufferedFrame], elapsed: float, *, scanned: bool) -> bool:
    """Updates a track that a scan did not match, and says whether to keep it.

    `elapsed` is the time since the scan before. A track that was not `scanned` lay in no tile.
    """
    now = buffer[-1]
    _return_to_rest(track, buffer)
    patch = now.thumbnail.patch(track.box_xyxy)
    if patch is None:  # The box is wholly outside the frame.
        return False
    rate = loss_rate(track, track.patch, patch) if track.covered and not track.left_frame else 1
    if rate == 0:
        return True
    centre = centres(track.predicted(now))
    if (centre < 0).any() or (centre > now.thumbnail.frame_wh).any():
        track.left_frame = True
    # It is no miss while background subtraction has found something in the box at every scan.
    if track.confirmed and not track.left_frame and not track.misses and _is_foreground(track, now):
        return True
    if scanned:
        track.misses += 1
    else:
        rate = min(rate, _UNSCANNED_RATE)
    track.lost_seconds += rate * elapsed
    memory = LOST_TRACK_BUFFER if track.confirmed else _TENTATIVE_BUFFER
    return track.covered or now.seconds - track.detected_at < memory


def rest_of(track: Track) -> Rest:
    """For a track that was just detected.

    A weak box that shows other pixels does not move somebody who has stood. It is often half of
    them, or has a passing car in it.
    """
    rest, now, centre = track.rest, track.detected_at, centres(track.anchor_xyxy)
    if rest is None or rest.patch is None or track.patch is None:
        return Rest(track.anchor_xyxy, track.patch, centre, now, now)
    has_stood = (
        rest.until - rest.since >= _MIN_REST_SECONDS and now - rest.until < LOST_TRACK_BUFFER
    )
    is_weak = track.detection.evidence < 1
    if has_stood and is_weak and correlation(track.patch, rest.patch) <= _MIN_TEMPLATE_CORRELATION:
        return rest
    if math.dist(centre, rest.origin_xy) < _REST_RADIUS * sizes(track.anchor_xyxy).max():
        return Rest(track.anchor_xyxy, track.patch, rest.origin_xy, rest.since, now)
    return Rest(track.anchor_xyxy, track.patch, centre, now, now)


def _return_to_rest(track: Track, buffer: deque[BufferedFrame]) -> None:
    """Puts a box back at its `rest`, if the same pixels are still there.

    Whoever passes in front of somebody who is standing takes the optical flow with them.
    """
    now, rest = buffer[-1], track.rest
    if rest is None or rest.patch is None:
        return
    box = moved(rest.anchor_xyxy, now.offset_xy)
    if (there := now.thumbnail.patch(box)) is None:
        return
    if (similarity := correlation(there, rest.patch)) <= _MIN_TEMPLATE_CORRELATION:
        return
    track.rest = replace(rest, until=now.seconds)
    here = now.thumbnail.patch(track.box_xyxy)
    if here is not None and similarity <= correlation(here, rest.patch):
        return
    track.box_xyxy, track.left_frame = box, False
    track.anchor_xyxy, track.patch = rest.anchor_xyxy, rest.patch
    track.velocity_xy = track.detected_velocity_xy = np.zeros(2)
    track.lost_seconds = min(track.lost_seconds, track.hold_seconds)
    for buffered in reversed(buffer):
        if buffered.seconds <= max(track.detected_at, track.rested_at):
            break
        track_box = buffered.track_boxes[track]
        track_box.box_xyxy = moved(track.anchor_xyxy, buffered.offset_xy)
        track_box.lost_seconds = min(track_box.lost_seconds, track.lost_seconds)
    track.rested_at = now.seconds


def _is_foreground(track: Track, now: BufferedFrame) -> bool:
    """Whether the box still differs from the background. So would a parked car, hence the limit."""
    if not now.foreground or now.seconds - track.detected_at > _MAX_FOREGROUND_SECONDS:
        return False
    inside = now.foreground.moving[now.thumbnail.window(track.box_xyxy)]
    return bool(np.count_nonzero(inside) > _MIN_FOREGROUND_SHARE * inside.size)
