"""Workers on this machine. Each is a process, so a crash in a decoder costs one file at most."""

import os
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

_MOST_BY_DEFAULT = 8  # Each holds a model, and frames.
_PHOTOS_A_WORKER = 8  # Fewer do not repay loading another model.
_REPORT_SECONDS = 0.25


def default_jobs(cores: int, photos: int, videos: int) -> int:
    """A video's stages overlap on two cores. A photo's run in turn, and would leave one idle."""
    for_photos = 0 if videos else min(cores, photos // _PHOTOS_A_WORKER)
    return min(max(cores // 2, for_photos, 1), _MOST_BY_DEFAULT)


class LocalPool:
    def __init__(self, recipe: Recipe, jobs: int | None, targets: Sequence[Path]) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        cores = cores or 1
        videos = sum(target.suffix in VIDEO_SUFFIXES for target in targets)
        self._size = min(len(targets), jobs or default_jobs(cores, len(targets) - videos, videos))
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
