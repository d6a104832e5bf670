"""What tracking knows of a person, and of a frame that is held back."""

from dataclasses import dataclass, field

import numpy as np

from pixveil.detect.detections import Floats, moved
from pixveil.detect.scanner import Sighting
from pixveil.detect.tracking.appearance import colour_histogram
from pixveil.detect.tracking.background import Foreground
from pixveil.detect.tracking.flow import Mask, Thumbnail
from pixveil.frame import NO_TRACK, Frame


@dataclass(eq=False, slots=True)
class Track:
    last: Sighting
    box_xyxy: Floats
    """Where the flow has carried it."""
    anchor_xyxy: Floats
    """Where it was last seen, less the camera's offset then."""
    weight: float
    """Evidence that it is somebody in their own right. It fades unless sightings renew it."""
    seen_at: float = 0
    patch: Floats | None = None
    """What it looked like when last seen."""
    looks: Floats | None = None
    """A running mean of its colours from when nobody overlapped it."""
    velocity_xy: Floats = field(default_factory=lambda: np.zeros(2))
    """Pixels a second, without the camera's."""
    seen_velocity_xy: Floats = field(default_factory=lambda: np.zeros(2))
    misses: int = 0
    shown: bool = True
    gone: bool = False
    """It has left the frame, and whoever comes in there next must not inherit its number."""
    number: int = NO_TRACK
    others: set["Track"] = field(default_factory=set, repr=False)
    """Live tracks that one scan saw clear of this one, so that they are somebody else."""

    @classmethod
    def at(cls, sighting: Sighting, now: "BufferedFrame | None" = None) -> "Track":
        box = sighting.box_xyxy
        track = cls(sighting, box, box, sighting.weight)
        if now:
            track.anchor_xyxy, track.seen_at = moved(box, -now.offset_xy), now.seconds
            track.patch = now.thumbnail.patch(box)
            track.looks = colour_histogram(now.thumbnail, box, now.possible)
        return track

    @property
    def sure(self) -> bool:
        return self.weight >= 1

    def coasted(self, now: "BufferedFrame") -> Floats:
        """Where it would be at the speed it had when last seen, as when behind a post."""
        travel = self.seen_velocity_xy * (now.seconds - self.seen_at)
        return moved(self.anchor_xyxy, travel + now.offset_xy)


@dataclass(slots=True)
class TrackBox:
    """Where a track is in one frame."""

    box_xyxy: Floats
    last: Sighting
    doubt: float = 0
    """Seconds to the nearest sighting."""
    shown: bool = True
    guessed: bool = False
    """Before the first sighting or after the latest."""


@dataclass(slots=True)
class BufferedFrame:
    """A frame that waits for what later ones will tell."""

    frame: Frame
    thumbnail: Thumbnail
    seconds: float
    """Since the shot began. It always advances, whatever the frames' own times do."""
    offset_xy: Floats
    """How far the camera has moved the scene since the shot began."""
    foreground: Foreground | None = None
    marks: dict[Track, TrackBox] = field(default_factory=dict)

    @property
    def possible(self) -> Mask | None:
        """Where somebody may be, if the background is known."""
        return self.foreground.possible if self.foreground else None

    def follow(
        self, other: "BufferedFrame", boxes_xyxy: Floats, velocities_xy: Floats
    ) -> tuple[Floats, Floats]:
        """The boxes in an adjacent frame, and the velocities that took them there."""
        elapsed, shift = other.seconds - self.seconds, other.offset_xy - self.offset_xy
        steps = self.thumbnail.follow(
            other.thumbnail, boxes_xyxy, velocities_xy * elapsed + shift, self.possible
        )
        return moved(boxes_xyxy, steps), (steps - shift) / elapsed
