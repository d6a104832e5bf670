"""Tracking by detection, where the detector runs on only some frames (the scans).

`predict` runs on every frame. `update` runs after a scan: it associates detections with tracks,
corrects the buffered frames since each track's last detection, and tracks new people backwards.

There is no Kalman filter. Scans can be a second apart, and a motion model alone would let
somebody who turns walk out of their box. Sparse optical flow measures each box's step on every
frame instead, and a smoothed constant velocity stands in where flow fails. Frames wait in the
look-ahead buffer, so the error that a scan shows is interpolated back over them, where a filter
would correct only the present.
"""

from collections import deque
from collections.abc import Sequence
from itertools import compress

import numpy as np

from pixveil.detect.detections import (
    Floats,
    blended,
    centres,
    corners,
    hull,
    intersection_area,
    iou,
    moved,
    sizes,
    stacked,
)
from pixveil.detect.scanner import Detection
from pixveil.detect.tracking import backwards, persistence
from pixveil.detect.tracking.association import associate
from pixveil.detect.tracking.state import VELOCITY_SECONDS, BufferedFrame, Track, TrackBox

_MIN_START_EVIDENCE = 0.1  # To start a track of the usual size. A larger box needs more.
_MAX_START_EVIDENCE = 0.33  # Enough to start one of any size.
_PART_SHARE = 0.85  # Of a weak box. With more inside a confirmed detection, it starts no track.
_EVIDENCE_DECAY = 0.6  # Share of a track's evidence that is left after a second.
_MIN_DECAY_SECONDS = 0.3  # Closer scans decay it by this long, so a high scan rate confirms less.
_EVIDENCE_GAIN = 0.5  # Share of a detection's evidence that is added to its track's.
_MAX_SIZE_GAIN = 0.5  # Share of the way that one detection can move a box's size towards its own.
_FLOW_ERROR_MARGIN = 0.5  # Share of the flow's error that widens boxes between two detections.
_SCORE_DECAY = 0.8  # Share of a track's recent score that outlasts a detection.
_OCCLUSION_IOU = 0.15  # Above this IoU with a confirmed track, a histogram is not updated.
_HISTOGRAM_UPDATE_RATE = 0.3  # Share of a track's histogram that each detection replaces.


class Tracker:
    """The tracks of one shot."""

    def __init__(self, hold_scale: float) -> None:
        self._hold_scale = hold_scale
        self._starts: list[backwards.TrackStart] = []  # that are yet to be followed further back
        self.tracks: list[Track] = []

    def boxes(self) -> Floats:
        return stacked([track.box_xyxy for track in self.tracks if track.covered])

    def predict(self, before: BufferedFrame, now: BufferedFrame) -> None:
        """Moves every track on to the next frame, by optical flow or else by its velocity."""
        boxes = stacked([track.box_xyxy for track in self.tracks])
        velocities = np.array([track.velocity_xy for track in self.tracks]).reshape(-1, 2)
        boxes, measured = before.follow(now, boxes, velocities)
        share = (now.seconds - before.seconds) / VELOCITY_SECONDS
        velocities = blended(velocities, measured, share)
        for track, box, velocity in zip(self.tracks, boxes, velocities, strict=True):
            track.box_xyxy, track.velocity_xy = box, velocity
            seconds_to_detection = now.seconds - track.detected_at
            now.track_boxes[track] = TrackBox(
                box, track.detection, seconds_to_detection, track.lost_seconds, extrapolated=True
            )

    def update(
        self,
        buffer: deque[BufferedFrame],
        detections: Sequence[Detection],
        out_of_view: set[Track],
        previous_scan_at: float,
    ) -> None:
        """Takes in a scan of the newest frame, which could not see the `out_of_view` tracks.

        `previous_scan_at` is in seconds into the shot.
        """
        now = buffer[-1]
        candidates = Track.candidates(detections, now)
        matches = dict(
            associate([track for track in self.tracks if not track.left_frame], candidates, now)
        )
        for track, candidate in matches.items():
            _correct(track, candidate, buffer)
        self._update_histograms(matches)
        elapsed, frame_wh = now.seconds - previous_scan_at, now.thumbnail.frame_wh
        self.tracks = [
            track
            for track in self.tracks
            if track in matches
            or persistence.survives(track, buffer, elapsed, scanned=track not in out_of_view)
        ]
        matched = set(matches.values())
        unmatched = [track for track in candidates if track not in matched]
        new_tracks = _worth_starting(unmatched, candidates, frame_wh)
        for track in (*matches, *new_tracks):
            track.patch = now.thumbnail.patch(track.box_xyxy)
            track.rest = persistence.rest_of(track)
            track.hold_seconds = self._hold_scale * persistence.hold_seconds(track, frame_wh)
        self._starts += backwards.to_previous_scan(new_tracks, buffer, previous_scan_at)
        self.tracks += new_tracks
        self._record_distinct(
            [track for track in (*matches, *new_tracks) if track.detection.evidence >= 1]
        )

    def follow_backwards(self, buffer: deque[BufferedFrame]) -> None:
        """Call it before frames leave the buffer."""
        backwards.while_held(self._starts, buffer)
        self._starts = []

    def _record_distinct(self, detected: Sequence[Track]) -> None:
        """Tracks that one scan detects with no overlap are different people from then on."""
        boxes, live = stacked([track.detection.box_xyxy for track in detected]), set(self.tracks)
        for track, shared in zip(detected, intersection_area(boxes, boxes), strict=True):
            track.distinct_from.update(compress(detected, shared == 0))
        for track in self.tracks:
            track.distinct_from &= live

    def _update_histograms(self, matches: dict[Track, Track]) -> None:
        everyone = stacked([track.box_xyxy for track in self.tracks if track.confirmed])
        overlaps = iou(stacked([track.box_xyxy for track in matches]), everyone) > _OCCLUSION_IOU
        for (track, candidate), count in zip(matches.items(), overlaps.sum(axis=1), strict=True):
            # A confirmed track is among `everyone`, so one of its overlaps is with itself.
            neighbours = count - 1 if track.confirmed else count
            if track.histogram is None:
                track.histogram = candidate.histogram
            elif candidate.histogram is not None and neighbours <= 0:
                track.histogram = blended(
                    track.histogram, candidate.histogram, _HISTOGRAM_UPDATE_RATE
                )


def _correct(track: Track, candidate: Track, buffer: deque[BufferedFrame]) -> None:
    """Moves the track to a detection, and spreads the error over the frames since the last."""
    now, detection = buffer[-1], candidate.detection
    # A detection that is weaker than the last few is often partial, such as legs alone. So it
    # changes the box's size less, and the height of its centre too.
    expected = max(track.detection.score, track.recent_score)
    size_gain = min(detection.score / (detection.score + expected), _MAX_SIZE_GAIN)
    size = blended(sizes(track.box_xyxy), sizes(detection.box_xyxy), size_gain)
    centre = centres(detection.box_xyxy)
    centre[1] = blended(centres(track.box_xyxy), centre, size_gain / _MAX_SIZE_GAIN)[1]
    box = corners(centre, size)
    error, gap = box - track.box_xyxy, now.seconds - track.detected_at
    travel = moved(box, -now.offset_xy) - track.anchor_xyxy
    margin = _FLOW_ERROR_MARGIN * np.abs(centres(error))[[0, 1, 0, 1]] * (-1, -1, 1, 1)
    before_jump = False
    for buffered in reversed(buffer):
        if buffered.seconds <= track.detected_at:
            break
        track_box, share = buffered.track_boxes[track], (buffered.seconds - track.detected_at) / gap
        flowed = track_box.box_xyxy + share * error
        straight = moved(track.anchor_xyxy + share * travel, buffered.offset_xy)
        # The truth is usually between the flow's path and a straight one.
        path = hull(flowed, detection.box_xyxy if buffered is now else (flowed + straight) / 2)
        if before_jump:  # The whole error may have come at the jump, with the flow right till then.
            path = hull(path, track_box.box_xyxy)
        before_jump |= buffered.is_sudden
        seconds_to_detection = min(track_box.seconds_to_detection, now.seconds - buffered.seconds)
        buffered.track_boxes[track] = TrackBox(
            path + min(share, 1 - share) * margin, detection, seconds_to_detection
        )
    track.velocity_xy = track.detected_velocity_xy = (track.velocity_xy + centres(travel) / gap) / 2
    track.box_xyxy, track.anchor_xyxy = box, track.anchor_xyxy + travel
    kept = _EVIDENCE_DECAY ** max(gap, _MIN_DECAY_SECONDS) * track.evidence
    track.evidence = max(detection.evidence, kept + _EVIDENCE_GAIN * detection.evidence)
    track.peak_evidence = max(track.peak_evidence, track.evidence)
    track.recent_score = _SCORE_DECAY * expected
    track.detection, track.detected_at = detection, now.seconds
    track.misses, track.lost_seconds = 0, 0


def _worth_starting(
    unmatched: list[Track], candidates: list[Track], frame_wh: tuple[int, int]
) -> list[Track]:
    """As in ByteTrack, the weakest detections can continue a track, but start none.

    Nor does a weak box inside a confirmed detection, such as a torso, which is covered anyway.
    """
    boxes = stacked([track.box_xyxy for track in unmatched])
    people = stacked([track.box_xyxy for track in candidates if track.confirmed])
    inside = intersection_area(boxes, people).max(axis=1, initial=0)
    are_parts = inside > _PART_SHARE * sizes(boxes).prod(axis=1)
    started = []
    for track, is_part in zip(unmatched, are_parts, strict=True):
        needed = _MIN_START_EVIDENCE * persistence.relative_size(track.box_xyxy, frame_wh)
        if track.confirmed or (track.evidence >= min(needed, _MAX_START_EVIDENCE) and not is_part):
            started.append(track)
    return started
