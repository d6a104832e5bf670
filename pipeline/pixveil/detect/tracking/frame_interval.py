"""The time between frames, as tracking should take it."""

DEFAULT_INTERVAL = 0.04  # Seconds, until the frames' own times tell.
_MIN_INTERVAL = 0.004  # Seconds. The mean never falls below it, which bounds velocities.
_BURST_SHARE = 0.25  # Of the mean interval. A frame that comes sooner is part of a burst.
_FRAMES_AVERAGED = 8  # Frames. With more, the mean follows a new frame rate later.


class FrameInterval:
    """Spreads out frames that were stamped as they arrived, in bursts, or with equal times.

    Taken at their word, such times give speeds that throw a box off its person.
    """

    def __init__(self) -> None:
        self._mean = DEFAULT_INTERVAL
        self._ahead = 0.0

    def step(self, stated: float) -> float:
        """In seconds, and always positive. What a burst gains comes off the pause after it."""
        if stated < _BURST_SHARE * self._mean:
            step = self._mean
            self._ahead += step - max(stated, 0)
        else:
            step = max(stated - self._ahead, min(stated, self._mean))
            self._ahead = 0
        if stated > 0:
            self._mean = max(self._mean + (stated - self._mean) / _FRAMES_AVERAGED, _MIN_INTERVAL)
        return step
