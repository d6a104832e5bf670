"""Turns a container's frame times into times that start at 0 and always increase."""

from fractions import Fraction

_LONGEST_GAP = 1 << 30  # ticks; MP4 holds a frame's duration in 32 bits


class Clock:
    """Keeps good times exactly, and mends missing, repeated and restarted ones."""

    def __init__(self, time_base: Fraction, rate: Fraction) -> None:
        self._half_second = max(1, round(1 / (2 * time_base)))
        self._step = max(1, round(1 / (rate * time_base)))
        self._offset: int | None = None
        self._last: int | None = None

    def place(self, time: int | None, duration: int) -> tuple[int, int]:
        """The (time, duration) of the next frame."""
        expected = 0 if self._last is None else self._last + self._step
        placed = expected
        if time is not None:
            if self._offset is None:
                self._offset = expected - time
            placed = time + self._offset
            if not -self._half_second - self._step <= placed - expected <= _LONGEST_GAP:
                # The recorder's clock restarted or wrapped: carry on, at the new spacing.
                self._offset, placed = expected - time, expected
        if self._last is not None:
            placed = max(placed, self._last + 1)
        if 0 < duration <= _LONGEST_GAP:
            self._step = duration
        self._last = placed
        return placed, self._step
