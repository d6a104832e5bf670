"""Reads a video file a second time for the search, and pairs what it finds with the job's frames.

No frame waits for the search, so it can look many seconds ahead in flat memory.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager
from itertools import zip_longest
from typing import NamedTuple

from pixveil.errors import BadInput
from pixveil.frame import Frame, Region, span
from pixveil.media.source import open_source
from pixveil.media.video.read import VideoSource
from pixveil.media.video.sampling import samples
from pixveil.regions.finder import VideoFile
from pixveil.system.threads import in_thread

_FINDINGS_AHEAD = 256  # They come in bursts. With room for one, the search never waits for the job.

Search = Callable[[Iterable[Frame]], Iterator[list[Region]]]
"""Yields the regions of each frame in order, some frames late."""


class ReadingsDiffer(BadInput):
    """The search and the job were given different frames."""


class Stamp(NamedTuple):
    """What two readings of a frame must agree on."""

    width: int
    height: int
    microseconds: int

    @classmethod
    def of(cls, frame: Frame) -> "Stamp":
        return cls(frame.width, frame.height, span(frame)[0])


Finding = tuple[Stamp, list[Region]]


def search_file(file: VideoFile, search: Search) -> Generator[Finding]:
    stamps: deque[Stamp] = deque()

    def stamped(frames: Iterable[Frame]) -> Iterator[Frame]:
        for frame in frames:
            if file.abandoned.is_set():
                raise CancelledError
            stamps.append(Stamp.of(frame))
            yield frame

    with (
        closing(
            open_source(file.path, video=True, opencv=file.opencv, decoder=file.decoder)
        ) as source,
        in_thread(source.frames()) as frames,
    ):
        for regions in search(stamped(frames)):
            yield stamps.popleft(), regions


def sample_file(file: VideoFile, keyframe_will_do: Callable[[], bool]) -> Generator[Frame]:
    """Frames from all over a video. An animated picture cannot seek, and gives none."""
    with closing(open_source(file.path, video=True, opencv=False)) as source:
        if isinstance(source, VideoSource):
            for frame in samples(source, keyframe_will_do):
                if file.abandoned.is_set():
                    raise CancelledError
                yield frame


def paired(
    frames: Iterable[Frame], findings: Generator[Finding], file: VideoFile
) -> Iterator[tuple[Frame, list[Region]]]:
    """Regions that belong to another frame would let people show, so any difference is an error."""
    with _beside_the_job(findings, file) as ready:
        for number, (frame, finding) in enumerate(zip_longest(frames, ready), 1):
            if frame is None or finding is None or Stamp.of(frame) != finding[0]:
                raise ReadingsDiffer(
                    f"two readings of {file.path} differ at frame {number}",
                    "if it is still being written, wait until it is complete",
                )
            yield frame, finding[1]


@contextmanager
def _beside_the_job(findings: Generator[Finding], file: VideoFile) -> Iterator[Iterator[Finding]]:
    with in_thread(findings, _FINDINGS_AHEAD) as ready:
        try:
            yield ready
        except BaseException:
            file.abandoned.set()  # Or leaving would wait for the search's next burst.
            raise
