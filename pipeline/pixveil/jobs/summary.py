"""What a job reports when it is done."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from pixveil.frame import PERSON, Region
from pixveil.regions.tracks import TrackIndex
from pixveil.storage.gaps import Gap

if TYPE_CHECKING:
    from pixveil.format.notes import Step
    from pixveil.storage.keyless import KeylessReader
    from pixveil.storage.reader import ModeReader
    from pixveil.storage.spans import Span

log = logging.getLogger("pixveil")

_MAX_BOXES = 20_000
_OF_PEOPLE = {PERSON, "head", "face"}


@dataclass
class Summary:
    """The outcome of `protect`, `reveal`, `verify` or a `Writer`.

    Attributes:
        source: The file that was read. For a `Writer`, the file that it wrote.
        target: The file that was written, if any.
        mode: `regions`, `frames`, `sealed`, `stream` or `cover-only`.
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
        spans: In stream mode, what the file holds of each stream: its `file_id`, and its `start`
            and `end` in seconds since that stream began.
        digest: After `verify`, the file's digest in hexadecimal.
        signer: After `verify`, the fingerprint of the key that signed it, if any did.
        signer_name: What the allowed signers call that key. None if none were given.
        opened: After `verify`, whether a secret key was used. If not, `people` is 0, and so is
            `frames` for a sealed file.
        trail: After `verify`, the files that this one was made from, oldest first: each a dict of
            `step`, `file_id`, `digest` and `signer`.
        report: After a checked disclosure, the report that was written beside it.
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
    spans: "list[Span]" = field(default_factory=list)
    digest: str | None = None
    signer: str | None = None
    signer_name: str | None = None
    opened: bool = True
    trail: "list[Step]" = field(default_factory=list)
    report: Path | None = None
    # For a batch's report: each region with its frame's number, unless there were too many.
    boxes: list[tuple[int, Region]] | None = field(default=None, repr=False)
    searched: bool = field(default=True, repr=False)  # False where `people` means nothing
    only_people: bool = field(default=True, repr=False)  # False where it counts plates or cars too
    tracked: bool = field(default=False, repr=False)  # True where one person may count many times

    def warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)
            log.warning("%s: %s", self.source, text)

    def describe(self, reader: "ModeReader | KeylessReader") -> None:
        """Takes over what a reader has learnt of its file."""
        self.spans = reader.spans
        for caution in reader.cautions():
            self.warn(caution)

    def note_boxes(self, frame: int, regions: Sequence[Region]) -> None:
        if self.boxes is not None:
            self.boxes += ((frame, region) for region in regions)
            if len(self.boxes) > _MAX_BOXES:
                self.boxes = None

    def count(self, index: TrackIndex) -> None:
        self.frames, self.people = index.frames, index.people
        self.only_people = index.labels <= _OF_PEOPLE
