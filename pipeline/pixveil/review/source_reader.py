"""Seeks in a file that is not protected yet, as a `ModeReader` does in one that is."""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from fractions import Fraction
from functools import cached_property
from pathlib import Path

from pixveil.errors import BadInput
from pixveil.format.record_body import FrameEntry
from pixveil.frame import SECOND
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

    def intact_frames(self, start: int) -> Generator[VerifiedFrame]:
        if isinstance(source := self._source, VideoSource) and start and self._numbers:
            seconds = float(self.info.start * self.info.time_base) + start / SECOND
            with closing(source.decoded_from(seconds, lambda: None)) as frames:
                for decoded in frames:
                    if (number := self._numbers.get(decoded.time)) is not None:
                        yield VerifiedFrame(self._entry(number), decoded.pixels)
            return
        # An animation can be read only once.
        with closing(open_source(self.path, video=self._video, opencv=False)) as source:
            for number, frame in zip(range(len(self._times) - 1), source.frames(), strict=False):
                yield VerifiedFrame(self._entry(number), lambda f=frame: f.pixels.copy())  # type: ignore[misc]

    @contextmanager
    def sound(self) -> Iterator[Sound | None]:
        with closing(open_source(self.path, video=self._video, opencv=False)) as source:
            yield sound_of(source)

    @cached_property
    def _numbers(self) -> dict[int | None, int]:
        """Each frame's number by its time in the source. Empty if times do not tell them apart."""
        assert isinstance(self._source, VideoSource)
        info, stated = self.info, self._source.packet_times()
        ticks = {round((time - info.start) * info.time_base * SECOND): time for time in stated}
        if len(ticks) < len(stated) or not all(time in ticks for time in self._times[:-1]):
            return {}
        return {ticks[time]: number for number, time in enumerate(self._times[:-1])}

    def _entry(self, number: int) -> FrameEntry:
        start, end = self._times[number : number + 2]
        return FrameEntry(number, start, end - start, _TICK, [])
