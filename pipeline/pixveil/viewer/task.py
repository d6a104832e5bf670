"""Work that outlasts a request. The page asks how far it has got."""

import threading
from collections.abc import Callable
from typing import Any

from pixveil.errors import PixveilError


class Cancelled(PixveilError):
    pass


class Task:
    """Starts at once, on a thread of its own."""

    def __init__(self, work: Callable[["Task"], object]) -> None:
        self.progress: float | None = None
        self.error: str | None = None
        self.cancelled = self.done = False
        self._thread = threading.Thread(target=self._run, args=[work], daemon=True)
        self._thread.start()

    def advance(self, done: int, total: int | None) -> None:
        """A `Progress`, which ends the work if it was cancelled."""
        if self.cancelled:
            raise Cancelled("it was cancelled")
        self.progress = min(1, done / total) if total else None

    def close(self, patience: float | None = None) -> None:
        self.cancelled = True
        self._thread.join(patience)

    def report(self) -> dict[str, Any]:
        return {"done": self.done, "progress": self.progress, "error": self.error}

    def _run(self, work: Callable[["Task"], object]) -> None:
        try:
            work(self)
        except Exception as error:  # Otherwise the page would wait for ever.
            self.error = explained(error)
        self.done = True


def explained(error: Exception) -> str:
    if not isinstance(error, PixveilError | OSError):
        return f"unexpected {error!r}"
    return "; ".join(filter(None, [str(error), getattr(error, "hint", None)]))
