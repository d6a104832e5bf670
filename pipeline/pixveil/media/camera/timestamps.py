"""A live source's times. Unless marked otherwise they are in milliseconds, on its own clock."""

from collections import deque
from fractions import Fraction

from pixveil.system.clock import LiveClock

TIME_BASE = Fraction(1, 1000)  # Matroska's, so that a stored original gives the same times back.
MAX_REORDER_MS = 2000
"""The furthest that a packet's time may lie behind that of an earlier one."""

_MAX_LEAP_MS = 10_000  # A time further ahead than this means that the camera's clock jumped.
_MAX_DRIFT = 1e-3  # the share by which two clocks are taken to differ in speed
CATCH_UP = 0.8  # seconds in which one second of a burst falls due; below 1, so that a lag shrinks
_CLOCK_STEP_US = 30_000_000  # A sudden delay over this means that our clock was set.
_RECENT_PACKETS = 32  # whose times a new packet may not repeat


class Timeline:
    """Keeps one track's times, and mends missing and repeated ones and leaps."""

    def __init__(self) -> None:
        self.newest: int | None = None
        self._offset = 0
        self._arrived = 0.0
        self._recent: deque[int] = deque(maxlen=_RECENT_PACKETS)

    def place(self, stated: int | None, arrived: float, near: int | None) -> int:
        """`arrived` is in seconds. A track's first packet is expected at about `near`."""
        if self.newest is None:
            expected = last = (stated or 0) if near is None else near
        else:
            last = self.newest
            expected = last + max(1, round(1000 * (arrived - self._arrived)))
        placed = expected if stated is None else stated + self._offset
        if not last - MAX_REORDER_MS < placed < expected + _MAX_LEAP_MS:
            self._offset += expected - placed
            placed = expected
        while placed in self._recent:
            placed += 1
        self._recent.append(placed)
        self.newest = placed if self.newest is None else max(placed, self.newest)
        self._arrived = arrived
        return placed


class Pace:
    """Relates the source's clock to this machine's. Cameras' own dates are too often wrong."""

    def __init__(self, clock: LiveClock) -> None:
        self._clock = clock
        self._time: int | None = None
        self._due = 0.0
        self._offset_us = 0

    def add(self, newest: int, arrived: float) -> float:
        """When, in monotonic seconds, the frame would have arrived had it not come in a burst."""
        offset_us = self._clock.unix_us() - 1000 * newest
        step = 0 if self._time is None else newest - self._time
        # Delay only ever adds, so the packet that came soonest tells the truest time.
        if self._time is None or offset_us - self._offset_us > _CLOCK_STEP_US:
            self._offset_us = offset_us
        self._offset_us = min(offset_us, self._offset_us + round(1000 * step * _MAX_DRIFT))
        self._due = max(arrived, self._due + CATCH_UP * min(step / 1000, 1))
        self._time = newest
        return self._due

    def captured_us(self, pts: int) -> int:
        """Unix microseconds."""
        return self._offset_us + 1000 * pts
