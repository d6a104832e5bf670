"""The time as the recorder sees it. Tests pass a clock of their own."""

import time
from collections.abc import Callable

POLL_INTERVAL = 0.05  # real seconds; the longest that a waiting thread takes to notice a change


class LiveClock:
    def monotonic(self) -> float:
        """Seconds from an arbitrary start. They never go back."""
        return time.monotonic()

    def unix_us(self) -> int:
        """Microseconds since 1970. They jump when the machine's date is corrected."""
        return time.time_ns() // 1000

    def sleep_until(self, deadline: float, interrupted: Callable[[], bool]) -> None:
        """Returns at `deadline`, in monotonic seconds, or as soon as `interrupted()` is true."""
        # Polling lets a signal handler interrupt the sleep without taking a lock.
        while self.monotonic() < deadline and not interrupted():
            time.sleep(POLL_INTERVAL)


SYSTEM_CLOCK = LiveClock()
