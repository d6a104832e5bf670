"""What a worker does with one file, here or on another machine, and what a pool of them offers."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

from pixveil.batch import ledger
from pixveil.batch.recipe import Recipe
from pixveil.errors import BadInput, PixveilError
from pixveil.jobs.summary import Summary
from pixveil.storage.header import ProtectedFile
from pixveil.storage.modes import VIDEO_SUFFIXES
from pixveil.system.threads import Progress, no_progress

log = logging.getLogger("pixveil")


class Job(NamedTuple):
    """A worker writes only to `draft`. Whoever runs the batch gives the output its name."""

    source: Path
    draft: Path


@dataclass
class Outcome:
    summary: Summary | None = None
    entry: ledger.LedgerEntry | None = None
    error: PixveilError | None = None
    fatal: bool = False  # No other file would fare better.
    transient: bool = False  # The same file might, on another try.
    notes: list[tuple[int, str]] = field(default_factory=list)  # logged levels and messages


class Pool(Protocol):
    def has_room(self) -> bool:
        """Whether `submit` may be called."""

    def submit(self, job: Job) -> None:
        """Starts the job."""

    def wait(self, progress: Callable[[Job, float], None]) -> tuple[Job, Outcome]:
        """Returns a job that has ended. Meanwhile it may report the share done of others."""

    def close(self) -> None:
        """Abandons what is still running."""


_thread = threading.local()


def work(recipe: Recipe, job: Job, progress: Progress = no_progress) -> Outcome:
    """Never raises. The model stays loaded for the thread's next job."""
    outcome = Outcome(fatal=True)  # Until the model is loaded, a failure is not the file's.
    try:
        with captured(outcome.notes):
            if getattr(_thread, "recipe", None) != recipe:
                _thread.protector, _thread.recipe = recipe.protector(), recipe
            _thread.protector.prepare(video=job.draft.suffix in VIDEO_SUFFIXES)
            outcome.fatal = False
            if not job.source.exists():
                outcome.transient = True
                raise BadInput(f"cannot read {job.source}: the worker does not see it")
            # Taken first: a change from here on makes the next run redo the file.
            stamps = ledger.stamps_of(job.source)
            outcome.summary = _thread.protector.protect(
                job.source, job.draft, force=True, progress=progress
            )
            owner, checksum = ledger.owner_of(job.source), ledger.checksum_of(job.source)
            keyless = recipe.options.cover_only
            file_id = "" if keyless else ProtectedFile(job.draft).header.core.file_id.hex()
            outcome.entry = ledger.LedgerEntry(
                owner, *stamps, checksum, recipe.digest, job.draft.stat().st_size, file_id
            )
    except Exception as error:
        if isinstance(error, OSError | MemoryError):
            outcome.transient = True
        outcome.error = portable(error)
    return outcome


def portable(error: Exception) -> PixveilError:
    if isinstance(error, PixveilError):
        return error
    if isinstance(error, OSError | MemoryError):
        return PixveilError(str(error) or "out of memory")
    hint = "this is a bug in pixveil; protect the file alone with PIXVEIL_DEBUG=1 to see where"
    return PixveilError(f"unexpected {type(error).__name__}: {error}", hint)


@contextmanager
def captured(notes: list[tuple[int, str]]) -> Iterator[None]:
    """Collects the log for the user, who cannot see the worker's."""
    own = threading.get_ident()

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.thread == own or record.threadName == "pixveil-stage":
                notes.append((record.levelno, record.getMessage()))

    log.setLevel(logging.INFO)
    log.addHandler(handler := Handler())
    try:
        yield
    finally:
        log.removeHandler(handler)
