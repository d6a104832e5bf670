"""What a user can say about detection."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pixveil.detect.presets import preset_named
from pixveil.errors import UsageError
from pixveil.system.textfile import split_names

ModelChoice = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
"""A catalogue name or a path, or several."""

DEVICES = ("auto", "cpu", "cuda")
VIEWS = ("upright", "left", "right", "upside-down", "fisheye")


@dataclass(frozen=True, slots=True)
class DetectSettings:
    """`model` is a catalogue name or a path, or several; a MOTChallenge file, `boxes`, replaces it.

    Batch ledgers hash these names: never rename one, and let a new one default to None.
    """

    model: str | tuple[str, ...] | None = None
    classes: tuple[str, ...] = ("person",)
    boxes: Path | None = None
    preset: str = "balanced"
    device: str = "auto"
    zones: Path | None = None
    look_ahead: float | None = None
    """The most seconds of video that a frame is held back for; None means 2."""
    threads: int | None = None
    """How many cores the model may use; None means all that the process may."""
    add_boxes: Path | None = None
    """A MOTChallenge file of boxes to hide as well as what is found."""
    view: str | None = None
    """How the camera is mounted; None finds that out."""
    regions: Path | None = None
    """A regions document, which replaces the detector."""

    @classmethod
    def parse(
        cls,
        *,
        model: ModelChoice | None,
        classes: str | Iterable[str],
        boxes: str | os.PathLike[str] | None = None,
        add_boxes: str | os.PathLike[str] | None = None,
        zones: str | os.PathLike[str] | None = None,
        view: str = "auto",
        regions: str | os.PathLike[str] | None = None,
        **others: Any,
    ) -> "DetectSettings":
        """From the words that a user gives, on the command line or in Python."""
        return cls(
            model=_parse_models(model),
            classes=split_names(classes),
            boxes=None if boxes is None else Path(boxes),
            add_boxes=None if add_boxes is None else Path(add_boxes),
            zones=None if zones is None else Path(zones),
            view=None if view == "auto" else view,
            regions=None if regions is None else Path(regions),
            **others,
        )

    @property
    def models(self) -> tuple[str, ...]:
        return (self.model,) if isinstance(self.model, str) else tuple(self.model or ())

    @property
    def files(self) -> list[Path]:
        """The user's own files among the settings, which an output must never replace."""
        return [path for path in (self.boxes, self.add_boxes, self.zones, self.regions) if path]

    @property
    def uses_model(self) -> bool:
        return self.boxes is None and self.regions is None

    def check(self) -> None:
        preset_named(self.preset)
        if not self.classes:
            raise UsageError("no class to hide was given", "name one, as in --classes person")
        if self.boxes is not None and self.model is not None:
            raise UsageError("--boxes replaces the detector", "give --boxes or --model, not both")
        if self.regions is not None and (self.model or self.boxes or self.view):
            raise UsageError("--regions replaces the detector", "drop --model, --boxes and --view")
        if self.device not in DEVICES:
            raise UsageError(f"there is no device {self.device!r}", f"try {', '.join(DEVICES)}")
        if self.view is not None and self.view not in VIEWS:
            raise UsageError(f"there is no view {self.view!r}", f"try auto, {', '.join(VIEWS)}")
        if self.boxes is not None and self.view is not None:
            raise UsageError("--view is for the detector, which --boxes replaces", "drop --view")
        if self.look_ahead is not None and not self.look_ahead >= 0:
            raise UsageError("the look-ahead must be 0 seconds or more")
        if self.threads is not None and self.threads < 1:
            raise UsageError("the detector needs at least one thread")


def _parse_models(given: ModelChoice | None) -> str | tuple[str, ...] | None:
    """One model stays a string, which is how batch ledgers hash it."""
    if isinstance(given, str | os.PathLike):
        return os.fspath(given)
    names = tuple(dict.fromkeys(os.fspath(each) for each in given or ()))
    return names[0] if len(names) == 1 else names or None
