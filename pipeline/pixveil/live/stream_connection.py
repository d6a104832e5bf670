"""Turns one connection to the camera into a stream that carries every packet, under any load."""

import heapq
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pixveil.format.header import Core, Mode
from pixveil.frame import WHOLE_FRAME, Frame, Region
from pixveil.jobs.options import Options
from pixveil.live.connection import (
    DRAIN_TIMEOUT,
    MAX_INBOX,
    READ_AHEAD,
    READER_EXIT_TIMEOUT,
    THREAD_EXIT_TIMEOUT,
    reason_for,
)
from pixveil.live.meter import Meter
from pixveil.live.public_stream import Covered, PublicStream, RestartingFinder, is_backlog
from pixveil.live.segment import Counts
from pixveil.live.stream_outputs import StreamOutputs
from pixveil.media.camera.read import VIDEO, Camera, CameraPacket
from pixveil.media.camera.timestamps import TIME_BASE
from pixveil.media.camera.write import CameraSound
from pixveil.media.video.encode import Coding
from pixveil.media.video.packets import CodedPacket
from pixveil.regions.cover import Cover
from pixveil.storage.stream.encode import StreamEncoder
from pixveil.storage.stream.schedule import Schedule
from pixveil.storage.stream.settings import StreamSettings, public_codec
from pixveil.system.clock import POLL_INTERVAL, LiveClock
from pixveil.system.threads import start_abandonable

_PICTURE_GRACE = 2.6  # seconds that a frame gets to be searched, before a blank one stands in


class StreamConnection:
    """Takes charge of `camera`, and closes it."""

    def __init__(
        self,
        camera: Camera,
        outputs: StreamOutputs,
        finder: RestartingFinder,
        options: Options,
        recipients: Sequence[str],
        description: dict[str, Any],
        meter: Meter,
        clock: LiveClock,
    ) -> None:
        self._camera, self._outputs, self._clock = camera, outputs, clock
        try:
            self._carrier = _Carrier(camera, outputs, options, recipients, description, meter)
        except BaseException:
            camera.close()
            raise
        self._intake_lock = threading.Lock()
        self._accepting = self._public_running = True
        self._lost_reason: str | None = None
        self._failure: Exception | None = None
        self._newest_due = 0.0
        self._done = threading.Event()
        cover = options.cover or Cover.FILL
        self._public = PublicStream(camera, finder, cover, self._covered, self._ended, clock)

    def run(self, stopping: Callable[[], bool]) -> str | None:
        """Returns why the source was lost, or None if it was not."""
        reader = start_abandonable(self._read, "pixveil-read")
        try:
            while self._accepting and not stopping():
                self._supervise()
            self._stop_reading()
            deadline = max(self._clock.monotonic(), self._newest_due) + DRAIN_TIMEOUT
            while self._public_running and self._clock.monotonic() < deadline:
                self._supervise()
            self._raise_failure()
            self._carrier.finish()
            return self._lost_reason
        finally:
            self._stop_reading()
            self._carrier.close()
            self._public.abandon(THREAD_EXIT_TIMEOUT)
            self._outputs.end()
            self._done.set()
            reader.join(READER_EXIT_TIMEOUT)

    def _supervise(self) -> None:
        time.sleep(POLL_INTERVAL)
        self._raise_failure()
        self._carrier.stand_in(self._clock.monotonic() - _PICTURE_GRACE)

    def _raise_failure(self) -> None:
        if self._failure:
            raise self._failure

    def _read(self) -> None:
        camera, inbox, is_first = self._camera, self._carrier.inbox, True
        try:
            for packet in camera.packets():
                with self._intake_lock:
                    if not self._accepting:
                        break
                    inbox.append(packet)
                    if packet.track == VIDEO:
                        self._public.feed(packet, starts_segment=is_first)
                        self._newest_due, is_first = packet.due, False
                self._clock.sleep_until(packet.due - READ_AHEAD, lambda: not self._accepting)
                while self._accepting and is_backlog(len(inbox), MAX_INBOX, packet):
                    time.sleep(POLL_INTERVAL)
            self._stop_reading(None if camera.finite else "it ended the stream")
        except Exception as error:
            self._stop_reading(reason_for(error))
        self._done.wait()
        camera.close()

    def _covered(self, covered: Covered) -> None:
        try:
            self._carrier.show(covered)
        except Exception as error:  # Such as a full disk, which is no loss of the camera.
            self._failure = error
            raise

    def _ended(self, error: Exception | None) -> None:
        self._stop_reading(reason_for(error) if error else None)
        self._public_running = False

    def _stop_reading(self, reason: str | None = None) -> None:
        """Whatever fails after reading has stopped is no loss of the source."""
        with self._intake_lock:
            if self._accepting:
                self._accepting, self._lost_reason = False, reason
        self._public.finish()


class _Carrier:
    """Puts the camera's packets into public pictures. Any thread may call it."""

    def __init__(
        self,
        camera: Camera,
        outputs: StreamOutputs,
        options: Options,
        recipients: Sequence[str],
        description: dict[str, Any],
        meter: Meter,
    ) -> None:
        self.inbox: deque[CameraPacket] = deque()  # The reader appends without waiting.
        self._camera, self._outputs, self._meter = camera, outputs, meter
        info, track = camera.info, camera.coded_track()
        self._sound = CameraSound(camera)
        settings = StreamSettings(
            lambda core: options.new_key(recipients, core),
            public_codec(options.codec, track.codec),
            options.quality_in(options.mode_for(None)),
            options.pad_to,
        )
        core = Core(Mode.STREAM, options.cipher, info.layout, True, info.width, info.height)
        self._file_id = core.file_id
        self._encoder = StreamEncoder(
            settings,
            settings.new_key(core),
            info,
            track,
            description | info.to_json(),
            self._emit,
            side_tracks=self._sound.template,
            coding=Coding.LIVE,
        )
        self._schedule = Schedule(TIME_BASE)
        self._step = max(1, round(1 / (info.rate * TIME_BASE)))
        self._unshown: list[tuple[int, float]] = []  # a heap of (a frame's time, when it is due)
        self._heard: list[CameraPacket] = []
        self._origin = 0  # the camera's time of the first picture
        self._last: Frame | None = None
        self._shown: deque[Counts] = deque()  # for each picture that the encoder still holds
        self._lock = threading.Lock()
        self._closed = False

    def show(self, covered: Covered) -> None:
        with self._lock:
            self._take_in()
            if not self._closed and self._is_ahead(covered.frame.pts):
                self._meter.shown(covered.frame.pts, covered.regions, covered.blanked)
                self._add(covered.frame, covered.regions, covered.captured_us, covered.blanked)

    def stand_in(self, overdue: float) -> None:
        """Adds a blank picture for each frame that was due before then, and has none."""
        with self._lock:
            self._take_in()
            while self._unshown and self._unshown[0][1] < overdue:
                if self._is_ahead(pts := self._unshown[0][0]):
                    self._add_blank(pts)
                else:
                    heapq.heappop(self._unshown)

    def finish(self) -> None:
        self.stand_in(float("inf"))
        with self._lock:
            self._closed = True
            if self._last:
                self._shown.append(Counts())  # It stands for no frame of the camera's.
                closing = Frame(
                    self._last.planes or self._last.pixels,
                    pts=self._last.pts + self._step,
                    duration=self._step,
                    time_base=TIME_BASE,
                )
                self._encoder.finish(self._schedule.rest(), closing)

    def close(self) -> None:
        self._closed = True

    def _is_ahead(self, pts: int) -> bool:
        return self._last is None or pts - self._origin > self._last.pts

    def _take_in(self) -> None:
        while self.inbox:
            packet = self.inbox.popleft()
            self._meter.received(packet)
            if packet.track != VIDEO:
                self._heard.append(packet)
                continue
            duration = packet.duration or self._step
            self._schedule.add(
                CodedPacket(packet.data, packet.pts, None, duration, packet.keyframe)
            )
            if self._last or not packet.leading:
                heapq.heappush(self._unshown, (packet.pts, packet.due))
        if self._last:
            self._pass_on_sound()

    def _pass_on_sound(self) -> None:
        for packet in self._heard:
            for stored in self._sound.packed(packet, self._origin):
                self._encoder.add_sound(stored)
        self._heard.clear()

    def _add_blank(self, pts: int) -> None:
        info = self._camera.info
        grey = np.full((info.height, info.width, 3), 127, np.uint8)
        everything = [Region(0, 0, info.width, info.height, label=WHOLE_FRAME)]
        frame = Frame(grey, 0, pts, self._step, TIME_BASE)
        self._add(frame, everything, self._camera.pace.captured_us(pts), True)

    def _add(self, frame: Frame, regions: Sequence[Region], captured_us: int, blank: bool) -> None:
        dropped, time = 0, frame.pts
        while self._unshown and self._unshown[0][0] <= time:
            dropped += heapq.heappop(self._unshown)[0] != time
        if self._last is None:
            self._origin = time
        frame.pts, self._last = time - self._origin, frame
        self._pass_on_sound()
        self._shown.append(Counts(1 + dropped, dropped, int(blank)))
        load = self._schedule.take(self._schedule.by_time(time), frame.pts)
        self._encoder.add_picture(frame, regions, load, captured_us)

    def _emit(self, packet: CodedPacket) -> None:
        outputs = self._outputs
        if packet.pts == 0:
            captured_us = self._camera.pace.captured_us(self._origin)
            outputs.begin(self._encoder.public_track, self._camera.info, self._file_id, captured_us)
        outputs.write(packet, self._shown.popleft())
        outputs.report(self._encoder.tally)
