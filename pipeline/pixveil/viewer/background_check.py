"""Verifies a whole file while it is viewed, and notes who appears when and what is damaged."""

import threading
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import Any

from pixveil.errors import DamagedFile, NotProtected, PixveilError
from pixveil.format.filekey import FileKey
from pixveil.format.record_body import FrameEntry
from pixveil.frame import SECOND, span
from pixveil.regions.tracks import TrackIndex
from pixveil.storage.modes import mode_of, reader_for
from pixveil.storage.verified import VerifiedRecord

_MAX_GAPS = 1024  # Later ones are not drawn on the timeline.


class BackgroundCheck:
    """Runs on a thread of its own, and waits while `busy` is held. Times are microseconds."""

    def __init__(self, path: Path, key: FileKey, busy: threading.Lock) -> None:
        self._reader, self._busy = reader_for(path, key), busy
        # An original still has the frames whose entries are lost.
        self._can_lose_frames = not mode_of(key).keeps_original
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        self._index = TrackIndex()
        self._gaps: list[tuple[int, int]] = []
        self._next_frame = self._next_record = self._reached = 0
        self._done = False
        self.damage: str | None = None
        self._thread = threading.Thread(target=self._run, name="pixveil-check", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stopped.set()
        self._thread.join()

    def report(self) -> dict[str, Any]:
        """What is known so far. The file has passed only once it is `done` with no `damage`."""
        with self._lock:
            return {
                "done": self._done,
                "progress": self._reader.position / max(self._reader.total, 1),
                "damage": self.damage,
                "cautions": self._reader.cautions(),
                "frames": self._index.frames,
                "reached": self._reached,
                "gaps": list(self._gaps),
                "tracks": [
                    {
                        "track": number,
                        "label": track.label,
                        "spans": [[round(t * SECOND) for t in each] for each in track.spans],
                    }
                    for number, track in sorted(self._index.tracks.items())
                ],
            }

    def _run(self) -> None:
        try:
            try:
                self._note(self._reader.records())
            except (DamagedFile, NotProtected) as error:
                self.damage = str(error)
                self._note(self._reader.intact_records())
        except Exception as error:  # A crash must never read as a pass.
            known = isinstance(error, PixveilError | OSError)
            self.damage = self.damage or (str(error) if known else f"unexpected {error!r}")
        self._done = not self._stopped.is_set()

    def _note(self, records: Generator[VerifiedRecord]) -> None:
        with closing(records):
            for record, *_ in records:
                with self._busy:
                    if self._stopped.is_set():
                        return
                if record.index < self._next_record:
                    continue
                with self._lock:
                    self._next_record = record.index + 1
                    for entry in record.contents.frames:
                        self._add(entry)

    def _add(self, entry: FrameEntry) -> None:
        start, end = span(entry)
        lost = self._can_lose_frames and entry.index > self._next_frame
        if lost and len(self._gaps) < _MAX_GAPS:
            self._gaps.append((self._reached, start))
        self._next_frame, self._reached = entry.index + 1, end
        self._index.add(entry, entry.regions)
