"""What a job reports when it is done."""

import logging
from dataclasses import dataclass, field
from pathlib import Path

from pixveil.regions.tracks import TrackIndex
from pixveil.storage.gaps import Gap

log = logging.getLogger("pixveil")


@dataclass
class Summary:
    """The outcome of `protect`, `reveal`, `verify` or a `Writer`.

    Attributes:
        source: The file that was read. For a `Writer`, the file that it wrote.
        target: The file that was written, if any.
        mode: `regions`, `frames`, `sealed` or `cover-only`.
        cipher: The block cipher, such as `pipo-128`.
        backend: What ran the cipher, such as `avx2`.
        model: Where the regions came from.
        device: What the model ran on.
        frames: How many frames there were.
        people: How many tracks; where there are none, the most people in one frame.
        seconds: How long the job took.
        warnings: What you should know before you use the output. They are logged too.
        damage: After a salvage, what was wrong with the file. Otherwise None.
        gaps: After a salvage, what is missing: each has a `unit` ("frames" or "bytes"), a `start`
            counted from 0, and an exclusive `stop`, which is None at the end of the file.
    """

    source: Path
    target: Path | None = None
    mode: str = ""
    cipher: str | None = None
    backend: str | None = None
    model: str | None = None
    device: str | None = None
    frames: int = 0
    people: int = 0
    seconds: float = 0.0
    warnings: list[str] = field(default_factory=list)
    damage: str | None = None
    gaps: list[Gap] = field(default_factory=list)
    searched: bool = field(default=True, repr=False)  # False where `people` means nothing

    def warn(self, text: str) -> None:
        self.warnings.append(text)
        log.warning("%s: %s", self.source, text)

    def count(self, index: TrackIndex) -> None:
        self.frames, self.people = index.frames, index.people
