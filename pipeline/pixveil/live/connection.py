"""Records one connection to the camera. The original never waits long for the public picture."""

import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice, takewhile
from typing import NamedTuple

from pixveil.errors import PixveilError
from pixveil.format.record_body import FrameEntry
from pixveil.jobs.options import Options
from pixveil.live.meter import Meter
from pixveil.live.public_stream import Covered, PublicStream, RestartingFinder, is_backlog
from pixveil.live.publisher import Publisher
from pixveil.live.recording import Recording
from pixveil.live.segment import PublicFrame, Segment
from pixveil.media.camera.read import VIDEO, Camera, CameraPacket
from pixveil.media.camera.write import LiveEncoder
from pixveil.regions.cover import Cover
from pixveil.system.clock import POLL_INTERVAL, LiveClock
from pixveil.system.threads import start_abandonable

_CHECKPOINT_INTERVAL = 0.5  # seconds between writes to the disk
# Seconds for which a segment's end waits for its last public frames. The next segment's packets
# are in memory meanwhile, so this bounds what a crash can cost.
_SEGMENT_GRACE = 1.3
_CAUGHT_UP = 0.7  # seconds of backlog, above which a segment waits for a later keyframe
_MAX_OVERRUN = 0.1  # the share of its length by which a segment may grow in that way
DRAIN_TIMEOUT = 2.6  # seconds that the public stream gets to finish once reading has stopped
THREAD_EXIT_TIMEOUT = 5.0  # real seconds to wait for its threads, which a detector may hang
READER_EXIT_TIMEOUT = 0.5  # real seconds to wait for the reader, which a silent camera blocks
READ_AHEAD = 2.0  # seconds by which reading may lead a source that sends faster than it plays
MAX_INBOX = 10_000  # messages, at which reading pauses because the disk has stalled
_KEYFRAME_JITTER = 20  # milliseconds by which a keyframe may be early and still start a segment


class _Received(NamedTuple):
    packet: CameraPacket
    starts_segment: bool


class _Ended(NamedTuple):
    reason: str | None  # None if the source came to its end


_Message = _Received | _Ended | PublicFrame | Exception | None
"""The last two end the public stream, with an error or without."""


class Connection:
    """Takes charge of `camera`, and closes it."""

    def __init__(
        self,
        camera: Camera,
        recording: Recording,
        finder: RestartingFinder,
        options: Options,
        segment_seconds: float,
        publisher: Publisher | None,
        meter: Meter,
        clock: LiveClock,
    ) -> None:
        self._camera, self._recording, self._publisher = camera, recording, publisher
        self._quality, self._segment_ms = options.public_quality, round(1000 * segment_seconds)
        self._meter, self._clock = meter, clock
        self._inbox: queue.SimpleQueue[_Message] = queue.SimpleQueue()
        self._encoder = LiveEncoder(camera.info, self._quality)
        cover = options.cover or Cover.FILL
        self._public = PublicStream(camera, finder, cover, self._encode, self._inbox.put, clock)
        self._segment: Segment | None = None
        self._held: deque[_Received] = deque()  # from the start of the next segment on
        self._newest: CameraPacket | None = None
        self._origin: int | None = None  # of the segment that the reader has got to
        self._keyframe_pts = 0
        self._intake_lock = threading.Lock()
        self._accepting = True
        self._public_running = True
        self._lost_reason: str | None = None
        self._checkpoint_at = clock.monotonic() + _CHECKPOINT_INTERVAL
        self._done = threading.Event()

    def run(self, stopping: Callable[[], bool]) -> str | None:
        """Returns why the source was lost, or None if it was not."""
        reader = start_abandonable(self._read, "pixveil-read")
        try:
            self._write(stopping)
            reason = self._lost_reason
            while self._held:
                self._next_segment()
            self._end_segment()
            if reason and self._newest:
                self._recording.lose(self._camera.pace.captured_us(self._newest.pts), reason)
            return reason
        finally:
            self._stop_reading()
            self._public.abandon(THREAD_EXIT_TIMEOUT)
            if self._publisher:
                self._publisher.send(None, self._camera.info)
            self._done.set()
            reader.join(READER_EXIT_TIMEOUT)

    def _read(self) -> None:
        camera = self._camera
        try:
            for packet in camera.packets():
                starts = packet.track == VIDEO and packet.keyframe and self._starts_segment(packet)
                # A stop must not fall between the original and the public stream.
                with self._intake_lock:
                    if not self._accepting:
                        break
                    self._inbox.put(_Received(packet, starts))
                    if packet.track == VIDEO:
                        self._public.feed(packet, starts_segment=starts)
                self._clock.sleep_until(packet.due - READ_AHEAD, lambda: not self._accepting)
                while self._accepting and is_backlog(self._inbox.qsize(), MAX_INBOX, packet):
                    time.sleep(POLL_INTERVAL)
            self._inbox.put(_Ended(None if camera.finite else "it ended the stream"))
        except Exception as error:
            self._inbox.put(_Ended(reason_for(error)))
        self._done.wait()
        camera.close()

    def _starts_segment(self, keyframe: CameraPacket) -> bool:
        """Not while the public video lags, if that can be helped: it would lose its last frames."""
        group, self._keyframe_pts = keyframe.pts - self._keyframe_pts, keyframe.pts
        if self._origin is not None:
            length = keyframe.pts - self._origin
            if length < self._segment_ms - _KEYFRAME_JITTER:
                return False
            may_wait = length + group <= (1 + _MAX_OVERRUN) * self._segment_ms
            if may_wait and self._meter.backlog() > _CAUGHT_UP:
                return False
        self._origin = keyframe.pts
        return True

    def _encode(self, covered: Covered) -> None:
        coded = self._encoder.encode(covered.frame, keyframe=covered.starts_segment)
        if self._publisher and not self._done.is_set():
            self._publisher.send(coded, self._camera.info)
        entry = FrameEntry.of(covered.frame, covered.regions, covered.captured_us)
        self._inbox.put(PublicFrame(covered.origin, coded, entry, covered.blanked))

    def _stop_reading(self) -> None:
        with self._intake_lock:
            self._accepting = False
        self._public.finish()

    def _write(self, stopping: Callable[[], bool]) -> None:
        """Writes until reading has stopped, and the public stream has ended or had its time."""
        drain_deadline: float | None = None
        while True:
            with suppress(queue.Empty):
                self._handle(self._inbox.get(timeout=POLL_INTERVAL))
            now = self._clock.monotonic()
            # What is already in the inbox came in time, so it goes before any deadline is judged.
            for _ in range(self._inbox.qsize()):
                self._handle(self._inbox.get())
            if self._accepting and stopping():
                self._stop_reading()
            while self._segment_is_overdue(now):
                self._next_segment()
            if self._segment and now > self._checkpoint_at:
                self._segment.checkpoint()
                self._checkpoint_at = now + _CHECKPOINT_INTERVAL
            if self._accepting:
                continue
            if drain_deadline is None:
                # Packets that were read ahead are not due yet, and get their full time.
                drain_deadline = max(now, self._newest.due if self._newest else now) + DRAIN_TIMEOUT
            if self._inbox.empty() and (not self._public_running or now > drain_deadline):
                return

    def _handle(self, message: _Message) -> None:
        """Whatever fails after reading has stopped is no loss of the source."""
        match message:
            case _Received():
                self._add_packet(message)
                self._meter.received(message.packet)
            case PublicFrame():
                self._add_public(message)
            case _Ended(reason) if self._accepting:
                self._lost_reason = reason
                self._stop_reading()
            case Exception() | None:
                self._public_running = False
                if message is not None and self._accepting:
                    self._lost_reason = reason_for(message)
                self._stop_reading()

    def _segment_is_overdue(self, now: float) -> bool:
        """Whether the open segment has to end without the public frames that it still lacks."""
        if not self._held or now <= self._held[0].packet.due + _SEGMENT_GRACE:
            return False
        return self._leading_is_complete()

    def _add_packet(self, received: _Received) -> None:
        if received.packet.track == VIDEO:
            self._newest = received.packet
        if self._segment and not (self._held or received.starts_segment):
            self._segment.add_packet(received.packet)
            return
        # The open segment still awaits public frames, so the next one's packets wait in memory.
        self._held.append(received)
        if not self._segment:
            self._next_segment()
        elif received.packet.leading:
            self._add_leading()

    def _add_public(self, frame: PublicFrame) -> None:
        # Public frames come in order, so one of a later segment completes those before it.
        while self._held and self._held[0].packet.pts <= frame.origin:
            self._next_segment()
        # A frame whose segment has already ended is dropped.
        if self._segment and self._segment.origin == frame.origin:
            self._segment.add_public(frame)
            self._meter.shown(frame.entry.pts, frame.entry.regions, frame.blanked)

    def _after_held_keyframe(self) -> Iterator[CameraPacket]:
        return (
            received.packet
            for received in islice(self._held, 1, None)
            if received.packet.track == VIDEO
        )

    def _leading_is_complete(self) -> bool:
        """Whether the held keyframe can have no more leading frames, which this segment needs."""
        return any(not packet.leading for packet in self._after_held_keyframe())

    def _add_leading(self) -> None:
        leading = list(takewhile(lambda packet: packet.leading, self._after_held_keyframe()))
        if self._segment and leading:
            self._segment.add_leading(self._held[0].packet, leading)

    def _next_segment(self) -> None:
        self._end_segment()
        first = self._held.popleft().packet
        self._segment = segment = self._recording.begin(self._camera, self._encoder, first.pts)
        segment.add_packet(first)
        while self._held and not self._held[0].starts_segment:
            segment.add_packet(self._held.popleft().packet)
        self._add_leading()
        segment.checkpoint()

    def _end_segment(self) -> None:
        segment, self._segment = self._segment, None
        if segment is None:
            return
        if not segment.has_public_frame:  # Players refuse a video without any.
            spare = LiveEncoder(self._camera.info, self._quality)
            segment.add_coded(spare.blank(segment.origin, 1000))
        segment.end_media(self._camera.pace.captured_us(segment.origin))


def reason_for(error: Exception) -> str:
    """Another library's message might quote the address."""
    if isinstance(error, PixveilError):
        return str(error)
    return getattr(error, "strerror", None) or f"unexpected {type(error).__name__}"
