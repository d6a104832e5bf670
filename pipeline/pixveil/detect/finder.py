"""Makes a finder from a user's settings: a boxes file, or one model or several."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import count

from pixveil.detect.classes import ids_named
from pixveil.detect.detector import Model
from pixveil.detect.findings.cache import find_in_file
from pixveil.detect.findings.keys import search_digest
from pixveil.detect.fusion import fused
from pixveil.detect.heads import search_heads
from pixveil.detect.presets import preset_named
from pixveil.detect.scanner import Scanner
from pixveil.detect.settings import DetectSettings
from pixveil.detect.small_faces import SmallFaceWatcher
from pixveil.detect.tracking import margins
from pixveil.detect.tracking.lookahead import LookAhead
from pixveil.detect.tracking.state import Track, TrackBox
from pixveil.detect.views.fisheye import WarpedFrame
from pixveil.detect.views.probe import Probe
from pixveil.detect.views.search import AnyViewSearch
from pixveil.frame import Frame, Region
from pixveil.regions.boxes import AddedBoxesFinder, BoxesFinder
from pixveil.regions.capping import CappedFinder
from pixveil.regions.document import Clip
from pixveil.regions.document_finder import DocumentFinder
from pixveil.regions.finder import Finder, VideoFile
from pixveil.regions.zones import ZonedFinder, read_zones

Split = Callable[[Finder], Finder]
"""Given the finder that runs the models, gives one that shares its work among several."""


def open_finder(
    settings: DetectSettings, *, video: bool, clip: Clip | None = None, split: Split | None = None
) -> Finder:
    """Does everything that can fail before the first frame: fetching, loading, the self-test.

    `clip` is the input's part of the regions document, if the settings name one.
    """
    settings.check()
    zones = read_zones(settings.zones) if settings.zones else None
    finder: Finder
    if settings.regions:
        assert clip
        finder = DocumentFinder(clip, settings.regions.name)
    elif settings.boxes:
        finder = BoxesFinder(settings.boxes, video=video)
        if not zones and not settings.add_boxes:
            return finder  # A boxes file on its own is followed to the letter, or refused.
    else:
        finder = load_finder(settings, video=video, split=split)
    if settings.add_boxes:
        finder = AddedBoxesFinder(finder, settings.add_boxes, video=video)
    return CappedFinder(ZonedFinder(finder, zones) if zones else finder)


class ModelFinder:
    faces_only = False

    def __init__(
        self,
        models: Sequence[tuple[Model, Sequence[str]]],
        settings: DetectSettings,
        *,
        video: bool,
    ) -> None:
        """`models` gives each with the classes that it is to find."""
        self.model = " and ".join(model.name for model, _ in models)
        self.device = models[0][0].device
        self._preset = preset_named(settings.preset)
        self._scanners = [
            Scanner(model.detector, classes, self._preset, video=video) for model, classes in models
        ]
        self._finds_people = any(ids_named("person", classes) for _, classes in models)
        self._settings = settings
        self._video = video
        self._views = AnyViewSearch(settings.view, Probe(models), video=video)
        self._digest = search_digest(models, settings) if video else None

    def find(
        self, frames: Iterable[Frame], file: VideoFile | None = None
    ) -> Iterator[tuple[Frame, list[Region]]]:
        if file and self._video:
            return find_in_file(frames, file, partial(self.search_ahead, file=file), self._digest)
        return self._find_while_frames_wait(frames)

    def search_ahead(self, frames: Iterable[Frame], file: VideoFile) -> Iterator[list[Region]]:
        """The regions of `frames`, which are all or part of `file`. They come many frames late."""
        return self._views.run(partial(self.search, frames_wait=False), frames, file)

    def _find_while_frames_wait(
        self, frames: Iterable[Frame]
    ) -> Iterator[tuple[Frame, list[Region]]]:
        waiting: deque[Frame] = deque()

        def read() -> Iterator[Frame]:
            for frame in frames:
                waiting.append(frame)
                yield frame

        for regions in self._views.run(partial(self.search, frames_wait=True), read()):
            yield waiting.popleft(), regions

    def search(self, frames: Iterable[Frame], *, frames_wait: bool) -> Iterator[list[Region]]:
        """The regions of each upright frame. Unless frames wait, it looks much further ahead."""
        if not self._video:
            return (in_still(self._scanners, frame) for frame in frames)
        return LookAhead(
            self._scanners,
            self._preset,
            self._settings.look_ahead,
            cover_motion=self._finds_people,
            frames_wait=frames_wait,
        ).search(frames)


class HeadFinder(ModelFinder):
    """Cuts people down to their heads in each upright view, where it is known which end is up."""

    def search(self, frames: Iterable[Frame], *, frames_wait: bool) -> Iterator[list[Region]]:
        return search_heads(partial(super().search, frames_wait=frames_wait), frames)


def in_still(scanners: Sequence[Scanner], frame: Frame) -> list[Region]:
    found = fused(scanner.scan(frame, scanner.tiles(frame)) for scanner in scanners)
    if isinstance(frame, WarpedFrame):
        found = [each for each in found if each.score >= frame.MIN_SCORE]
    track_boxes = {Track.at(each): TrackBox(each.box_xyxy, each) for each in found}
    return margins.finished(margins.drafted(track_boxes, frame, count(1)), frame)


def load_finder(settings: DetectSettings, *, video: bool, split: Split | None = None) -> Finder:
    models = load_model_finder(settings, video=video)
    finder = split(models) if split else models
    return SmallFaceWatcher(finder) if models.faces_only else finder


def load_model_finder(settings: DetectSettings, *, video: bool) -> ModelFinder:
    from pixveil.detect.choice import choose_models

    choice = choose_models(settings, video=video)
    kind = HeadFinder if choice.heads_only else ModelFinder
    finder = kind(choice.models, settings, video=video)
    finder.faces_only = choice.faces_only
    return finder
