"""The public side of a recording: decode, find people, cover. It may fall behind."""

import logging
import queue
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import av

from pixveil import limits
from pixveil.errors import ModelError
from pixveil.frame import WHOLE_FRAME, Frame, Region
from pixveil.media.camera.read import Camera, CameraPacket
from pixveil.media.camera.timestamps import TIME_BASE
from pixveil.regions.cover import Cover, cover_frame
from pixveil.regions.finder import Finder
from pixveil.system.clock import SYSTEM_CLOCK, LiveClock
from pixveil.system.threads import in_thread, start_abandonable

log = logging.getLogger("pixveil")

# Seconds that a frame may wait for the detector before it is dropped. The scan of every tile of
# a large frame, at the start and after a cut, has to fit.
_MAX_DETECTOR_LAG = 1.5
# Milliseconds of frames that are dropped in a row. After a longer gap the detector would start
# afresh, with the very scan that made it late.
_MAX_DROPPED_MS = 1000
_MAX_DECODER_LAG = 5.0  # seconds that a packet may wait before decoding skips to the next keyframe
# Frames that may wait on each side of the search. It takes and gives a look-ahead of them at a
# time, between scans, and with less room it would wait for the decoder and the encoder in turn.
_QUEUED_FRAMES = 10
_MAX_QUEUED_PACKETS = 1000  # beyond this, as when the detector hangs, the public video loses them
_MAX_QUEUED_BYTES = 1 << 30  # in one queue, which raw video reaches long before a count of packets
_DETECTOR_RETRY_DELAY = 5.0  # seconds of wholly covered frames after the detector has failed
_MAX_CLOCK_CORRECTION_US = 5_000_000  # a longer step back of the date shows in the capture times

_Found = tuple[Frame, Sequence[Region] | None]
"""None stands for regions that are not known, so the whole frame is covered."""


def is_backlog(waiting: int, limit: int, newest: CameraPacket) -> bool:
    """Whether a queue is full, taking its packets to be the size of the newest."""
    return waiting > limit or waiting * len(newest.data) > _MAX_QUEUED_BYTES


class Covered(NamedTuple):
    """A frame that is fit to be published. Its times are still the camera's."""

    frame: Frame
    regions: Sequence[Region]
    captured_us: int
    blanked: bool
    origin: int  # the time of its segment's first frame
    starts_segment: bool


class RestartingFinder:
    """The detector of a recording. Its track numbers go on rising from one clip to the next."""

    def __init__(self, finder: Finder | None, clock: LiveClock = SYSTEM_CLOCK) -> None:
        self._finder, self._clock = finder, clock
        self._last_track = 0
        self._failure: str | None = None  # It is logged once, until the detector works again.
        self._busy = threading.Lock()

    def find(self, frames: Iterator[Frame]) -> Iterator[_Found]:
        """Outlives a failing detector. The frames that it was holding are dropped."""
        while self._finder:
            try:
                yield from self._numbered(self._finder, frames)
                return
            except Exception as error:
                if str(error) != self._failure:
                    log.warning("the detector failed, so whole frames are covered: %s", error)
                self._failure = str(error)
            retry_at = self._clock.monotonic() + _DETECTOR_RETRY_DELAY
            for frame in frames:
                yield frame, None
                if self._clock.monotonic() > retry_at:
                    break
            else:  # The frames ended before the next try.
                return
        yield from ((frame, None) for frame in frames)

    def _numbered(self, finder: Finder, frames: Iterator[Frame]) -> Iterator[_Found]:
        # Two threads in one model could be given each other's results.
        if not self._busy.acquire(blocking=False):
            raise ModelError("it is still stuck on a frame of an earlier connection")
        try:
            base = self._last_track
            for frame, regions in finder.find(frame for frame in frames):
                limits.check_count(len(regions), limits.REGIONS, "regions in one frame")
                numbered = [region.renumbered(base) for region in regions]
                self._last_track = max([self._last_track, *(r.track for r in numbered)])
                self._failure = None
                yield frame, numbered
        finally:
            self._busy.release()


class PublicStream:
    """Works on threads of its own, and never makes `feed` wait.

    `deliver` gets each covered frame. `ended` then gets None, or the error that stopped the work.
    """

    def __init__(
        self,
        camera: Camera,
        finder: RestartingFinder,
        cover: Cover,
        deliver: Callable[[Covered], None],
        ended: Callable[[Exception | None], None],
        clock: LiveClock,
    ) -> None:
        self._camera, self._finder, self._ended = camera, finder, ended
        self._cover, self._deliver, self._clock = cover, deliver, clock
        self._packets: queue.SimpleQueue[CameraPacket | None] = queue.SimpleQueue()
        self._origins: deque[int] = deque()
        self._overflowed = self._abandoned = False
        self._damaged: set[int] = set()
        self._error: Exception | None = None
        self._thread = start_abandonable(self._run, "pixveil-cover")

    def feed(self, packet: CameraPacket, *, starts_segment: bool) -> None:
        if starts_segment:
            self._origins.append(packet.pts)
        if is_backlog(self._packets.qsize(), _MAX_QUEUED_PACKETS, packet):
            self._overflowed = True
        elif packet.keyframe:  # After a dropped packet, nothing decodes until here.
            self._overflowed = False
        if not self._overflowed:
            self._packets.put(packet)

    def finish(self) -> None:
        self._packets.put(None)

    def abandon(self, seconds: float) -> None:
        """Drops what is left, and waits so long for the threads to end."""
        self._abandoned = True
        self.finish()
        self._thread.join(seconds)

    def _run(self) -> None:
        try:
            with (
                in_thread(self._decoded(), _QUEUED_FRAMES) as decoded,
                in_thread(self._finder.find(self._timely(decoded)), _QUEUED_FRAMES) as found,
            ):
                try:
                    self._cover_all(found)
                finally:
                    self._abandoned = True
                    self.finish()
        except Exception as error:
            self._error = error
        self._ended(self._error)

    def _decoded(self) -> Iterator[tuple[av.VideoFrame, float]]:
        """Each frame with the time at which it was due."""
        skipping, due = False, 0.0
        while (packet := self._packets.get()) and not self._abandoned:
            due = packet.due
            if self._clock.monotonic() > due + _MAX_DECODER_LAG:
                if not skipping:
                    self._camera.decode(None)  # Drops the frames that the decoder holds back.
                skipping = True
            elif packet.keyframe:
                skipping = False
            if skipping:
                continue
            frames = self._camera.decode(packet)
            if frames is None:  # Those built on it would be smeared, and not flagged as such.
                skipping = True
                self._camera.decode(None)
                continue
            yield from ((frame, due) for frame in frames)
        yield from ((frame, due) for frame in self._camera.decode(None) or ())

    def _timely(self, decoded: Iterator[tuple[av.VideoFrame, float]]) -> Iterator[Frame]:
        info, index, last, smeared = self._camera.info, 0, None, False
        duration = max(1, round(1 / (info.rate * TIME_BASE)))
        try:
            for picture, due in decoded:
                # Later frames are built on a damaged one, and the decoder does not flag those.
                smeared = picture.is_corrupt or (smeared and not picture.key_frame)
                if self._abandoned or picture.pts is None:
                    continue
                late = self._clock.monotonic() > due + _MAX_DETECTOR_LAG
                if last is not None and picture.pts <= last + (_MAX_DROPPED_MS if late else 0):
                    continue
                if smeared:  # A detector cannot be trusted with smeared people.
                    self._damaged.add(index)
                upright, last = self._camera.upright(picture), picture.pts
                yield Frame(upright, index, last, duration, TIME_BASE, info.pixel_aspect)
                index += 1
        except Exception as error:  # Raised from here, it would pass for the detector's.
            self._error = error

    def _cover_all(self, found: Iterator[_Found]) -> None:
        origin, captured = None, 0
        for frame, regions in found:
            before = origin
            while self._origins and self._origins[0] <= frame.pts:
                origin = self._origins.popleft()
            if origin is None or self._abandoned:
                continue
            cover, blanked = self._cover, regions is None or frame.index in self._damaged
            self._damaged.discard(frame.index)
            if regions is None or blanked:
                cover = Cover.FILL
                regions = [Region(0, 0, frame.width, frame.height, label=WHOLE_FRAME)]
            cover_frame(frame, regions, cover)
            # Small corrections of the clock must not put frames out of order; a real step may.
            stated = self._camera.pace.captured_us(frame.pts)
            if 0 <= captured - stated < _MAX_CLOCK_CORRECTION_US:
                captured += 1
            else:
                captured = stated
            self._deliver(Covered(frame, regions, captured, blanked, origin, origin != before))
