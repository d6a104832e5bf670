"""What the page needs of one file, whether it is protected or is still to be."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from pixveil.format.record_body import FrameEntry
from pixveil.frame import Frame, Pixels, Region
from pixveil.regions.cover import apply_cover
from pixveil.regions.disclosure import window
from pixveil.regions.document import Clip, Keyframe
from pixveil.review.audit.auditor import Auditor, Report
from pixveil.review.draft import Draft
from pixveil.review.source_reader import SourceReader
from pixveil.storage.reader import ModeReader
from pixveil.storage.seeking import FrameSeeker, FrameSpan
from pixveil.system.threads import Progress

Look = tuple[FrameSpan, Pixels | None]
"""What is on screen at some time, and its pixels unless the file is damaged there."""


class OpenFile(ABC):
    """Safe to use from several threads. Times are microseconds."""

    has_people = True
    is_protected: bool
    """If so, hiding is done with: an edit says where somebody's body is, for a disclosure."""

    def __init__(self, reader: ModeReader | SourceReader) -> None:
        self.reader = reader
        self._lock = threading.Lock()
        self._seeker = FrameSeeker(reader)
        self._spare: list[FrameSeeker] = []

    def close(self) -> None:
        with self._lock:
            for seeker in (self._seeker, *self._spare):
                seeker.close()

    @contextmanager
    def spare_seeker(self) -> Iterator[FrameSeeker]:
        """Lets playback keep its place. It is kept, since a long file is slow to open."""
        with self._lock:
            seeker = self._spare.pop() if self._spare else None
        seeker = seeker or FrameSeeker(self.new_reader())
        try:
            yield seeker
        except BaseException:
            seeker.close()
            raise
        with self._lock:
            self._spare.append(seeker)

    def is_replaced(self) -> bool:
        """Whether its name now leads to another version, which must be opened afresh."""
        return False

    def look_at_people(self, time: int, clip: Clip, people: Collection[int]) -> Look:
        """The frame as a disclosure of `people` would have it."""
        self.announce(people)
        with self._lock:
            found = self._seeker.at(time)
            if found.frame is None:
                return found, None
            pixels = found.frame.plain()
        apply_cover(pixels, self.covers(clip, found.frame.entry, people))
        return found, pixels

    def portrait(self, clip: Clip, person: int, keyframe: Keyframe) -> Pixels | None:
        with self.spare_seeker() as seeker:
            if (frame := seeker.at(clip.times[keyframe.frame]).frame) is None:
                return None
            pixels = frame.plain()
        if self.is_protected:
            apply_cover(pixels, self.covers(clip, frame.entry, {person}))
        shown = Region(*(window(keyframe.body) if keyframe.body else keyframe.box))
        return Frame(pixels).bgr()[shown.clipped(clip.width, clip.height).window]

    def announce(self, people: Collection[int], what: str | None = None) -> None:
        """Is called before `people` are shown, or `what` is given out: `portraits` or `sound`."""
        return

    @abstractmethod
    def facts(self) -> dict[str, Any]: ...

    @abstractmethod
    def survey(self) -> dict[str, Any]:
        """As `BackgroundCheck.report`."""

    @abstractmethod
    def look(self, time: int, tracks: Collection[int] | None) -> Look:
        """With everyone showing for None, and otherwise only `tracks`."""

    @abstractmethod
    def covers(self, clip: Clip, entry: FrameEntry, people: Collection[int]) -> list[Region]: ...

    @abstractmethod
    def new_reader(self) -> ModeReader | SourceReader:
        """For work on another thread."""

    @abstractmethod
    def open_draft(self, progress: Progress) -> Draft: ...

    @abstractmethod
    def audit(self, auditor: Auditor, clip: Clip, progress: Progress) -> Report:
        """Searches what anyone can see of it, or will."""
