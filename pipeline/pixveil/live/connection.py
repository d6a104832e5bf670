"""Records one connection to the camera. The original never waits long for the public picture."""

import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice, takewhile
from typing import NamedTuple

from pixveil.errors import PixveilError
from pixveil.jobs.options import Options
from pixveil.live.public_stream import PublicStream, RestartingFinder, is_backlog
from pixveil.live.publisher import Publisher
from pixveil.live.recording import Recording
from pixveil.live.segment import PublicFrame, Segment
from pixveil.media.camera.read import VIDEO, Camera, CameraPacket
from pixveil.media.camera.write import LiveEncoder
from pixveil.regions.cover import Cover

POLL = 0.05
_CHECKPOINT = 0.5  # seconds between writes to the disk
# How long a segment's end waits for its last public frames. The next segment's packets are in
# memory meanwhile, so this bounds what a crash can cost.
_LINGER = 1.3
_READ_AHEAD = 2.0  # seconds, for a source that sends faster than it plays
_MOST_WAITING = 10_000  # messages, should the disk stall
_JITTER = 20  # milliseconds by which a keyframe may be early and still start a segment


class _Read(NamedTuple):
    unit: CameraPacket
    starts_segment: bool


class _Ended(NamedTuple):
    reason: str | None  # None if the source came to its end


class Connection:
    """Takes charge of `camera`, and closes it."""

    def __init__(
        self,
        camera: Camera,
        chain: Recording,
        search: RestartingFinder,
        options: Options,
        segment_seconds: float,
        publisher: Publisher | None,
    ) -> None:
        self._camera, self._chain, self._publisher = camera, chain, publisher
        self._quality, self._length = options.public_quality, round(1000 * segment_seconds)
        self._inbox: queue.SimpleQueue[_Read | _Ended | PublicFrame | Exception | None]
        self._inbox = queue.SimpleQueue()
        self._encoder = LiveEncoder(camera.info, self._quality)
        cover = options.cover or Cover.FILL
        self._covering = PublicStream(camera, search, self._encoder, cover, self._delivered)
        self._segment: Segment | None = None
        self._held: deque[_Read] = deque()  # from the start of the next segment on
        self._newest: CameraPacket | None = None
        self._intake = threading.Lock()
        self._accepting = True
        self._done = threading.Event()

    def run(self, stopping: Callable[[], bool]) -> str | None:
        """Returns why the source was lost, or None if it was not."""
        reader = threading.Thread(target=self._read, name="pixveil-read", daemon=True)
        reader.start()
        try:
            reason = self._write(stopping)
            while self._held:
                self._next_segment()
            self._end_segment()
            if reason and self._newest:
                self._chain.lose(self._camera.pace.captured_us(self._newest.pts), reason)
            return reason
        finally:
            self._stop_reading()
            self._covering.abandon(5)
            if self._publisher:
                self._publisher.send(None, self._camera.info)
            self._done.set()
            reader.join(0.5)  # A silent camera keeps it until the timeout.

    def _read(self) -> None:
        camera, origin = self._camera, None
        try:
            for unit in camera.units():
                starts = unit.track == VIDEO and unit.keyframe
                starts &= origin is None or unit.pts - origin >= self._length - _JITTER
                origin = unit.pts if starts else origin
                with self._intake:
                    if not self._accepting:
                        break
                    self._inbox.put(_Read(unit, starts))
                    if unit.track == VIDEO:
                        self._covering.feed(unit, starts_segment=starts)
                while self._accepting and (
                    unit.due > time.monotonic() + _READ_AHEAD
                    or is_backlog(self._inbox.qsize(), _MOST_WAITING, unit)
                ):
                    time.sleep(POLL)
            self._inbox.put(_Ended(None if camera.finite else "it ended the stream"))
        except Exception as error:
            self._inbox.put(_Ended(reason_for(error)))
        self._done.wait()
        camera.close()

    def _delivered(self, message: PublicFrame | Exception | None) -> None:
        if self._publisher and isinstance(message, PublicFrame) and not self._done.is_set():
            self._publisher.send(message.coded, self._camera.info)
        self._inbox.put(message)

    def _stop_reading(self) -> None:
        with self._intake:
            self._accepting = False
        self._covering.finish()

    def _write(self, stopping: Callable[[], bool]) -> str | None:
        reason, covering, written = None, True, time.monotonic()
        deadline: float | None = None
        while True:
            idle = False
            try:
                match self._inbox.get(timeout=POLL):
                    case _Read() as read:
                        self._take(read)
                    case PublicFrame() as frame:
                        self._show(frame)
                    case _Ended(why) if self._accepting:
                        reason = why
                        self._stop_reading()
                    case Exception() | None as error:
                        covering = False
                        if error and self._accepting:
                            reason = reason_for(error)
                        self._stop_reading()
            except queue.Empty:
                idle = True
            now = time.monotonic()
            if self._accepting and stopping():
                self._stop_reading()
            # Frames that are already in the inbox are not late: this thread is.
            caught_up = idle or self._inbox.empty()
            overdue = caught_up and self._held and now > self._held[0].unit.due + _LINGER
            if overdue and self._leading_is_complete():
                self._next_segment()
            if self._segment and now > written + _CHECKPOINT:
                self._segment.checkpoint()
                written = now
            if not self._accepting:
                deadline = (
                    deadline or max(now, self._newest.due if self._newest else 0) + 2 * _LINGER
                )
                if caught_up and self._inbox.empty() and (not covering or now > deadline):
                    return reason

    def _take(self, read: _Read) -> None:
        if read.unit.track == VIDEO:
            self._newest = read.unit
        if self._segment and not (self._held or read.starts_segment):
            self._segment.add_unit(read.unit)
            return
        self._held.append(read)
        if not self._segment:
            self._next_segment()
        elif read.unit.leading:
            self._add_leading()

    def _show(self, frame: PublicFrame) -> None:
        while self._held and self._held[0].unit.pts <= frame.origin:
            self._next_segment()
        if self._segment and self._segment.origin == frame.origin:
            self._segment.add_public(frame)

    def _after_held_keyframe(self) -> Iterator[CameraPacket]:
        return (read.unit for read in islice(self._held, 1, None) if read.unit.track == VIDEO)

    def _leading_is_complete(self) -> bool:
        """Whether the held keyframe can have no more leading frames, which this segment needs."""
        return any(not unit.leading for unit in self._after_held_keyframe())

    def _add_leading(self) -> None:
        leading = list(takewhile(lambda unit: unit.leading, self._after_held_keyframe()))
        if self._segment and leading:
            self._segment.add_leading(self._held[0].unit, leading)

    def _next_segment(self) -> None:
        self._end_segment()
        first = self._held.popleft().unit
        self._segment = segment = self._chain.begin(self._camera, self._encoder, first.pts)
        segment.add_unit(first)
        while self._held and not self._held[0].starts_segment:
            segment.add_unit(self._held.popleft().unit)
        self._add_leading()
        segment.checkpoint()

    def _end_segment(self) -> None:
        segment, self._segment = self._segment, None
        if segment is None:
            return
        if not segment.has_public_frame:  # Players refuse a video without any.
            spare = LiveEncoder(self._camera.info, self._quality)
            segment.add_coded(spare.blank(segment.origin, 1000))
            spare.close()
        segment.end_media(self._camera.pace.captured_us(segment.origin))


def reason_for(error: Exception) -> str:
    """Another library's message might quote the address."""
    if isinstance(error, PixveilError):
        return str(error)
    return getattr(error, "strerror", None) or f"unexpected {type(error).__name__}"
