"""Records and frames that have passed their check."""

from collections.abc import Callable, Collection
from fractions import Fraction
from typing import NamedTuple

from pixveil.errors import DamagedFile
from pixveil.format import pixels
from pixveil.format.filekey import FileKey
from pixveil.format.record_body import FrameEntry
from pixveil.format.records import ClearRecord, Record
from pixveil.frame import Frame, Pixels
from pixveil.media.info import MediaInfo
from pixveil.regions.cover import apply_cover, others


class SeenRecord(NamedTuple):
    """A record as it is read without a key."""

    record: ClearRecord
    public: bytes  # what a signature covers beside it
    position: int  # in the file, for progress


class VerifiedRecord(NamedTuple):
    """A record, and the frame that it vouches for, still encrypted."""

    record: Record
    stored: Pixels | None = None
    public: bytes = b""  # what a signature covers beside it; set by `records` alone

    @property
    def entry(self) -> FrameEntry:
        return self.record.contents.frames[0]

    def decrypted(self, key: FileKey) -> Frame:
        """Decrypts in place, so call it once."""
        assert self.stored is not None
        pixels.decrypt(key, self.record.index, self.stored, self.entry.regions)
        return self.entry.frame(self.stored)

    def tracks(self, member: str) -> list[int]:
        """The side tracks that a member of the SOURCE field lists."""
        listed = (self.record.contents.source or {}).get(member) or []
        if not isinstance(listed, list) or not all(isinstance(track, int) for track in listed):
            raise DamagedFile("the description of the source is malformed")
        return listed

    @property
    def muted_copies(self) -> list[int]:
        """The side tracks that the source did not have: they were made for the public part."""
        return self.tracks("public_sound") if self.tracks("muted_sound") else []

    def info(self, key: FileKey) -> MediaInfo:
        core, stored = key.core, self.record.contents.source or {}
        time_base = self.entry.time_base if self.record.contents.frames else Fraction(1, 1000)
        size = core.width, core.height
        return MediaInfo.from_json(stored, size, core.layout, core.video, time_base)


class VerifiedFrame(NamedTuple):
    """A frame that is decrypted only if it is wanted."""

    entry: FrameEntry
    plain: Callable[[], Pixels]  # decrypts into memory of its own
    stored: Pixels | None = None  # the ciphertext, in the modes that have one to show
    follows: bool = True  # whether nothing was lost since the frame yielded before

    def showing(self, tracks: Collection[int] | None) -> Pixels:
        """Everyone for None, only those of `tracks`, and for none of them the protected frame."""
        if tracks is not None and not tracks and self.stored is not None:
            return self.stored
        plain = self.plain()
        if tracks is not None:
            apply_cover(plain, others(self.entry.regions, tracks))
        return plain
