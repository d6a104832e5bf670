"""A finder that has workers search a video's pieces, a few ahead of the frame being written."""

import logging
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain, islice

import pixveil
from pixveil.batch.recipe import for_workers
from pixveil.batch.split.carry import Carrier
from pixveil.batch.split.join import joined
from pixveil.batch.split.pieces import Piece, Unsplittable, plan_pieces
from pixveil.batch.split.search import Searched, Signature, Task
from pixveil.batch.split.workers import ClusterWorkers, LocalWorkers, Pending, Workers
from pixveil.detect import DetectSettings
from pixveil.detect.ahead import ReadingsDiffer
from pixveil.detect.presets import preset_named
from pixveil.frame import Frame, Region
from pixveil.media.source import open_source
from pixveil.regions.finder import Finder, VideoFile
from pixveil.system.threads import usable_cores

log = logging.getLogger("pixveil")

_PIECES_IN_HAND = 2  # for each worker: one runs while the one before waits to be written
_POLL_SECONDS = 0.05  # How soon a finished piece, or a job that gives up, is noticed.

Found = Iterator[tuple[Frame, list[Region]]]


class SplitFinder:
    """`finder` has the model that the workers load too. It searches what cannot be split."""

    def __init__(
        self, finder: Finder, settings: DetectSettings, jobs: int | None, scheduler: str | None
    ) -> None:
        self.model, self.device = finder.model, finder.device
        self._finder, self._jobs, self._scheduler = finder, jobs, scheduler
        self._settings = for_workers(settings)

    def find(self, frames: Iterable[Frame], file: VideoFile | None = None) -> Found:
        if file is None:
            yield from self._finder.find(frames)
            return
        with closing(self._workers()) as workers:
            try:
                pieces = plan_pieces(file, max(workers.count, 2))
            except Unsplittable as reason:
                log.info("the video is searched here in one piece, as %s", reason)
            else:
                yield from self._find_in_pieces(iter(frames), file, pieces, workers)
                return
        yield from self._finder.find(frames, file)

    def _workers(self) -> Workers:
        if self._scheduler:
            return ClusterWorkers(self._scheduler, self._jobs)
        return LocalWorkers(self._jobs or 1)

    def _find_in_pieces(
        self, frames: Iterator[Frame], file: VideoFile, pieces: list[Piece], workers: Workers
    ) -> Found:
        log.info("searching %d pieces, %d at a time", len(pieces), min(len(pieces), workers.count))
        carrier = Carrier(preset_named(self._settings.preset).hold)
        findings = joined(self._searched(file, pieces, workers))
        last_track = 0
        for done, frame in enumerate(frames):
            try:
                found = next(findings, None)
            except ReadingsDiffer:
                found = None
            if found is None or not found.signature.matches(Signature.of(frame)):
                workers.close()
                yield from self._find_rest(done, chain([frame], frames), file, last_track)
                return
            regions = carrier.add_to(frame, found.regions)
            if found.glimpse:
                carrier.note(frame, found.glimpse)
            last_track = max([last_track, *(region.track for region in regions)])
            yield frame, regions

    def _searched(
        self, file: VideoFile, pieces: list[Piece], workers: Workers
    ) -> Generator[list[Searched]]:
        settings = self._settings
        if not self._scheduler and settings.threads is None:  # Or each would use every core.
            busy = min(workers.count, len(pieces))
            settings = replace(settings, threads=max(1, usable_cores() // busy))
        path, size = file.path.absolute(), file.path.stat().st_size
        tasks = (Task(path, size, piece, settings, pixveil.__version__) for piece in pieces)
        pending: deque[Pending] = deque()
        told: set[str] = set()
        for _ in pieces:
            room = _PIECES_IN_HAND * workers.count - len(pending)
            pending.extend(map(workers.submit, islice(tasks, room)))
            while not pending[0].done():
                file.abandoned.wait(_POLL_SECONDS)
                file.stop_if_abandoned()
            result = pending.popleft().result()
            if result.error:
                raise result.error
            if result.model != self.model:
                result.notes.append((logging.WARNING, f"a worker searched with {result.model}"))
            for level, note in result.notes:
                if note not in told:  # Every piece says the same about the camera.
                    told.add(note)
                    log.log(level, "%s", note)
            yield result.frames

    def _find_rest(self, done: int, rest: Iterator[Frame], file: VideoFile, offset: int) -> Found:
        """Searches from the start again, so that nobody is lost at this join either."""
        log.warning(
            "from frame %d the video decodes differently in pieces, so it is searched again in "
            "one; people have new track numbers from there",
            done + 1,
        )
        with closing(open_source(file.path, video=True, opencv=file.opencv)) as source:
            again = chain(islice(source.frames(), done), rest)
            for frame, regions in islice(self._finder.find(again, file), done, None):
                yield frame, [region.renumbered(offset) for region in regions]
