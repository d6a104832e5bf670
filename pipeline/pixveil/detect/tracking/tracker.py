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
from pixveil.detect.tracking.association import associate
from pixveil.detect.tracking.flow import correlation
from pixveil.detect.tracking.state import BufferedFrame, Track, TrackBox

LOST_TRACK_BUFFER = 3.0  # Seconds for which a lost confirmed track can be associated again.
_BACKTRACK_SECONDS = 1.0  # A new confirmed track is covered this long before the previous scan.
_MISSES_TO_LOSE = 2  # Missed scans that delete a tentative track, and can uncover a confirmed one.
_VELOCITY_SECONDS = 0.5  # Time constant of the velocity's mean. Longer follows a turn later.
_EVIDENCE_DECAY = 0.6  # Share of a track's evidence that is left after a second.
_MIN_DECAY_SECONDS = 0.3  # Closer scans decay it by this long, so a high scan rate confirms less.
_EVIDENCE_GAIN = 0.5  # Share of a detection's evidence that is added to its track's.
_MAX_SIZE_GAIN = 0.5  # Share of the way that one detection can move a box's size towards its own.
_FLOW_ERROR_MARGIN = 0.5  # Share of the flow's error that widens boxes between two detections.
_MIN_TEMPLATE_CORRELATION = 0.75  # Above it, an undetected person is taken to be still there.
_MIN_FOREGROUND_SHARE = 0.25  # Of a box. Above it, likewise.
_MAX_FOREGROUND_SECONDS = 2 * LOST_TRACK_BUFFER  # How long foreground alone keeps a track.
_OCCLUSION_IOU = 0.15  # Above this IoU with a confirmed track, a histogram is not updated.
_HISTOGRAM_UPDATE_RATE = 0.3  # Share of a track's histogram that each detection replaces.


class Tracker:
    """The tracks of one shot."""

    def __init__(self, lost_cover_seconds: float) -> None:
        self._lost_cover_seconds = lost_cover_seconds
        self.tracks: list[Track] = []

    def boxes(self) -> Floats:
        return stacked([track.box_xyxy for track in self.tracks if track.covered])

    def predict(self, before: BufferedFrame, now: BufferedFrame) -> None:
        """Moves every track on to the next frame, by optical flow or else by its velocity."""
        boxes = stacked([track.box_xyxy for track in self.tracks])
        velocities = np.array([track.velocity_xy for track in self.tracks]).reshape(-1, 2)
        boxes, measured = before.follow(now, boxes, velocities)
        share = (now.seconds - before.seconds) / _VELOCITY_SECONDS
        velocities = _blended(velocities, measured, share)
        for track, box, velocity in zip(self.tracks, boxes, velocities, strict=True):
            track.box_xyxy, track.velocity_xy = box, velocity
            seconds_to_detection = now.seconds - track.detected_at
            now.track_boxes[track] = TrackBox(
                box, track.detection, seconds_to_detection, track.covered, extrapolated=True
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
        candidates = [Track.at(detection, now) for detection in detections]
        matches = dict(
            associate([track for track in self.tracks if not track.left_frame], candidates, now)
        )
        for track, candidate in matches.items():
            _correct(track, candidate, buffer)
        self._update_histograms(matches)
        self.tracks = [
            track
            for track in self.tracks
            if track in matches
            or _survives(track, now, self._lost_cover_seconds, out_of_view=track in out_of_view)
        ]
        matched = set(matches.values())
        new_tracks = [track for track in candidates if track not in matched]
        _track_backwards(new_tracks, buffer, previous_scan_at)
        self.tracks += new_tracks
        self._record_distinct(
            [track for track in (*matches, *new_tracks) if track.detection.evidence >= 1]
        )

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
                track.histogram = _blended(
                    track.histogram, candidate.histogram, _HISTOGRAM_UPDATE_RATE
                )


def _correct(track: Track, candidate: Track, buffer: deque[BufferedFrame]) -> None:
    """Moves the track to a detection, and spreads the error over the frames since the last."""
    now, detection = buffer[-1], candidate.detection
    # The centre is taken as detected. The size is smoothed, as a weak detection is often partial.
    size_gain = min(detection.score / (detection.score + track.detection.score), _MAX_SIZE_GAIN)
    size = _blended(sizes(track.box_xyxy), sizes(detection.box_xyxy), size_gain)
    box = corners(centres(detection.box_xyxy), size)
    error, gap = box - track.box_xyxy, now.seconds - track.detected_at
    travel = moved(box, -now.offset_xy) - track.anchor_xyxy
    margin = _FLOW_ERROR_MARGIN * np.tile(np.abs(centres(error)), 2) * (-1, -1, 1, 1)
    for buffered in reversed(buffer):
        if buffered.seconds <= track.detected_at:
            break
        track_box, share = buffered.track_boxes[track], (buffered.seconds - track.detected_at) / gap
        flowed = track_box.box_xyxy + share * error
        straight = moved(track.anchor_xyxy + share * travel, buffered.offset_xy)
        # The truth is usually between the flow's path and a straight one.
        path = hull(flowed, detection.box_xyxy if buffered is now else (flowed + straight) / 2)
        seconds_to_detection = min(track_box.seconds_to_detection, now.seconds - buffered.seconds)
        buffered.track_boxes[track] = TrackBox(
            path + min(share, 1 - share) * margin, detection, seconds_to_detection
        )
    track.velocity_xy = track.detected_velocity_xy = (track.velocity_xy + centres(travel) / gap) / 2
    track.box_xyxy, track.anchor_xyxy = box, track.anchor_xyxy + travel
    kept = _EVIDENCE_DECAY ** max(gap, _MIN_DECAY_SECONDS) * track.evidence
    track.evidence = max(detection.evidence, kept + _EVIDENCE_GAIN * detection.evidence)
    track.detection, track.detected_at, track.patch = detection, now.seconds, candidate.patch
    track.misses, track.covered = 0, True


def _survives(
    track: Track, now: BufferedFrame, lost_cover_seconds: float, *, out_of_view: bool
) -> bool:
    """Updates a track that a scan did not match, and says whether to keep it."""
    patch = now.thumbnail.patch(track.box_xyxy)
    if patch is None:  # The box is wholly outside the frame.
        return False
    # The detector missed somebody whose pixels have not changed. That is not counted as a miss.
    if (
        track.confirmed
        and track.covered
        and not track.left_frame
        and _matches_template(track, patch)
    ):
        return True
    centre = centres(track.predicted(now))
    if (centre < 0).any() or (centre > now.thumbnail.frame_wh).any():
        track.left_frame = True
    # Nor is it while background subtraction has found something in the box at every scan.
    if track.confirmed and not track.left_frame and not track.misses and _is_foreground(track, now):
        return True
    if not out_of_view:
        track.misses += 1
    if not track.confirmed:
        # Probably a false positive: one miss uncovers it, and the next deletes it.
        track.covered = track.misses == 0
        return track.misses < _MISSES_TO_LOSE
    # A lost track stays covered for a while, and is then kept only for association.
    lost_seconds = now.seconds - track.detected_at
    if track.misses >= _MISSES_TO_LOSE and lost_seconds >= lost_cover_seconds:
        track.covered = False
    return track.covered or lost_seconds < LOST_TRACK_BUFFER


def _matches_template(track: Track, patch: Floats) -> bool:
    return track.patch is not None and correlation(patch, track.patch) > _MIN_TEMPLATE_CORRELATION


def _is_foreground(track: Track, now: BufferedFrame) -> bool:
    """Whether the box still differs from the background. So would a parked car, hence the limit."""
    if not now.foreground or now.seconds - track.detected_at > _MAX_FOREGROUND_SECONDS:
        return False
    inside = now.foreground.moving[now.thumbnail.window(track.box_xyxy)]
    return bool(np.count_nonzero(inside) > _MIN_FOREGROUND_SHARE * inside.size)


def _track_backwards(
    new_tracks: Sequence[Track], buffer: deque[BufferedFrame], previous_scan_at: float
) -> None:
    """Covers new tracks back to the previous scan, and confirmed ones before it too."""
    now = later = buffer[-1]
    for track in new_tracks:
        now.track_boxes[track] = TrackBox(track.box_xyxy, track.detection)
    boxes = stacked([track.box_xyxy for track in new_tracks])
    velocities: Floats = np.zeros((len(new_tracks), 2))
    for buffered in list(buffer)[-2::-1]:
        if buffered.seconds <= previous_scan_at:
            # That scan did not detect them, which outweighs a tentative track.
            confirmed = [at for at, track in enumerate(new_tracks) if track.confirmed]
            new_tracks, boxes, velocities = (
                [new_tracks[at] for at in confirmed],
                boxes[confirmed],
                velocities[confirmed],
            )
        if not new_tracks or buffered.seconds < previous_scan_at - _BACKTRACK_SECONDS:
            return
        boxes, measured = later.follow(buffered, boxes, velocities)
        # A plain mean at first, since nothing else is known of their speed.
        span = min(now.seconds - buffered.seconds, _VELOCITY_SECONDS)
        velocities = _blended(velocities, measured, (later.seconds - buffered.seconds) / span)
        for track, box, velocity in zip(new_tracks, boxes, velocities, strict=True):
            # Only the frames nearest to the detection tell the velocity to go on with.
            if now.seconds - later.seconds < _VELOCITY_SECONDS / 2:
                track.velocity_xy = track.detected_velocity_xy = velocity
            buffered.track_boxes[track] = TrackBox(
                box, track.detection, now.seconds - buffered.seconds, extrapolated=True
            )
        later = buffered


def _blended(old: Floats, new: Floats, share: float) -> Floats:
    return old + min(share, 1) * (new - old)
