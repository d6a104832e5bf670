"""Counts what becomes of one camera's frames, and says so when the public video falls short."""

import logging
import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pixveil.frame import Region, union
from pixveil.media.camera.read import VIDEO, Camera, CameraPacket
from pixveil.media.camera.timestamps import Pace
from pixveil.system.clock import LiveClock

log = logging.getLogger("pixveil")

_LOST_AFTER = 8.0  # seconds after which a frame can no longer reach the public video
_WINDOW = 10.0  # seconds over which dropped frames are judged
_REMINDER = 600.0  # seconds between warnings, so that a long overload does not fill the log


@dataclass
class Reading:
    """The counts start at 0 with the recorder."""

    polls: int = 0  # It stops rising if the recorder hangs.
    frames: int = 0  # from the camera
    bytes: int = 0  # likewise, with its sound
    shown: int = 0  # frames in the public video
    blanked: int = 0  # of those, the wholly covered
    dropped: int = 0
    connections: int = 0
    connected: bool = False
    captured_us: int | None = None  # of the newest frame
    delay: float = 0.0  # seconds from the newest public frame's arrival to its encoding
    covered: float = 0.0  # the share of that frame


class Meter:
    """Any thread may call it."""

    def __init__(self, clock: LiveClock) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._reading = Reading()
        self._waiting: dict[int, float] = {}  # a frame's time: when it was due
        self._regions: Sequence[Region] = ()
        self._area, self._pace = 1, Pace(clock)
        self._window = Reading()  # as the window began
        self._window_at = clock.monotonic()
        self._warned_at = self._dropped_at = -math.inf

    def connected(self, camera: Camera) -> None:
        with self._lock:
            self._area, self._pace = camera.info.width * camera.info.height, camera.pace
            self._reading.connections += 1
            self._reading.connected = True

    def disconnected(self) -> None:
        with self._lock:
            self._reading.connected = False
            self._drop(list(self._waiting))

    def received(self, packet: CameraPacket) -> None:
        with self._lock:
            self._reading.bytes += len(packet.data)
            if packet.track == VIDEO:
                self._reading.frames += 1
                self._reading.captured_us = self._pace.captured_us(packet.pts)
                self._waiting[packet.pts] = packet.due

    def shown(self, pts: int, regions: Sequence[Region], blanked: bool) -> None:
        with self._lock:
            if (due := self._waiting.pop(pts, None)) is not None:
                self._reading.shown += 1
                self._reading.blanked += blanked
                self._reading.delay = max(0.0, self._clock.monotonic() - due)
                self._regions = regions
                self._drop([earlier for earlier in self._waiting if earlier < pts])

    def backlog(self) -> float:
        """Seconds for which the oldest frame has been waiting for its public copy."""
        with self._lock:
            oldest = min(self._waiting.values(), default=math.inf)
        return max(0.0, self._clock.monotonic() - oldest)

    def poll(self, now: float) -> None:
        """For the recorder's own loop."""
        with self._lock:
            self._reading.polls += 1
            self._drop([pts for pts, due in self._waiting.items() if due < now - _LOST_AFTER])
            if now < self._window_at + _WINDOW:
                return
            before, self._window, self._window_at = self._window, replace(self._reading), now
        dropped = self._window.dropped - before.dropped
        if dropped:
            self._dropped_at = now
        if dropped and now > self._warned_at + _REMINDER:
            self._warned_at = now
            log.warning(
                "the public video dropped %d of the last %d frames, which were damaged or more "
                "than this machine could search; the original holds them",
                dropped,
                dropped + self._window.shown - before.shown,
            )
        elif self._warned_at > -math.inf and now > self._dropped_at + 6 * _WINDOW:
            self._warned_at = -math.inf
            log.info("the public video has dropped no frame for a minute")

    def read(self) -> Reading:
        with self._lock:
            reading, regions, area = replace(self._reading), self._regions, self._area
        reading.covered = float(union(regions)[1].sum()) / area if regions else 0.0
        return reading

    def _drop(self, times: Sequence[int]) -> None:
        for pts in times:
            del self._waiting[pts]
        self._reading.dropped += len(times)
