"""The frame loop for video: how long to hold a frame back, so that later scans can correct it."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, repeat

from pixveil.detect.presets import Preset
from pixveil.detect.scanner import Scanner
from pixveil.detect.tracking import margins
from pixveil.detect.tracking.change import Stillness
from pixveil.detect.tracking.interpolation import interpolated
from pixveil.detect.tracking.shot import ROUNDING, Shot
from pixveil.detect.tracking.state import BufferedFrame
from pixveil.frame import Frame, Region

# While frames wait in memory for their regions, as a camera's do:
LOOK_AHEAD_SECONDS = 2.0  # The default delay, within which a scan can correct earlier frames.
MAX_BUFFERED_FRAMES = 32  # Shortens the look-ahead at high frame rates.
MAX_BUFFERED_BYTES = 256 << 20  # Of pixels. Shortens the look-ahead for large frames.
_MAX_STRIDE_SHARE = 0.5  # Of the look-ahead: the longest time from one tracked frame to the next.
# In a file, where only the grey thumbnails of tracked frames wait:
MAX_FRAMES_AHEAD = 300  # At most 40 MB. A third leave at a time, so at least 200 lie ahead.
_MAX_THUMBNAIL_PIXELS = 100_000_000  # In all. Shortens the look-ahead beyond 4K.
_NO_BACKGROUND_MARGIN = 1.2  # Times the margins, where no foreground makes up for a poor box.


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
        self._is_camera = frames_wait and self._look_ahead < LOOK_AHEAD_SECONDS
        self._stride = preset.stride
        if frames_wait:
            self._stride = min(preset.stride, _MAX_STRIDE_SHARE * self._look_ahead)
        self._numbers = chain.from_iterable(repeat(range(1, 2**31)))
        self._released: tuple[float, list[margins.Draft]] = 0, []  # the latest tracked frame

    def search(self, frames: Iterable[Frame]) -> Iterator[list[Region]]:
        """Yields the regions of each frame in order, some frames late. It keeps no frame."""
        shot, stillness = None, Stillness()
        for frame in frames:
            if shot and self._is_camera and stillness.lasts(frame, shot.tracked.thumbnail):
                yield from self._finish(shot)
                shot.pause(frame)
                yield margins.finished(self._released[1], frame)
                continue
            if shot and not shot.add(frame):  # A cut, which no track crosses.
                yield from self._finish(shot)
                shot = None
            if shot is None:
                shot = Shot(frame, self._scanners, self._preset, self._stride)
            if self._is_camera and not shot.skipped:
                stillness.see(shot.tracked.thumbnail, frame.seconds)
            while self._is_overdue(shot):
                yield from self._release(shot, 1 if self._frames_wait else len(shot.buffer) // 3)
        if shot:
            yield from self._finish(shot)

    def _finish(self, shot: Shot) -> Iterator[list[Region]]:
        shot.catch_up()
        if shot.buffer:
            yield from self._release(shot, len(shot.buffer))

    def _is_overdue(self, shot: Shot) -> bool:
        """Whether frames must leave, because waiting for one more would pass a bound."""
        waiting = len(shot.skipped) + sum(1 + len(each.skipped) for each in shot.buffer)
        if not waiting:
            return False
        if not self._frames_wait:
            pixels = len(shot.buffer) * shot.tracked.thumbnail.grey.size
            return waiting >= MAX_FRAMES_AHEAD or pixels > _MAX_THUMBNAIL_PIXELS
        if waiting > min(MAX_BUFFERED_FRAMES, MAX_BUFFERED_BYTES // shot.frame.nbytes):
            return True
        oldest = [*shot.buffer[0].skipped, shot.buffer[0].seconds] if shot.buffer else shot.skipped
        return shot.seconds + shot.step - oldest[0] > self._look_ahead + ROUNDING

    def _release(self, shot: Shot, count: int) -> Iterator[list[Region]]:
        """The regions of the oldest `count` tracked frames, and of those skipped before each."""
        count = max(count, 1)
        # No frame leaves before a scan of itself or of a later one.
        if len(shot.buffer) < count or shot.buffer[count - 1].seconds > shot.scanned_at:
            shot.scan()
        shot.tracker.follow_backwards(shot.buffer)
        frame = shot.frame  # for its size
        for _ in range(count):
            buffered = shot.buffer.popleft()
            (since, earlier), drafts = self._released, self._drafts(buffered, frame)
            for seconds in buffered.skipped:
                share = (seconds - since) / (buffered.seconds - since)
                yield margins.finished(interpolated(earlier, drafts, share), frame)
            self._released = buffered.seconds, drafts
            yield margins.finished(drafts, frame)

    def _drafts(self, buffered: BufferedFrame, frame: Frame) -> list[margins.Draft]:
        motion, scale = None, 1.0
        if not buffered.foreground:
            scale = _NO_BACKGROUND_MARGIN
        elif self._cover_motion:
            motion = buffered.thumbnail, buffered.foreground.moving
        return margins.drafted(
            buffered.track_boxes,
            frame,
            self._numbers,
            motion=motion,
            margin_scale=scale,
            # A camera's short look-ahead leaves most boxes uncorrected, so they keep wide margins.
            tracked=not self._is_camera,
        )
