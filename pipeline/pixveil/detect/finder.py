"""What the jobs see of detection: settings, and a finder made from them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from pixveil.errors import UsageError
from pixveil.frame import Frame, Region


@dataclass(frozen=True, slots=True)
class Settings:
    """`model` is a catalogue name or a path; `boxes` is a MOTChallenge file that replaces it."""

    model: str | None = None
    classes: tuple[str, ...] = ("person",)
    boxes: Path | None = None
    preset: str = "balanced"
    device: str = "auto"
    zones: Path | None = None
    look_ahead: float | None = None
    """The most seconds of video that a frame is held back for; None leaves it to the preset."""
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


def open_finder(settings: Settings, *, video: bool) -> Finder:
    """Does everything that can fail before the first frame: fetching, loading, the self-test."""
    if not settings.classes:
        raise UsageError("no class to hide was given", "name one, as in --classes person")
    if settings.boxes is not None:
        if settings.model is not None:
            raise UsageError("--boxes replaces the detector", "give --boxes or --model, not both")
        from pixveil.detect.boxes import BoxesFinder

        return BoxesFinder(Path(settings.boxes))

    from pixveil.detect.loading import load_model
    from pixveil.detect.scanning import ModelFinder

    return ModelFinder(load_model(settings.model, video=video), settings.classes, video=video)
