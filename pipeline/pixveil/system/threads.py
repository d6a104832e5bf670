"""Runs the stages of a job side by side, with bounded queues between them."""

import queue
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

T = TypeVar("T")

Progress = Callable[[int, int | None], None]
"""Called with the work done and the total expected, if that is known."""

_DEPTH = 4
_POLL_SECONDS = 0.05


def no_progress(done: int, total: int | None) -> None:
    return


@contextmanager
def in_thread(items: Iterable[T]) -> Iterator[Iterator[T]]:
    """Produces `items` on another thread, a few ahead of the consumer.

    The producer's error is raised in the consumer, so a crash never looks like the end.
    Leaving the block stops the producer and waits for it.
    """
    ready: queue.Queue[tuple[T] | BaseException | None] = queue.Queue(_DEPTH)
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

    thread = threading.Thread(target=produce, name="pixveil-stage", daemon=True)
    thread.start()
    try:
        yield consume()
    finally:
        stopped.set()
        thread.join()


def with_last(items: Iterable[T]) -> Iterator[tuple[T, bool]]:
    """Yields each item, and whether it is the last."""
    held: list[T] = []
    for item in items:
        if held:
            yield held.pop(), False
        held.append(item)
    if held:
        yield held.pop(), True
