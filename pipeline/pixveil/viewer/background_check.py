"""Verifies a whole file, and notes who appears when and what is damaged."""

import threading
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pixveil.errors import DamagedFile, NotProtected, PixveilError
from pixveil.format.filekey import FileKey
from pixveil.format.header import Mode
from pixveil.format.record_body import FrameEntry
from pixveil.frame import NO_TRACK
from pixveil.storage import salvage
from pixveil.storage.reader import ProtectedFile, VerifiedRecord
from pixveil.storage.seeking import span

_SPANS = 32  # a track; later absences are not shown
_GAPS = 1024


@dataclass
class _Track:
    label: str
    spans: list[tuple[int, int]] = field(default_factory=list)
    last_frame: int = 0


class Survey:
    """Runs on a thread of its own, and waits while `busy` is held. Times are microseconds."""

    def __init__(self, path: Path, key: FileKey, busy: threading.Lock) -> None:
        self._path, self._key, self._busy = path, key, busy
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        self._tracks: dict[int, _Track] = {}
        self._gaps: list[tuple[int, int]] = []
        self._frames = self._next_frame = self._next_record = self._reached = 0
        self._progress, self._done = 0.0, False
        self.damage: str | None = None
        self._thread = threading.Thread(target=self._run, name="pixveil-survey", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stopped.set()
        self._thread.join()

    def report(self) -> dict[str, Any]:
        """What is known so far. The file has passed only once it is `done` with no `damage`."""
        with self._lock:
            return {
                "done": self._done,
                "progress": self._progress,
                "damage": self.damage,
                "frames": self._frames,
                "reached": self._reached,
                "gaps": list(self._gaps),
                "tracks": [
                    {"track": number, "label": track.label, "spans": list(track.spans)}
                    for number, track in sorted(self._tracks.items())
                ],
            }

    def _run(self) -> None:
        try:
            try:
                protected = ProtectedFile(self._path)
                with closing(protected.records(self._key)) as records:
                    self._note(records, protected)
            except (DamagedFile, NotProtected) as error:
                self.damage = str(error)
                with closing(salvage.intact_records(self._path, self._key)) as records:
                    self._note(records, None)
        except Exception as error:  # A crash must never read as a pass.
            known = isinstance(error, PixveilError | OSError)
            self.damage = self.damage or (str(error) if known else f"unexpected {error!r}")
        self._done = not self._stopped.is_set()

    def _note(self, records: Iterable[VerifiedRecord], protected: ProtectedFile | None) -> None:
        for opened in records:
            with self._busy:
                if self._stopped.is_set():
                    return
            if opened.record.index < self._next_record:
                continue
            with self._lock:
                self._next_record = opened.record.index + 1
                if protected:
                    self._progress = protected.position / protected.size
                for entry in opened.record.contents.frames:
                    self._add(entry)

    def _add(self, entry: FrameEntry) -> None:
        start, end = span(entry)
        # A sealed file that lost entries still has those frames.
        lost = entry.index > self._next_frame and self._key.core.mode != Mode.SEALED
        if lost and len(self._gaps) < _GAPS:
            self._gaps.append((self._reached, start))
        self._frames += 1
        self._next_frame, self._reached = entry.index + 1, end
        for region in entry.regions:
            if region.track == NO_TRACK:
                continue
            track = self._tracks.setdefault(region.track, _Track(region.label))
            if track.spans and (track.last_frame >= self._frames - 1 or len(track.spans) >= _SPANS):
                track.spans[-1] = track.spans[-1][0], end
            else:
                track.spans.append((start, end))
            track.last_frame = self._frames
