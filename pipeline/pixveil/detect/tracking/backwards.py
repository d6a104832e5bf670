"""Follows new tracks back in time: people are in view before the detector first finds them."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, pairwise

import numpy as np

from pixveil.detect.detections import Floats, blended, stacked
from pixveil.detect.scanner import Detection
from pixveil.detect.tracking.persistence import loss_rate
from pixveil.detect.tracking.state import VELOCITY_SECONDS, BufferedFrame, Track, TrackBox

_TEMPLATE_SECONDS = 0.25  # Between comparisons of a box with its first detection's pixels.


@dataclass(slots=True)
class TrackStart:
    """A track's first detection, and how far back it has been followed."""

    track: Track
    detection: Detection
    template: Floats | None
    detected_at: float
    reached: float  # Seconds into the shot, like the times above and below.
    box_xyxy: Floats
    velocity_xy: Floats
    lost_seconds: float = 0
    loss_rate: float = 1
    compared_at: float = math.inf


def to_previous_scan(
    new_tracks: Sequence[Track], buffer: deque[BufferedFrame], previous_scan_at: float
) -> list[TrackStart]:
    """Covers new tracks back to the scan before, which also tells their velocities."""
    now = later = buffer[-1]
    for track in new_tracks:
        now.track_boxes[track] = TrackBox(track.box_xyxy, track.detection)
    boxes = stacked([track.box_xyxy for track in new_tracks])
    velocities: Floats = np.zeros((len(new_tracks), 2))
    for buffered in islice(reversed(buffer), 1, None):
        if not new_tracks or buffered.seconds <= previous_scan_at:
            break
        boxes, measured = later.follow(buffered, boxes, velocities)
        # A plain mean at first, since nothing else is known of their speed.
        span = min(now.seconds - buffered.seconds, VELOCITY_SECONDS)
        velocities = blended(velocities, measured, (later.seconds - buffered.seconds) / span)
        for track, box, velocity in zip(new_tracks, boxes, velocities, strict=True):
            # Only the frames nearest to the detection tell the velocity to go on with.
            if now.seconds - later.seconds < VELOCITY_SECONDS / 2:
                track.velocity_xy = track.detected_velocity_xy = velocity
            buffered.track_boxes[track] = TrackBox(
                box, track.detection, now.seconds - buffered.seconds, extrapolated=True
            )
        later = buffered
    return [
        TrackStart(track, track.detection, track.patch, now.seconds, later.seconds, box, velocity)
        for track, box, velocity in zip(new_tracks, boxes, velocities, strict=True)
    ]


def while_held(starts: Sequence[TrackStart], buffer: deque[BufferedFrame]) -> None:
    """Follows tracks further back, until each has used its hold.

    One sweep takes them all, as optical flow costs mostly by the frame. The later it runs, the
    more evidence the tracks have gathered, and the longer their holds.
    """
    waiting = sorted(starts, key=lambda start: start.reached)
    active: list[TrackStart] = []
    for later, earlier in pairwise(reversed(buffer)):
        while waiting and waiting[-1].reached >= later.seconds:
            active.append(waiting.pop())
        if active:
            active = _step_back(active, later, earlier)
        elif not waiting:
            return


def _step_back(
    starts: list[TrackStart], later: BufferedFrame, earlier: BufferedFrame
) -> list[TrackStart]:
    """Gives each a box in the `earlier` frame, and returns those that are still held."""
    elapsed, held = later.seconds - earlier.seconds, []
    velocities = np.array([start.velocity_xy for start in starts])
    boxes, measured = later.follow(earlier, stacked([s.box_xyxy for s in starts]), velocities)
    velocities = blended(velocities, measured, elapsed / VELOCITY_SECONDS)
    for start, box, velocity in zip(starts, boxes, velocities, strict=True):
        start.box_xyxy, start.velocity_xy = box, velocity
        if start.compared_at - earlier.seconds >= _TEMPLATE_SECONDS:
            if not earlier.thumbnail.grey[earlier.thumbnail.window(box)].size:
                continue  # It came in from the edge.
            patch = earlier.thumbnail.patch(box)
            start.loss_rate = 1 if patch is None else loss_rate(start.track, start.template, patch)
            start.compared_at = earlier.seconds
        start.lost_seconds += start.loss_rate * elapsed
        if start.lost_seconds <= start.track.hold_seconds:
            ahead = start.detected_at - earlier.seconds
            earlier.track_boxes[start.track] = TrackBox(
                box, start.detection, ahead, start.lost_seconds, extrapolated=True
            )
            held.append(start)
    return held
