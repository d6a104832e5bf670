"""Makes a search for upright people work for any `--view`."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain

from pixveil.detect.ahead import Search, sample_file
from pixveil.detect.views.mounting import AutoMounting, FisheyeMounting, Mounting
from pixveil.detect.views.probe import Probe
from pixveil.detect.views.union import in_frame, search_views
from pixveil.detect.views.view import Turn
from pixveil.frame import Frame, Region
from pixveil.regions.finder import VideoFile


class AnyViewSearch:
    def __init__(self, view: str | None, probe: Probe, *, video: bool) -> None:
        self._view, self._probe, self._video = view, probe, video

    def run(
        self, search: Search, frames: Iterable[Frame], file: VideoFile | None = None
    ) -> Iterator[list[Region]]:
        """Without the `file` that they come from, frames wait in memory for their regions."""
        if self._view not in (None, "fisheye"):
            return _search_turned(frames, Turn(self._view), search)
        if self._video:
            return search_views(frames, self._mounting(file), search, frames_wait=file is None)
        return chain.from_iterable(
            search_views([frame], self._mounting(None), search, frames_wait=True)
            for frame in frames
        )

    def _mounting(self, file: VideoFile | None) -> Mounting:
        if self._view == "fisheye":
            return FisheyeMounting(video=self._video)
        mounting = AutoMounting(self._probe, video=self._video)
        if file:
            with closing(sample_file(file, lambda: mounting.settled)) as samples:
                mounting.survey(samples)
        return mounting


def _search_turned(frames: Iterable[Frame], turn: Turn, search: Search) -> Iterator[list[Region]]:
    sizes: deque[tuple[int, int]] = deque()

    def righted() -> Iterator[Frame]:
        for frame in frames:
            sizes.append((frame.width, frame.height))
            yield turn.of(frame)

    for regions in search(righted()):
        yield in_frame(turn, regions, *sizes.popleft())
