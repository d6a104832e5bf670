"""Warns whoever hides only faces, when the footage's people are too far away for that."""

import logging
from collections.abc import Iterable, Iterator

from pixveil.detect.classes import ids_named
from pixveil.frame import Frame, Region
from pixveil.regions.finder import Finder, VideoFile

log = logging.getLogger("pixveil")

_SMALL_HEIGHT = 56  # Pixels, of a region with its margin. The face in it is about half as tall.
_MAX_SMALL_SHARE = 0.3  # Of the faces found. With more small ones, yet smaller ones are missed.
_WINDOW_FRAMES = 250  # A camera has no end to wait for, so this many frames are judged at a time.
_ADVICE = "use --classes head, which also finds people who are far off or turned away"


class SmallFaceWatcher:
    """Judges by the faces that are found, so it needs no model for people. It changes no region."""

    def __init__(self, finder: Finder) -> None:
        self.model, self.device = finder.model, finder.device
        self._finder = finder

    def find(
        self, frames: Iterable[Frame], file: VideoFile | None = None
    ) -> Iterator[tuple[Frame, list[Region]]]:
        heights: list[int] = []
        any_face = warned = False
        for number, (frame, regions) in enumerate(self._finder.find(frames, file), 1):
            heights += [r.bottom - r.top for r in regions if ids_named("face", [r.label])]
            any_face = any_face or bool(heights)
            if number % _WINDOW_FRAMES == 0:
                warned = warned or _warn_if_small(heights)
                heights = []
            yield frame, regions
        if not any_face:
            log.warning("no face was found: if people are too small to show one, %s", _ADVICE)
        elif not warned:
            _warn_if_small(heights)


def _warn_if_small(heights: list[int]) -> bool:
    many = sum(height < _SMALL_HEIGHT for height in heights) > _MAX_SMALL_SHARE * len(heights)
    if many:
        log.warning("people here are too small for their faces to be found reliably; %s", _ADVICE)
    return many
