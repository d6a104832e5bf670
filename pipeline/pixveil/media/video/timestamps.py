"""Turns a container's times into times that start at 0 and always increase."""

from fractions import Fraction


class Clock:
    """Keeps good times exactly, and mends missing, repeated and restarted ones."""

    def __init__(self, time_base: Fraction, rate: Fraction) -> None:
        self.mended = False  # whether a time that the source gave has been changed
        self.skipped = 0  # how many frames would fit in the gap before the last one placed
        self._half_second = max(1, round(1 / (2 * time_base)))
        self._step = max(1, round(1 / (rate * time_base)))
        self._offset: int | None = None
        self._last: int | None = None

    def place(self, time: int | None, duration: int) -> tuple[int, int]:
        """The (time, duration) of the next frame."""
        placed = expected = 0 if self._last is None else self._last + self._step
        if time is not None:
            if self._offset is None:
                self._offset = expected - time
            placed = time + self._offset
        if self._last is not None and placed <= self._last:
            self.mended = True
            if time is not None and placed < self._last - self._half_second:
                # The recorder's clock restarted or wrapped: carry on, at the new spacing.
                self._offset, placed = expected - time, expected
            else:
                placed = self._last + 1
        self.skipped = max(0, round((placed - expected) / self._step))
        self._step = duration if duration > 0 else self._step
        self._last = placed
        return placed, self._step
