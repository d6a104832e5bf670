"""Takes the regions from a regions document, in place of a detector."""

import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from pixveil.errors import BadInput
from pixveil.frame import Frame, Region
from pixveil.regions.document import Clip, Document, Timeline
from pixveil.regions.finder import VideoFile


class DocumentFinder:
    device = "none"

    def __init__(self, clip: Clip, name: str) -> None:
        """`name` is the document's, for summaries and errors."""
        self.model = f"regions from {name}"
        self.clip, self._name = clip, name

    def find(
        self, frames: Iterable[Frame], file: VideoFile | None = None
    ) -> Iterator[tuple[Frame, list[Region]]]:
        clip, timeline = self.clip, Timeline(self.clip)
        for frame in frames:
            number = clip.number_of(frame)
            if number is None or (frame.width, frame.height) != (clip.width, clip.height):
                raise BadInput(
                    f"{self._name} does not describe frame {frame.index} of {clip.name}",
                    "decoders can disagree on a damaged file; protect it without --regions",
                )
            yield frame, clip.regions(timeline.at(number))


def source_hash(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from error


def clip_for(document: Document, source: Path, name: str) -> Clip:
    """The clip that has the source's hash, wherever the file now lies. `name` is the document's."""
    digest = source_hash(source)
    same = [clip for clip in document.clips if clip.sha256 == digest]
    if not same:
        changed = any(Path(clip.name).name == source.name for clip in document.clips)
        cause = "has changed since" if changed else "is not among the files for which"
        raise BadInput(f"{source} {cause} {name} was written", "run detect on it again")
    # Two copies of one file may have been corrected apart.
    parts = source.absolute().parts
    named = [c for c in same if parts[-len(Path(c.name).parts) :] == Path(c.name).parts]
    return max(named, key=lambda clip: len(clip.name), default=same[0])
