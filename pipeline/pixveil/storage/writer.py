"""How a file of any mode is written: frames are pushed to it, one at a time."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from pixveil.format.filekey import FileKey
from pixveil.format.header import Core, Header
from pixveil.format.stream import Keep
from pixveil.frame import Frame, Region
from pixveil.media.info import Crop, MediaInfo, Opener
from pixveil.media.video.encode import DEFAULT_QUALITY
from pixveil.media.video.write import Extras
from pixveil.regions.cover import Cover

NewKey = Callable[[Core], tuple[FileKey, Header]]
"""Makes a random key for a core, and the header that wraps it for the recipients."""


class FrameWriter(Protocol):
    """A context manager gives one. Its file is finished only if the block ends without an error."""

    def write(self, frame: Frame, regions: Sequence[Region]) -> None:
        """Hides `regions` in the frame's own memory, which the caller must not use again."""

    def write_side(self, packets: Iterable[bytes]) -> None:
        """Takes the sound and subtitles that play up to the next frame, or after the last."""


@dataclass(frozen=True)
class PublicMetadata:
    """What the public part holds beside its pixels."""

    blobs: dict[str, bytes] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    sound_tracks: list[int] = field(default_factory=list)
    profile: bytes | None = None  # The colours need it, but it may not be published as it is.
    muted_tracks: list[int] = field(default_factory=list)  # public only as copies, in sound_tracks

    def as_extras(self) -> Extras:
        return Extras(self.blobs, self.tags, sound_only=True, skipped=self.muted_tracks)


@dataclass(frozen=True, kw_only=True)
class WritePlan:
    """All that a writer knows before the first frame."""

    target: Path  # the output's final name
    info: MediaInfo
    description: dict[str, Any]  # the name, size and model of the SOURCE field
    warn: Callable[[str], None]
    blobs: dict[str, bytes] = field(default_factory=dict)  # metadata to keep encrypted
    public: PublicMetadata = field(default_factory=PublicMetadata)
    original: Opener | None = None  # for a mode that keeps it
    # These are for a mode that covers.
    cover: Cover = Cover.FILL
    quality: int = DEFAULT_QUALITY
    quick: bool = False  # whether speed matters more than size
    encoder: str | None = None  # a hardware one, in place of x264
    crop: Crop | None = None  # the part that players show
    normalised: bool = False  # whether the samples were scaled to 16 bits when they were read
    # These are for a mode that keeps packets.
    new_key: NewKey | None = None
    keep: Keep | None = None
    codec: str | None = None
    pad_to: int | None = None

    @property
    def suffix(self) -> str:
        return self.target.suffix.lower()
