"""The files of `pixveil review`: sources that are not protected yet, and their document."""

import logging
from collections.abc import Collection
from pathlib import Path
from typing import Any

from pixveil.batch.tree import footage_in
from pixveil.errors import BadInput
from pixveil.format.record_body import FrameEntry
from pixveil.frame import Frame, Region
from pixveil.regions import disclosure, document_file
from pixveil.regions.cover import Cover, cover_frame
from pixveil.regions.document import Clip, Document, Timeline
from pixveil.regions.document_finder import clip_for
from pixveil.review.audit.auditor import Auditor, Report
from pixveil.review.draft import DocumentStore, Draft
from pixveil.review.source_reader import SourceReader
from pixveil.system.processes import command_line
from pixveil.system.threads import Progress
from pixveil.viewer.files import Files
from pixveil.viewer.open_file import Look, OpenFile

log = logging.getLogger("pixveil")


class SourceFile(OpenFile):
    is_protected = False

    def __init__(self, path: Path, draft: Draft) -> None:
        self._path, self._draft = path, draft
        super().__init__(self.new_reader())

    def facts(self) -> dict[str, Any]:
        info = self.reader.info
        return {"has_tracks": True, "video": info.video, "width": info.width, "height": info.height}

    def survey(self) -> dict[str, Any]:
        clip = self._draft.clip
        known = {"frames": clip.frames, "reached": clip.times[-1], "gaps": [], "tracks": []}
        return {"done": True, "progress": 1, "damage": None, "cautions": [], **known}

    def look(self, time: int, tracks: Collection[int] | None) -> Look:
        if tracks is not None:
            return self.look_at_people(time, self._draft.clip, tracks)
        with self._lock:
            found = self._seeker.at(time)
            return found, found.frame and found.frame.plain()

    def covers(self, clip: Clip, entry: FrameEntry, people: Collection[int]) -> list[Region]:
        placed = clip.at(entry.index)
        return disclosure.covers(clip, placed, people) if people else clip.regions(placed)

    def new_reader(self) -> SourceReader:
        return SourceReader(self._path, self._draft.clip)

    def open_draft(self, progress: Progress) -> Draft:
        assert isinstance(self.reader, SourceReader)
        if self.reader.info.video and not self.reader.can_seek():
            log.info("%s has no dependable frame times, so seeking in it is slow", self._path)
        return self._draft

    def audit(self, auditor: Auditor, clip: Clip, progress: Progress) -> Report:
        timeline = Timeline(clip)

        def hide(frame: Frame) -> Frame:
            cover_frame(frame, clip.regions(timeline.at(frame.index)), Cover.FILL)
            return frame

        return auditor.audit(self._path, progress, prepare=hide)


class Sources(Files):
    """A file, or those files of a folder that the document describes."""

    def __init__(self, source: Path, regions: Path, audit_model: str | None = None) -> None:
        super().__init__(audit_model)
        self._source, self._regions = source, regions
        self._store = DocumentStore(regions, document_file.load(regions))
        if source.is_dir():
            # A document may come from somebody else, so its names lead nowhere outside the folder.
            names = {clip.name for clip in self._store.clips}
            self._paths = [
                p for p in footage_in(source) if p.relative_to(source).as_posix() in names
            ]
            if not self._paths:
                raise BadInput(f"{regions} describes no file in {source}")
            self.names = [str(path.relative_to(source)) for path in self._paths]
        else:
            self._paths, self.names = [source], [source.name]
            self.editing(0)  # Another file's document is then an error of the command.

    @property
    def next_command(self) -> str:
        words = ["pixveil", "protect", str(self._source), "--regions", str(self._regions)]
        if self._source.is_dir():
            words += ["-o", f"{self._source.resolve().name}-protected"]
        if any(clip.muted for clip in self._store.clips):
            words.append("--keep-sound")
        return command_line(words)

    def listing(self) -> dict[str, Any]:
        return {"job": "review", "names": self.names, "next_command": self.next_command}

    def _open_file(self, number: int) -> OpenFile:
        path, clips = self._paths[number], self._store.clips
        clip = clip_for(Document(clips), path, str(self._regions))
        place = next(place for place, each in enumerate(clips) if each is clip)
        return SourceFile(path, Draft(self._store, place))
