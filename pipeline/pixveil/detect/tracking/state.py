"""The tracker's state: a track, its box in one frame, and a frame in the look-ahead buffer."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from pixveil.detect.detections import Floats, moved, stacked
from pixveil.detect.scanner import Detection
from pixveil.detect.tracking.appearance import colour_histograms
from pixveil.detect.tracking.background import Foreground
from pixveil.detect.tracking.flow import Mask, Thumbnail
from pixveil.frame import NO_TRACK

VELOCITY_SECONDS = 0.5  # Time constant of a velocity's mean. Longer follows a turn later.


@dataclass(frozen=True, slots=True)
class Rest:
    """Where a track was last detected standing, or simply where it was last detected."""

    anchor_xyxy: Floats
    patch: Floats | None
    origin_xy: Floats
    """The anchor's centre when it first came to this place."""
    since: float
    until: float


@dataclass(eq=False, slots=True)
class Track:
    """One person through time. It is tentative until its evidence reaches 1, then confirmed."""

    detection: Detection
    """The latest one that was associated with it."""
    box_xyxy: Floats
    """Where optical flow has carried it."""
    anchor_xyxy: Floats
    """Where it was last detected, less the camera's offset then."""
    evidence: float
    """That it is a person in their own right. Each new detection decays it and adds to it."""
    peak_evidence: float
    """The most that `evidence` has been."""
    recent_score: float = 0
    """The best score of its latest few detections."""
    detected_at: float = 0
    """Seconds into the shot."""
    rested_at: float = 0
    """When it was last found unmoved, likewise."""
    rest: Rest | None = None
    patch: Floats | None = None
    """Its pixels when last detected, as a template."""
    histogram: Floats | None = None
    """A running mean of its colour histogram, from when nobody overlapped it."""
    velocity_xy: Floats = field(default_factory=lambda: np.zeros(2))
    """Pixels a second, without camera motion."""
    detected_velocity_xy: Floats = field(default_factory=lambda: np.zeros(2))
    """The same, as of the latest detection."""
    misses: int = 0
    """Scans that should have detected it and did not, since the last that did."""
    lost_seconds: float = 0
    """How much of its hold it has used since it was last detected."""
    hold_seconds: float = 0
    """How long it stays covered while it is lost; see `persistence`."""
    left_frame: bool = False
    """Whoever comes in where it left must not inherit its number."""
    number: int = NO_TRACK
    distinct_from: set["Track"] = field(default_factory=set, repr=False)
    """Live tracks that one scan detected clear of this one, so that they are somebody else."""

    @classmethod
    def at(cls, detection: Detection) -> "Track":
        box = detection.box_xyxy
        return cls(detection, box, box, detection.evidence, detection.evidence)

    @classmethod
    def candidates(cls, detections: Sequence[Detection], now: "BufferedFrame") -> list["Track"]:
        """The track that each detection would start, but for its `patch`."""
        boxes = stacked([detection.box_xyxy for detection in detections])
        histograms = colour_histograms(now.thumbnail, boxes, now.possible_people)
        tracks = [cls.at(detection) for detection in detections]
        anchors = moved(boxes, -now.offset_xy)
        for track, anchor, histogram in zip(tracks, anchors, histograms, strict=True):
            track.anchor_xyxy, track.detected_at, track.histogram = anchor, now.seconds, histogram
        return tracks

    @property
    def confirmed(self) -> bool:
        return self.evidence >= 1

    @property
    def ever_confirmed(self) -> bool:
        """What counts for a frame that leaves the look-ahead, as evidence can fade later."""
        return self.peak_evidence >= 1

    @property
    def covered(self) -> bool:
        """False for a lost track that is kept only so that it can be associated again."""
        return self.lost_seconds <= self.hold_seconds

    def predicted(self, now: "BufferedFrame") -> Floats:
        """The constant-velocity prediction from its latest detection, which survives occlusion."""
        travel = self.detected_velocity_xy * (now.seconds - self.detected_at)
        return moved(self.anchor_xyxy, travel + now.offset_xy)


@dataclass(slots=True)
class TrackBox:
    """Where a track is in one frame."""

    box_xyxy: Floats
    detection: Detection
    seconds_to_detection: float = 0
    """Seconds to the nearest detection, earlier or later."""
    lost_seconds: float = 0
    extrapolated: bool = False
    """Before the first detection or after the latest."""


@dataclass(slots=True)
class BufferedFrame:
    """A frame in the look-ahead buffer, whose boxes later scans can still correct."""

    thumbnail: Thumbnail
    seconds: float
    """Since the shot began. It always advances, whatever the frames' own times do."""
    offset_xy: Floats
    """How far the camera has moved the scene since the shot began."""
    skipped: Sequence[float] = ()
    """The times of the frames just before it that were not tracked."""
    foreground: Foreground | None = None
    is_sudden: bool = False
    """Whether it differs so much from the frame before that time may have jumped."""
    track_boxes: dict[Track, TrackBox] = field(default_factory=dict)

    @property
    def possible_people(self) -> Mask | None:
        """Where somebody may be, if the background is known."""
        if self.foreground is None:
            return None
        return self.foreground.possible_people

    def follow(
        self, other: "BufferedFrame", boxes_xyxy: Floats, velocities_xy: Floats
    ) -> tuple[Floats, Floats]:
        """The boxes in an adjacent frame, and the velocities that took them there."""
        elapsed, shift = other.seconds - self.seconds, other.offset_xy - self.offset_xy
        steps = self.thumbnail.follow(
            other.thumbnail, boxes_xyxy, velocities_xy * elapsed + shift, self.possible_people
        )
        return moved(boxes_xyxy, steps), (steps - shift) / elapsed
