"""What the jobs know of detection: something that gives each frame its regions."""

from collections.abc import Iterable, Iterator
from typing import Protocol

from pixveil.frame import Frame, Region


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
