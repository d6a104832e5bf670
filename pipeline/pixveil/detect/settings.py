"""What the jobs see of detection: settings, and a finder made from them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from pixveil.detect.presets import preset_named
from pixveil.errors import UsageError
from pixveil.frame import Frame, Region

_DEVICES = ("auto", "cpu", "cuda")


@dataclass(frozen=True, slots=True)
class DetectSettings:
    """`model` is a catalogue name or a path; `boxes` is a MOTChallenge file that replaces it."""

    model: str | None = None
    classes: tuple[str, ...] = ("person",)
    boxes: Path | None = None
    preset: str = "balanced"
    device: str = "auto"
    zones: Path | None = None
    look_ahead: float | None = None
    """The most seconds of video that a frame is held back for; None means 2."""
    threads: int | None = None
    """How many cores the model may use; None means all that the process may."""


class Finder(Protocol):
    @property
    def model(self) -> str:
        """Where the regions come from, as the closing summary names it."""

    @property
    def device(self) -> str:
        """What the model runs on."""

    def find(self, frames: Iterable[Frame]) -> Iterator[tuple[Frame, list[Region]]]:
        """Yields every frame of one clip once, in order, with the regions to hide in it.

        The look-ahead is bounded, and a frame is not read again after it has been yielded.
        """


def open_finder(settings: DetectSettings, *, video: bool) -> Finder:
    """Does everything that can fail before the first frame: fetching, loading, the self-test."""
    from pixveil.regions.capping import CappedFinder
    from pixveil.regions.zones import ZonedFinder, read_zones

    _check(settings)
    zones = None if settings.zones is None else read_zones(Path(settings.zones))
    finder: Finder
    if settings.boxes is not None:
        from pixveil.regions.boxes import BoxesFinder

        finder = BoxesFinder(Path(settings.boxes), video=video)
    else:
        from pixveil.detect.finder import load_finder

        finder = load_finder(settings, video=video)
    if zones:
        finder = ZonedFinder(finder, zones)
    # A boxes file on its own is followed to the letter, or refused.
    return finder if settings.boxes is not None and not zones else CappedFinder(finder)


def _check(settings: DetectSettings) -> None:
    preset_named(settings.preset)
    if not settings.classes:
        raise UsageError("no class to hide was given", "name one, as in --classes person")
    if settings.boxes is not None and settings.model is not None:
        raise UsageError("--boxes replaces the detector", "give --boxes or --model, not both")
    if settings.device not in _DEVICES:
        raise UsageError(f"there is no device {settings.device!r}", f"try {', '.join(_DEVICES)}")
    if settings.look_ahead is not None and not settings.look_ahead >= 0:
        raise UsageError("the look-ahead must be 0 seconds or more")
    if settings.threads is not None and settings.threads < 1:
        raise UsageError("the detector needs at least one thread")
