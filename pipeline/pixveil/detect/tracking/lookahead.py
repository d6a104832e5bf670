"""The frame loop for video: when to scan, and how long to hold a frame back."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, repeat

import numpy as np

from pixveil.detect.detections import Floats, intersection_area, sizes, stacked
from pixveil.detect.fusion import fused
from pixveil.detect.presets import Preset
from pixveil.detect.scanner import Detection, Scanner
from pixveil.detect.tiles import Tile, TileSchedule
from pixveil.detect.tracking import margins
from pixveil.detect.tracking.background import BackgroundSubtractor, Foreground, blobs, box_mask
from pixveil.detect.tracking.flow import Thumbnail
from pixveil.detect.tracking.frame_interval import DEFAULT_INTERVAL, FrameInterval
from pixveil.detect.tracking.state import BufferedFrame, Track
from pixveil.detect.tracking.tracker import Tracker
from pixveil.frame import Frame, Region

# While frames wait in memory for their regions, as a camera's do:
LOOK_AHEAD_SECONDS = 2.0  # The default delay, within which a scan can correct earlier frames.
MAX_BUFFERED_FRAMES = 32  # Shortens the look-ahead at high frame rates.
MAX_BUFFERED_BYTES = 256 << 20  # Of pixels. Shortens the look-ahead for large frames.
# In a file, where only grey thumbnails wait:
MAX_BUFFERED_THUMBNAILS = 300  # About 40 MB. A third leave at a time, so at least 200 lie ahead.
_MAX_THUMBNAIL_PIXELS = 100_000_000  # In all. Shortens the look-ahead beyond 4K.
_MAX_FRAME_GAP = 1.5  # Seconds. A longer gap starts a new shot: association would be a guess.
_SMALL_LENGTH = 64  # Scanned pixels. A shorter person is detected only in a tile.
_NO_BACKGROUND_MARGIN = 1.2  # Times the margins, where no foreground makes up for a poor box.
_NO_BACKGROUND_SCAN_RATE = 2  # Times the preset's scan rate, in the same case.
_SUDDEN_FOREGROUND_SHARE = 0.01  # Of the frame. This much new foreground forces a scan.
_TILES_EXPONENT = 0.75  # Tiles a scan are megapixels to this power: 1 at 720p, 2 at 1080p.
_MAX_TILES = 5  # A scan, before the preset scales them. 4K reaches it.
_MIN_SHARE_IN_TILE = 0.8  # Of a small track's box. With less, a scan does not count as a miss.
_PEOPLE_PADDING = 0.1  # Box lengths around a track that are not taken for background.
_MIN_MOTION_PIXELS = 8  # Thumbnail pixels. A smaller blob attracts no tile.
_ROUNDING = 1e-6  # Seconds of floating-point error that comparisons of time allow.


class LookAhead:
    def __init__(
        self,
        scanners: Sequence[Scanner],
        preset: Preset,
        look_ahead: float | None,
        *,
        cover_motion: bool,
        frames_wait: bool = True,
    ) -> None:
        """`cover_motion` also covers foreground with no track, which suits only people.

        `frames_wait` says that the caller holds each frame in memory until its regions come.
        """
        self._scanners = scanners
        self._preset = preset
        self._look_ahead = LOOK_AHEAD_SECONDS if look_ahead is None else look_ahead
        self._cover_motion = cover_motion
        self._frames_wait = frames_wait
        self._numbers = chain.from_iterable(repeat(range(1, 2**31)))

    def search(self, frames: Iterable[Frame]) -> Iterator[list[Region]]:
        """Yields the regions of each frame in order, some frames late. It keeps no frame."""
        shot = None
        for frame in frames:
            thumbnail = Thumbnail(frame, shot.newest.thumbnail if shot else None)
            if shot and not shot.add(frame, thumbnail):  # A cut, which no track crosses.
                yield from self._release(shot, everything=True)
                shot = None
            if shot is None:
                shot = _Shot(frame, thumbnail, self._scanners, self._preset)
            yield from self._release(shot, everything=False)
        if shot:
            yield from self._release(shot, everything=True)

    def _release(self, shot: "_Shot", *, everything: bool) -> Iterator[list[Region]]:
        count = len(shot.buffer) if everything else self._count_due(shot)
        if not count:
            return
        # No frame leaves before a scan of itself or of a later one.
        if shot.buffer[count - 1].seconds > shot.scanned_at:
            shot.scan()
        shot.tracker.follow_backwards(shot.buffer)
        for _ in range(count):
            yield self._regions(shot.buffer.popleft(), shot.frame)

    def _count_due(self, shot: "_Shot") -> int:
        """How many frames must leave, because waiting for one more would pass a bound."""
        buffer = shot.buffer
        if not self._frames_wait:
            pixels = len(buffer) * shot.newest.thumbnail.grey.size
            full = len(buffer) >= MAX_BUFFERED_THUMBNAILS or pixels > _MAX_THUMBNAIL_PIXELS
            return len(buffer) // 3 if full else 0
        oldest = shot.newest.seconds + shot.step - self._look_ahead - _ROUNDING
        room = min(MAX_BUFFERED_FRAMES, MAX_BUFFERED_BYTES // shot.frame.nbytes)
        return max(sum(each.seconds < oldest for each in buffer), len(buffer) - room)

    def _regions(self, buffered: BufferedFrame, frame: Frame) -> list[Region]:
        """`frame` is any of the shot's, for their size."""
        motion, scale = None, 1.0
        if not buffered.foreground:
            scale = _NO_BACKGROUND_MARGIN
        elif self._cover_motion:
            motion = buffered.thumbnail, buffered.foreground.moving
        # A camera's short look-ahead leaves most boxes uncorrected, so they keep wide margins.
        tracked = not self._frames_wait or self._look_ahead >= LOOK_AHEAD_SECONDS
        return margins.regions(
            buffered.track_boxes,
            frame,
            self._numbers,
            motion=motion,
            margin_scale=scale,
            tracked=tracked,
        )


class _Shot:
    """The frames from one cut to the next."""

    def __init__(
        self, frame: Frame, thumbnail: Thumbnail, scanners: Sequence[Scanner], preset: Preset
    ) -> None:
        self.frame = frame  # the newest
        self.newest = BufferedFrame(thumbnail, 0, np.zeros(2))
        self.buffer = deque([self.newest])
        self.step = DEFAULT_INTERVAL
        self._interval = FrameInterval()
        self.scanned_at = -math.inf
        self._frames_since_scan = 0
        self._scanners = scanners
        self._preset = preset
        self._schedules: dict[tuple[Scanner, bool], TileSchedule] = {}
        self.tracker = Tracker(preset.hold)
        self._background = BackgroundSubtractor(thumbnail, 0)
        self.scan()

    def add(self, frame: Frame, thumbnail: Thumbnail) -> bool:
        """False if the frame starts another shot."""
        before = self.newest
        step = frame.seconds - self.frame.seconds
        people = self._people()
        camera = thumbnail.camera_motion_from(before.thumbnail, people)
        if camera.cut or abs(step) > _MAX_FRAME_GAP:
            return False
        self.step = self._interval.step(step)
        self.frame = frame
        self.newest = now = BufferedFrame(
            thumbnail, before.seconds + self.step, before.offset_xy + camera.shift_xy
        )
        self.buffer.append(now)
        before.thumbnail.keep_grey_only()
        self.tracker.predict(before, now)
        people = np.vstack([people, self._people()])
        now.foreground = self._background.foreground(thumbnail, now.seconds, camera, people)
        self._frames_since_scan += 1
        scan_rate = 1 if now.foreground else _NO_BACKGROUND_SCAN_RATE
        # Scan now if waiting for the next frame would pass either of the preset's bounds.
        waited = now.seconds + self.step - self.scanned_at
        if (
            _changed_suddenly(before.foreground, now.foreground)
            or self._frames_since_scan + 1 > self._preset.frames / scan_rate
            or waited > self._preset.seconds / scan_rate + _ROUNDING
        ):
            self.scan()
        return True

    def scan(self) -> None:
        now, image = self.newest, self.frame.bgr()
        detections: list[Detection] = []
        out_of_view: set[Track] = set()
        for scanner in self._scanners:
            chosen, outside_tiles = self._choose_tiles(scanner)
            detections = fused([detections, scanner.scan(self.frame, image, chosen)])
            out_of_view |= outside_tiles
        self.tracker.update(self.buffer, detections, out_of_view, self.scanned_at)
        self.scanned_at, self._frames_since_scan = now.seconds, 0

    def _choose_tiles(self, scanner: Scanner) -> tuple[list[Tile], set[Track]]:
        """The tiles of this scan, and the small tracks that are in none of them."""
        frame = self.frame
        # Without background subtraction, small people need tiles even in a small frame.
        enlarged = self._preset.exhaustive or not self._background.is_fixed(self.newest.seconds)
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
        boxes = self.tracker.boxes()
        return boxes + np.outer(_PEOPLE_PADDING * sizes(boxes).max(axis=1), (-1, -1, 1, 1))

    def _unexplained_motion(self, max_length: float) -> Floats:
        """Small motion that no track explains."""
        now = self.newest
        if not now.foreground:
            return np.empty((0, 4))
        untracked = now.foreground.moving & ~box_mask(now.thumbnail, self._people())
        boxes = blobs(now.thumbnail, untracked, _MIN_MOTION_PIXELS)
        return np.asarray(boxes[sizes(boxes).max(axis=1) < max_length])


def _changed_suddenly(before: Foreground | None, now: Foreground | None) -> bool:
    """Whether the background was just lost, or much foreground appeared, as at a jump in time."""
    if before is None:
        return False
    if now is None:
        return True
    return now.unexplained_share - before.unexplained_share > _SUDDEN_FOREGROUND_SHARE
