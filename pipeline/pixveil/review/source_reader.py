"""Seeks in a file that is not protected yet, as a `ModeReader` does in one that is."""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from fractions import Fraction
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pixveil.errors import BadInput
from pixveil.format.record_body import FrameEntry
from pixveil.frame import SECOND, Frame, Pixels
from pixveil.media.source import is_video, open_source
from pixveil.media.video.muting import Sound, sound_of
from pixveil.media.video.read import VideoSource
from pixveil.regions.document import Clip
from pixveil.storage.verified import VerifiedFrame

_TICK = Fraction(1, SECOND)


class SourceReader:
    """Gives each frame its number and time in `clip`. It serves one thread at a time."""

    seek_cost = 3 * SECOND
    position = total = 0

    def __init__(self, path: Path, clip: Clip) -> None:
        self.path, self._times, self._video = path, clip.times, is_video(path)
        self._source = open_source(path, video=self._video, opencv=False)
        self.info, self.duration = self._source.info, clip.times[-1]
        if (self.info.width, self.info.height) != (clip.width, clip.height):
            self._source.close()
            raise BadInput(f"{path} is not of the size that its regions document gives")

    def close(self) -> None:
        self._source.close()

    def can_seek(self) -> bool:
        """The first call reads through the file. If not, every frame is decoded from the start."""
        return isinstance(self._source, VideoSource) and bool(self._ticks.size)

    def intact_frames(self, start: int) -> Generator[VerifiedFrame]:
        if isinstance(source := self._source, VideoSource) and start and self.can_seek():
            seconds = float(self.info.start * self.info.time_base) + start / SECOND
            with closing(source.decoded_from(seconds, lambda: None)) as frames:
                for decoded in frames:
                    number = int(self._ticks.searchsorted(decoded.time or 0))
                    if number < len(self._ticks) and self._ticks[number] == decoded.time:
                        yield VerifiedFrame(self._entry(number), decoded.pixels)
            return
        # An animation can be read only once.
        with closing(open_source(self.path, video=self._video, opencv=False)) as source:
            for number, frame in zip(range(len(self._times) - 1), source.frames(), strict=False):
                yield VerifiedFrame(self._entry(number), partial(_copy, frame))

    @contextmanager
    def sound(self) -> Iterator[Sound | None]:
        with closing(open_source(self.path, video=self._video, opencv=False)) as source:
            yield sound_of(source)

    @cached_property
    def _ticks(self) -> NDArray[np.int64]:
        """Each frame's time in the source. Empty if those times do not tell the frames apart."""
        assert isinstance(self._source, VideoSource)
        stated = np.sort(np.array(self._source.packet_times(), np.int64))
        if not stated.size or not np.diff(stated).all():
            return stated[:0]
        times = (stated - self.info.start) * float(self.info.time_base * SECOND)
        wanted = np.array(self._times[:-1])
        nearest = np.searchsorted(times, wanted - 1).clip(max=len(times) - 1)
        return stated[nearest] if (abs(times[nearest] - wanted) <= 1).all() else stated[:0]

    def _entry(self, number: int) -> FrameEntry:
        start, end = self._times[number : number + 2]
        return FrameEntry(number, start, end - start, _TICK, [])


def _copy(frame: Frame) -> Pixels:
    """Frames that are only passed over are never converted."""
    return frame.pixels.copy()
