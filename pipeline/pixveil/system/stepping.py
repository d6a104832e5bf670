"""Lets a caller push items, one at a time, into code that is written to pull them."""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextvars import copy_context
from queue import SimpleQueue
from typing import Generic, TypeVar

In = TypeVar("In")
Out = TypeVar("Out")


class Stepper(Generic[In, Out]):
    """A coroutine on a thread: it runs only while the caller waits, so the two need no locks."""

    def __init__(self, transform: Callable[[Iterator[In]], Iterable[Out]]) -> None:
        self._transform = transform
        self._inbox: SimpleQueue[tuple[In] | None] = SimpleQueue()
        self._paused: SimpleQueue[BaseException | None] = SimpleQueue()
        self._results: list[Out] = []
        self._ended = self._cancelled = False
        self._thread = threading.Thread(
            target=copy_context().run, args=[self._run], name="pixveil-stage", daemon=True
        )

    def send(self, item: In) -> list[Out]:
        """What the code yields before it asks for the next item. Its errors are raised here."""
        return self._step((item,))

    def finish(self) -> list[Out]:
        """What it yields once the items have ended."""
        return self._step(None)

    def close(self) -> None:
        """Raises inside the code, if it has not ended, so that it cleans up."""
        self._cancelled = True
        self._inbox.put(None)
        if self._thread.is_alive() and not sys.is_finalizing():
            self._thread.join()

    def _step(self, message: tuple[In] | None) -> list[Out]:
        if self._ended:
            return []
        self._inbox.put(message)
        if self._thread.ident is None:
            self._thread.start()
        if error := self._paused.get():
            raise error
        results, self._results = self._results, []
        return results

    def _items(self) -> Iterator[In]:
        while message := self._inbox.get():
            yield message[0]
            self._paused.put(None)
        if self._cancelled:
            raise CancelledError

    def _run(self) -> None:
        outcome = None
        try:
            for result in self._transform(self._items()):
                if self._cancelled:
                    break
                self._results.append(result)
        except BaseException as error:
            outcome = error
        self._ended = True
        self._paused.put(outcome)
