"""One shot of a video: which frames to track, and when and where to scan."""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from pixveil.detect.detections import Floats, intersection_area, sizes, stacked
from pixveil.detect.fusion import fused
from pixveil.detect.presets import Preset
from pixveil.detect.scanner import Detection, Scanner
from pixveil.detect.tiles import Tile, TileSchedule
from pixveil.detect.tracking.background import BackgroundSubtractor, Foreground, blobs, box_mask
from pixveil.detect.tracking.change import ScanMemory, Sketch
from pixveil.detect.tracking.flow import Thumbnail
from pixveil.detect.tracking.frame_interval import DEFAULT_INTERVAL, FrameInterval
from pixveil.detect.tracking.state import BufferedFrame, Track
from pixveil.detect.tracking.tracker import Tracker
from pixveil.frame import Frame

ROUNDING = 1e-6  # Seconds of floating-point error that comparisons of time allow.
_MAX_FRAME_GAP = 1.5  # Seconds. A longer gap starts a new shot: association would be a guess.
_SMALL_LENGTH = 64  # Scanned pixels. A shorter person is detected only in a tile.
_NO_BACKGROUND_SCAN_RATE = 2  # Times the preset's scan rate, where no foreground helps.
_SUDDEN_FOREGROUND_SHARE = 0.01  # Of the frame. This much new foreground forces a scan.
_TILES_EXPONENT = 0.75  # Tiles a scan are megapixels to this power: 1 at 720p, 2 at 1080p.
_MAX_TILES = 5  # A scan, before the preset scales them. 4K reaches it.
_MIN_SHARE_IN_TILE = 0.8  # Of a small track's box. With less, a scan does not count as a miss.
_PEOPLE_PADDING = 0.1  # Box lengths around a track that are not taken for background.
_MIN_MOTION_PIXELS = 8  # Thumbnail pixels. A smaller blob attracts no tile.


class Shot:
    """The frames from one cut to the next.

    At a high frame rate, most frames show only the same people a little further on. Those are
    skipped, for at most `max_stride` seconds, and later get regions from the frames on each side.
    """

    def __init__(
        self, frame: Frame, scanners: Sequence[Scanner], preset: Preset, max_stride: float
    ) -> None:
        self.frame = frame  # the newest, tracked or not
        self.seconds = 0.0  # of that frame, since the shot began
        self.step = DEFAULT_INTERVAL
        self.tracked = BufferedFrame(Thumbnail(frame, None), 0, np.zeros(2))  # the newest
        self.buffer = deque([self.tracked])
        self.skipped: list[float] = []  # the times of the frames since that one
        self.scanned_at = -math.inf
        self.tracker = Tracker(preset.hold)
        self._scanners = scanners
        self._preset = preset
        self._max_stride = max_stride
        self._interval = FrameInterval()
        self._frames_since_scan = 0
        self._sketch: Sketch | None = None  # of the newest tracked frame
        self._is_jumping = False  # whether one frame's step was enough to show something new
        self._schedules: dict[tuple[Scanner, bool], TileSchedule] = {}
        self._memories = {scanner: ScanMemory() for scanner in scanners}
        self._background = BackgroundSubtractor(self.tracked.thumbnail, 0)
        self.scan()

    def add(self, frame: Frame) -> bool:
        """False if the frame starts another shot."""
        before, stated = self.tracked, frame.seconds - self.frame.seconds
        if abs(stated) > _MAX_FRAME_GAP or (frame.width, frame.height) != before.thumbnail.frame_wh:
            return False
        self.step = self._interval.step(stated)
        seconds = self.seconds + self.step
        self._frames_since_scan += 1
        if self._may_skip(frame, seconds):
            self.frame, self.seconds = frame, seconds
            self.skipped.append(seconds)
            return True
        if not self._track(frame, seconds, may_cut=True):
            return False
        self.tracked.is_sudden = _changed_suddenly(before.foreground, self.tracked.foreground)
        if self.tracked.is_sudden or self._is_due(seconds):
            self.scan()
        return True

    def pause(self, frame: Frame) -> None:
        """Passes over a frame that shows the same. The shot's time stands still meanwhile."""
        self.frame = frame
        self._is_jumping = True  # The next frame that is added is tracked, not skipped.

    def catch_up(self) -> None:
        """Tracks the newest frame, if it was skipped."""
        if self.skipped:
            self._track(self.frame, self.skipped.pop(), may_cut=False)

    def scan(self) -> None:
        self.catch_up()
        now = self.tracked
        detections: list[Detection] = []
        out_of_view: set[Track] = set()
        for scanner, memory in self._memories.items():
            chosen, outside_tiles = self._choose_tiles(scanner)
            memory.advance(now.thumbnail, now.seconds)
            detections = fused([detections, scanner.scan(self.frame, chosen, memory)])
            out_of_view |= outside_tiles
        self.tracker.update(self.buffer, detections, out_of_view, self.scanned_at)
        self.scanned_at, self._frames_since_scan = now.seconds, 0

    def _is_due(self, seconds: float) -> bool:
        """Whether waiting for the next frame to scan would pass either of the preset's bounds."""
        scan_rate = 1 if self.tracked.foreground else _NO_BACKGROUND_SCAN_RATE
        return (
            self._frames_since_scan + 1 > self._preset.frames / scan_rate
            or seconds + self.step - self.scanned_at > self._preset.seconds / scan_rate + ROUNDING
        )

    def _may_skip(self, frame: Frame, seconds: float) -> bool:
        if seconds + self.step - self.tracked.seconds > self._max_stride + ROUNDING:
            return False
        if self._is_due(seconds):
            return False
        gain = self.tracked.thumbnail.gain
        self._sketch = self._sketch or Sketch(self.frame, gain)
        people = [
            track.box_xyxy for track in self.tracker.tracks if track.covered and track.confirmed
        ]
        is_new = Sketch(frame, gain).adds_to(self._sketch, _padded(stacked(people)))
        # In a time-lapse, somebody can land in another's box by chance, but seldom twice running.
        was_jumping, self._is_jumping = self._is_jumping, is_new and not self.skipped
        return not is_new and not was_jumping

    def _track(self, frame: Frame, seconds: float, *, may_cut: bool) -> bool:
        """Moves the tracks and the background on to the frame. False if a cut comes before it."""
        before, people = self.tracked, self._people()
        thumbnail = Thumbnail(frame, before.thumbnail)
        camera = thumbnail.camera_motion_from(before.thumbnail, people)
        if camera.cut and may_cut:
            return False
        now = BufferedFrame(thumbnail, seconds, before.offset_xy + camera.shift_xy, self.skipped)
        self.frame, self.seconds, self.tracked = frame, seconds, now
        self.skipped, self._sketch = [], None
        self.buffer.append(now)
        before.thumbnail.keep_grey_only()
        self.tracker.predict(before, now)
        people = np.vstack([people, self._people()])
        now.foreground = self._background.foreground(thumbnail, seconds, camera, people)
        return True

    def _choose_tiles(self, scanner: Scanner) -> tuple[list[Tile], set[Track]]:
        """The tiles of this scan, and the small tracks that are in none of them."""
        frame = self.frame
        # Without background subtraction, small people need tiles even in a small frame.
        enlarged = self._preset.exhaustive or not self._background.is_fixed(self.tracked.seconds)
        if (scanner, enlarged) not in self._schedules:
            self._schedules[scanner, enlarged] = TileSchedule(
                scanner.tiles(frame, enlarged=enlarged)
            )
        schedule = self._schedules[scanner, enlarged]
        if not schedule:
            return [], set()
        max_length = _SMALL_LENGTH / scanner.scale(frame)
        small = [track for track in self.tracker.tracks if sizes(track.box_xyxy).max() < max_length]
        boxes = stacked([track.box_xyxy for track in small])
        if self.scanned_at < 0:  # The shot's first scan has no tracks or motion to steer it.
            count = len(schedule)
        else:
            megapixels = frame.width * frame.height / 1e6
            usual = min(max(round(megapixels**_TILES_EXPONENT), 1), _MAX_TILES)
            count = math.ceil(usual * self._preset.tiles)
        motion = self._unexplained_motion(max_length)
        evidences = np.array([*(track.peak_evidence for track in small), *np.ones(len(motion))])
        chosen = schedule.next(count, np.vstack([boxes, motion]), evidences)
        inside = intersection_area(boxes, np.array([tile.box_xyxy for tile in chosen], float)).max(
            axis=1
        )
        seen = inside > _MIN_SHARE_IN_TILE * sizes(boxes).prod(axis=1)
        return chosen, {track for track, was in zip(small, seen, strict=True) if not was}

    def _people(self) -> Floats:
        return _padded(self.tracker.boxes())

    def _unexplained_motion(self, max_length: float) -> Floats:
        """Small motion that no track explains."""
        now = self.tracked
        if not now.foreground:
            return np.empty((0, 4))
        untracked = now.foreground.moving & ~box_mask(now.thumbnail, self._people())
        boxes = blobs(now.thumbnail, untracked, _MIN_MOTION_PIXELS)
        return np.asarray(boxes[sizes(boxes).max(axis=1) < max_length])


def _padded(boxes_xyxy: Floats) -> Floats:
    return boxes_xyxy + np.outer(_PEOPLE_PADDING * sizes(boxes_xyxy).max(axis=1), (-1, -1, 1, 1))


def _changed_suddenly(before: Foreground | None, now: Foreground | None) -> bool:
    """Whether the background was just lost, or much foreground appeared, as at a jump in time."""
    if now is None:
        return before is not None
    # A frame with no foreground of its own, such as a shot's first, became the background.
    earlier_share = before.unexplained_share if before else 0
    return now.unexplained_share - earlier_share > _SUDDEN_FOREGROUND_SHARE
