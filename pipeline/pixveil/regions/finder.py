"""What the jobs know of detection: something that gives each frame its regions."""

from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from typing import Protocol

from pixveil.frame import Frame, Region


@dataclass(frozen=True, slots=True)
class VideoFile:
    """Where a clip's frames come from, for a finder that reads ahead of the job."""

    path: Path
    opencv: bool = True
    """As the job opened it: decoders can disagree on the frames of a damaged file."""
    abandoned: Event = field(default_factory=Event)
    """Set by a job that gives up, so that it need not wait for the look-ahead to fill."""
    decoder: str | None = None
    """The hardware decoder that the job uses."""

    def stop_if_abandoned(self) -> None:
        if self.abandoned.is_set():
            raise CancelledError


class Finder(Protocol):
    @property
    def model(self) -> str:
        """Where the regions come from, as the closing summary names it."""

    @property
    def device(self) -> str:
        """What the model runs on."""

    def find(
        self, frames: Iterable[Frame], file: VideoFile | None = None
    ) -> Iterator[tuple[Frame, list[Region]]]:
        """Yields every frame of one clip once, in order, with the regions to hide in it.

        The look-ahead is bounded, and a frame is not read again after it has been yielded.
        With the `file` that the frames come from, it can be much longer.
        """
