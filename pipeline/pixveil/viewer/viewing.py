"""One protected file in the page. Each disclosure is logged first."""

import threading
from collections.abc import Collection
from contextlib import closing
from pathlib import Path
from typing import Any

from pixveil.errors import DamagedFile, NotProtected, UsageError
from pixveil.format.record_body import FrameEntry
from pixveil.frame import Region
from pixveil.jobs import documents
from pixveil.jobs.disclose import decide_by_clip
from pixveil.jobs.log import write as disclosure_log
from pixveil.regions import document_file
from pixveil.regions.document import Clip, Document
from pixveil.review.audit.auditor import Auditor, Report
from pixveil.review.draft import DocumentStore, Draft
from pixveil.storage.modes import mode_of, reader_for
from pixveil.storage.reader import ModeReader
from pixveil.system.folders import state_folder
from pixveil.system.threads import Progress
from pixveil.viewer.background_check import BackgroundCheck
from pixveil.viewer.open_file import Look, OpenFile
from pixveil.viewer.task import Cancelled


class Viewing(OpenFile):
    is_protected = True

    def __init__(
        self, reader: ModeReader, reason: str | None, regions: Path | None, model: str | None
    ) -> None:
        super().__init__(reader)
        self._path, self._key, self._reason = reader.path, reader.key, reason
        self._mode, self._inode = mode_of(reader.key), _inode(reader.path)
        self._model = model
        self.has_people = self._mode.has_tracks
        self._regions = regions or _own_document(reader)
        self._logging = threading.Lock()
        self._tracks_logged: set[int | None] = set()  # None stands for everyone.
        self._logged: set[int | str] = set()  # people of the document, and what else was given
        self._deciding = threading.Lock()
        self._decider: tuple[Clip, Any] | None = None
        # No track is shown yet, but who appears when is already a secret.
        self._log([])
        # Sharing the lock gives a seek the processor to itself.
        self._check = BackgroundCheck(self._path, self._key, self._lock)

    def close(self) -> None:
        self._check.close()
        super().close()

    def is_replaced(self) -> bool:
        return self._inode != _inode(self._path)  # `grant` replaces a file.

    def facts(self) -> dict[str, Any]:
        core = self._key.core
        mode = {"mode": core.mode, "has_tracks": self.has_people, "cipher": core.cipher}
        return {**mode, "video": core.video, "width": core.width, "height": core.height}

    def survey(self) -> dict[str, Any]:
        return self._check.report()

    def look(self, time: int, tracks: Collection[int] | None) -> Look:
        """Its pixels are as `VerifiedFrame.showing` gives them."""
        if tracks and not self.has_people:
            raise UsageError(f"a file in {self._mode.name} mode has no tracks")
        with self._logging:
            wanted: set[int | None] = {None} if tracks is None else {*tracks}
            if not wanted <= self._tracks_logged:
                self._log(tracks)
                self._tracks_logged |= wanted
        with self._lock:
            found = self._seeker.at(time)
            return found, found.frame and found.frame.showing(tracks)

    def announce(self, people: Collection[int], what: str | None = None) -> None:
        with self._logging:
            if what in self._logged or (people and {*people} <= self._logged):
                return
            if what == "portraits" and None not in self._tracks_logged:
                self._log(None, portraits=True)  # A gallery shows everybody.
            elif what == "sound":
                self._log([], sound=True)
            elif what is None and people:
                self._log(people, regions=str(self._regions.absolute()))
            self._logged.update([what] if what else people)

    def covers(self, clip: Clip, entry: FrameEntry, people: Collection[int]) -> list[Region]:
        with self._deciding:
            if self._decider is None or self._decider[0] is not clip:
                self._decider = clip, decide_by_clip(clip, self.new_reader())
            hidden: list[Region] = self._decider[1](entry, people)[0]
            return hidden

    def new_reader(self) -> ModeReader:
        return reader_for(self._path, self._key)

    def open_draft(self, progress: Progress) -> Draft:
        key, path = documents.document_key(self._key), self._regions
        with closing(self.new_reader()) as reader:
            if path.exists():
                document = document_file.load(path, key)
                clip = documents.clip_in(document, reader, str(path))
                place = next(place for place, each in enumerate(document.clips) if each is clip)
                # One that `detect` wrote for the source stays readable, for `protect`.
                encrypted = any(each.file_id for each in document.clips)
                return Draft(DocumentStore(path, document, key if encrypted else None), place)
            return Draft(DocumentStore(path, self._new_document(reader, progress), key))

    def _new_document(self, reader: ModeReader, progress: Progress) -> Document:
        """If the search is skipped, or the file is damaged, each track counts as a person."""
        try:
            hidden = documents.stored_clip(reader, progress=progress)
        except (DamagedFile, NotProtected):
            return Document([documents.stored_clip(reader, damaged=True, progress=progress)])
        try:
            return documents.document_of(reader, progress, self._model, hidden)
        except Cancelled:
            return Document([hidden])

    def audit(self, auditor: Auditor, clip: Clip, progress: Progress) -> Report:
        return auditor.audit(self._path, progress)

    def _log(self, tracks: Collection[int] | None, **detail: Any) -> None:
        shown = None if tracks is None else sorted(tracks)
        disclosure_log.record(
            "view", self._path, self._key, tracks=shown, reason=self._reason, detail=detail
        )


def _own_document(reader: ModeReader) -> Path:
    """It goes by no path, so that edits follow a file that is moved or granted."""
    core = reader.key.core
    name = core.file_id.hex()
    if mode_of(reader.key).keeps_packets:  # All the pieces of a stream have its id.
        name += f"-{core.segment}-{reader.path.stat().st_size}"
    return state_folder() / "regions" / f"{name}.json"


def _inode(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except OSError:
        return None
