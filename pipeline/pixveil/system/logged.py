"""Notes the warnings that one job logs, apart from those of other jobs in the process."""

import logging
from collections.abc import Generator, Iterable
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

_notes: ContextVar[tuple[list[str], ...]] = ContextVar("notes", default=())


def noting_warnings(items: Iterable[T], notes: list[str]) -> Generator[T]:
    """Adds to `notes` the warnings that are logged while the items are produced."""
    iterator = iter(items)
    try:
        while True:
            token = _notes.set((*_notes.get(), notes))
            try:
                item = next(iterator)
            except StopIteration:
                return
            finally:
                _notes.reset(token)
            yield item
    finally:
        if isinstance(iterator, Generator):
            iterator.close()


def _note(record: logging.LogRecord) -> bool:
    if record.levelno >= logging.WARNING:
        for notes in _notes.get():
            notes.append(record.getMessage())
    return True


logging.getLogger("pixveil").addFilter(_note)
