"""Workers on this machine. Each is a process, so a crash in a decoder costs one file at most."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection, wait
from pathlib import Path

from pixveil.batch.recipe import Recipe
from pixveil.batch.work import Job, Outcome, work
from pixveil.errors import PixveilError
from pixveil.storage.modes import VIDEO_SUFFIXES
from pixveil.system.processes import Child
from pixveil.system.threads import usable_cores

_MAX_DEFAULT_WORKERS = 8  # without --jobs; each holds a model and frames in memory
_MIN_PHOTOS_PER_WORKER = 8  # fewer do not repay loading another model
_REPORT_SECONDS = 0.25  # between a worker's reports of its progress


def _default_workers(cores: int, photos: int, videos: int) -> int:
    workers = max(1, cores // 2)  # A video's stages overlap on two cores.
    if not videos:  # A photo's run in turn, and would leave one of them idle.
        workers = max(workers, min(cores, photos // _MIN_PHOTOS_PER_WORKER))
    return min(workers, _MAX_DEFAULT_WORKERS)


class LocalPool:
    def __init__(self, recipe: Recipe, jobs: int | None, targets: Sequence[Path]) -> None:
        cores = usable_cores()
        videos = sum(target.suffix in VIDEO_SUFFIXES for target in targets)
        workers = jobs or _default_workers(cores, len(targets) - videos, videos)
        self._size = min(len(targets), workers)
        # Each model would otherwise start a thread on every core.
        if self._size > 1 and recipe.detection.threads is None:
            detection = replace(recipe.detection, threads=max(1, cores // self._size))
            recipe = replace(recipe, detection=detection)
        self._recipe = recipe
        self._idle: list[Child] = []
        self._busy: dict[Child, Job] = {}

    def has_room(self) -> bool:
        return len(self._busy) < self._size

    def submit(self, job: Job) -> None:
        child = self._idle.pop() if self._idle else Child(_serve, self._recipe)
        self._busy[child] = job
        with suppress(ConnectionError):  # `wait` finds it dead.
            child.pipe.send(job)

    def wait(self, progress: Callable[[Job, float], None]) -> tuple[Job, Outcome]:
        while True:
            ready = wait([child.pipe for child in self._busy])
            for child in [child for child in self._busy if child.pipe in ready]:
                try:
                    message = child.pipe.recv()
                except (EOFError, OSError):
                    error = PixveilError(f"its worker ended ({child.close()})")
                    return self._busy.pop(child), Outcome(error=error, transient=True)
                if isinstance(message, Outcome):
                    self._idle.append(child)
                    return self._busy.pop(child), message
                progress(self._busy[child], message)

    def close(self) -> None:
        for child in (*self._idle, *self._busy):
            child.close()


def _serve(pipe: Connection, recipe: Recipe) -> None:
    reported = 0.0

    def progress(done: int, total: int | None) -> None:
        nonlocal reported
        if total and time.monotonic() - reported > _REPORT_SECONDS:
            reported = time.monotonic()
            pipe.send(min(1.0, done / total))

    while True:
        pipe.send(work(recipe, pipe.recv(), progress))
