"""One group as a key holder reads it: its records checked, and its contents joined."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

from pixveil.errors import DamagedFile
from pixveil.format import stream
from pixveil.format.filekey import FileKey
from pixveil.format.header import NO_DIGEST, Core, needs_later_release
from pixveil.format.record_body import Contents, FrameEntry
from pixveil.format.records import Flag, Record, open_record
from pixveil.format.stream import ContentsJoiner, Envelope, Keep, StoredPacket
from pixveil.frame import SECOND
from pixveil.media.info import Crop, MediaInfo
from pixveil.media.video import side_streams
from pixveil.media.video.packets import CODECS, CodedTrack
from pixveil.storage.stream.pictures import Picture

_MAX_GRID = 64


@dataclass(frozen=True)
class Description:
    """What a group's SOURCE and blobs say."""

    info: MediaInfo
    track: CodedTrack
    side_tracks: bytes | None
    crop: Crop
    grid: int

    @classmethod
    def parse(cls, core: Core, source: dict[str, Any], blobs: dict[str, bytes]) -> "Description":
        try:
            numerator, denominator = source["time_base"]
            crop = Crop(*(source.get("crop") or (0, 0, core.width, core.height)))
            grid, configuration = source.get("grid") or 1, blobs[stream.VIDEO_BLOB]
            valid = (
                all(type(number) is int for number in (numerator, denominator, grid, *crop))
                and 0 < min(numerator, denominator) <= max(numerator, denominator) < 1 << 31
                and 0 <= crop.left < crop.right <= core.width
                and 0 <= crop.top < crop.bottom <= core.height
                and 0 < grid <= _MAX_GRID
            )
        except (KeyError, TypeError, ValueError):
            valid = False
        if not valid:
            raise DamagedFile("the description of the source is malformed")
        track = CodedTrack.from_json(source.get("video"), configuration)
        if track.codec not in CODECS:
            raise needs_later_release(f"the codec {track.codec[:20]!r}")
        size, time_base = (core.width, core.height), Fraction(numerator, denominator)
        info = MediaInfo.from_json(source, size, core.layout, True, time_base)
        return cls(info, track, blobs.get(side_streams.TEMPLATE), crop, grid)


class Place(NamedTuple):
    """Where a group lies in its file."""

    core: Core
    number: int  # of its first picture
    shift: int  # microseconds from its stream's clock to the file's
    time: int  # of its first picture, on the file's clock
    seek_time: int | None  # the container's time for it


class Group:
    """Gives times on the file's clock, and numbers frames by their place in the file."""

    def __init__(self, key: FileKey, place: Place, *, follows: bool, after_loss: bool) -> None:
        self.key, self.place = key, place
        self.follows = follows  # whether its stream's group before it was read to its end
        self.after_loss = after_loss  # whether something had to be skipped just before it
        self.last: Record | None = None
        self._joiner = ContentsJoiner(key.core)
        self._source: dict[str, Any] = {}
        self._blobs: dict[str, bytes] = {}
        self._frames = 0

    @cached_property
    def description(self) -> Description:
        """Whole by the time of the first frame or packet."""
        return Description.parse(self.key.core, self._source, self._blobs)

    @property
    def has_unfinished_field(self) -> bool:
        return not self._joiner.is_between_fields

    def has_sound_of(self, template: bytes | None) -> bool:
        """Whether its sound can go into the tracks of another group's template."""
        own = self.description.side_tracks
        return own == template or bool(own and template and side_streams.are_alike(own, template))

    def add(self, envelope: Envelope) -> tuple[Contents, list[StoredPacket]]:
        """The fields that the next record finishes, and apart from them its packets."""
        record, last = open_record(self.key, envelope.record, envelope.stored), self.last
        expected = (last.index + 1, last.digest) if last else (0, NO_DIGEST)
        if (record.index, record.previous) != expected or (last and last.is_last):
            raise DamagedFile("a picture is missing or out of place")
        contents = self._joiner.add(record.contents.original)
        if record.flag != Flag.MORE and self.has_unfinished_field:
            raise DamagedFile("a group's contents are malformed")
        self._source = self._source or contents.source or {}
        if not self._frames:
            self._blobs |= {
                name: blob
                for name, blob in contents.blobs.items()
                if name in (stream.VIDEO_BLOB, side_streams.TEMPLATE)
            }
        shift = Fraction(self.place.shift, SECOND)
        frames = [self._moved(entry, shift) for entry in contents.frames]
        packets = [StoredPacket.parse(packet).later(shift) for packet in contents.packets]
        time_bases = {entry.time_base for entry in frames}
        time_bases |= {each.time_base for each in packets if each.track == stream.VIDEO_TRACK}
        if time_bases and time_bases != {self.description.info.time_base}:
            raise DamagedFile("a group's contents are malformed")
        self.last = record
        return replace(contents, frames=frames, packets=[]), packets

    def _moved(self, entry: FrameEntry, shift: Fraction) -> FrameEntry:
        ticks, index = round(shift / entry.time_base), self.place.number + self._frames
        self._frames += 1
        source_pts = None if entry.source_pts is None else entry.source_pts + ticks
        return replace(entry, index=index, pts=max(0, entry.pts + ticks), source_pts=source_pts)


class Opened(NamedTuple):
    """A picture whose record has passed its check."""

    group: Group
    picture: Picture
    number: int  # in the file
    end: int  # microseconds on the file's clock
    keep: Keep
    record: Record
    contents: Contents
    packets: list[StoredPacket]
