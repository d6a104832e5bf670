"""Runs the stages of a job side by side, with bounded queues between them."""

import os
import queue
import sys
import threading
import weakref
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from contextvars import copy_context
from typing import Generic, NoReturn, TypeVar

T = TypeVar("T")

Progress = Callable[[int, int | None], None]
"""Called with the work done and the total expected, if that is known."""

_DEPTH = 2  # Items that may wait between two threads. A frame of 4K is 12 MB.
_POLL_SECONDS = 0.05  # How soon a blocked thread notices that the other has stopped.

_abandonable: weakref.WeakSet[threading.Thread] = weakref.WeakSet()


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def no_progress(done: int, total: int | None) -> None:
    return


def start_abandonable(work: Callable[[], None], name: str) -> threading.Thread:
    """For a wait that nothing can cut short, such as FFmpeg's for a silent camera."""
    thread = threading.Thread(target=work, name=name, daemon=True)
    _abandonable.add(thread)
    thread.start()
    return thread


def exit_process(status: int) -> NoReturn:
    """As `sys.exit`, but while an abandoned thread runs, the interpreter is not torn down.

    A waiting FFmpeg calls into Python ten times a second, and would crash once Python is gone.
    """
    if any(thread.is_alive() for thread in _abandonable):
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError):
                stream.flush()
        os._exit(status)
    sys.exit(status)


@contextmanager
def in_thread(items: Iterable[T], depth: int = _DEPTH) -> Iterator[Iterator[T]]:
    """Produces `items` on another thread, in this one's context, up to `depth` ahead.

    The producer's error is raised in the consumer, so a crash never looks like the end.
    Leaving the block stops the producer and waits for it.
    """
    ready: queue.Queue[tuple[T] | BaseException | None] = queue.Queue(depth)
    stopped = threading.Event()

    def offer(message: tuple[T] | BaseException | None) -> bool:
        while not stopped.is_set():
            with suppress(queue.Full):
                ready.put(message, timeout=_POLL_SECONDS)
                return True
        return False

    def produce() -> None:
        try:
            iterator = iter(items)
            try:
                finished = all(offer((item,)) for item in iterator)
            finally:
                if isinstance(iterator, Generator):
                    iterator.close()
            if finished:
                offer(None)
        except BaseException as error:
            offer(error)

    def consume() -> Iterator[T]:
        while (message := ready.get()) is not None:
            if isinstance(message, BaseException):
                raise message
            yield message[0]

    thread = threading.Thread(
        target=copy_context().run, args=[produce], name="pixveil-stage", daemon=True
    )
    thread.start()
    try:
        yield consume()
    finally:
        stopped.set()
        thread.join()


class Consumer(Generic[T]):
    """The reverse of `in_thread`: code that pulls items runs on a thread, and the caller pushes.

    The thread starts with the first item. Its error is raised by the next `put`, or by `finish`.
    """

    def __init__(self, consume: Callable[[Iterator[T]], None]) -> None:
        self._consume = consume
        self._waiting: queue.Queue[tuple[T] | None] = queue.Queue(_DEPTH)
        self._error: BaseException | None = None
        self._abandoned = False
        self._thread = threading.Thread(target=self._run, name="pixveil-stage", daemon=True)

    def put(self, item: T) -> None:
        if self._thread.ident is None:
            self._thread.start()
        self._send((item,))
        if self._error:
            raise self._error

    def finish(self) -> None:
        """Ends the items, and waits until they are consumed."""
        try:
            self._end()
        except BaseException:  # Ctrl-C
            self.abandon()
            raise
        if self._error:
            raise self._error

    def abandon(self) -> None:
        """Raises inside the consumer, so that it cleans up as after any error."""
        self._abandoned = True
        self._end()

    def _end(self) -> None:
        if self._thread.is_alive():
            self._send(None)
            self._thread.join()

    def _send(self, message: tuple[T] | None) -> None:
        while self._thread.is_alive():
            with suppress(queue.Full):
                self._waiting.put(message, timeout=_POLL_SECONDS)
                return

    def _items(self) -> Iterator[T]:
        while (message := self._waiting.get()) and not self._abandoned:
            yield message[0]
        if self._abandoned:
            raise CancelledError

    def _run(self) -> None:
        try:
            self._consume(self._items())
        except BaseException as error:
            self._error = error
