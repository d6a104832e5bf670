"""Shuts the page when nobody has used it for a while. Only the terminal opens it again."""

import threading
import time
from collections.abc import Callable


class IdleLock:
    def __init__(self, seconds: float = 0, clock: Callable[[], float] = time.time) -> None:
        """With 0 `seconds`, it locks only when told to. `clock` runs while a laptop sleeps."""
        self._seconds, self._clock = seconds, clock
        self._mutex = threading.Lock()
        self._used, self._locked = clock(), False

    @property
    def locked(self) -> bool:
        with self._mutex:
            self._locked |= 0 < self._seconds <= self._clock() - self._used
            return self._locked

    def touch(self) -> None:
        """Notes a use, which does not undo a lock."""
        if not self.locked:
            self._used = self._clock()

    def lock(self) -> None:
        with self._mutex:
            self._locked = True

    def unlock(self) -> None:
        with self._mutex:
            self._used, self._locked = self._clock(), False
