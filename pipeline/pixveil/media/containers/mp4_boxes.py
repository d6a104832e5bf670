"""Reads what FFmpeg does not report of an MP4 or MOV source: edits, crop and vendors' boxes."""

import os
import struct
from collections.abc import Iterator
from fractions import Fraction
from typing import BinaryIO, NamedTuple

from pixveil.media.containers import mp4
from pixveil.media.info import Crop

_VISUAL_SAMPLE_ENTRY = 78  # bytes before its child boxes
_PADDING_PROBE_BYTES = 1 << 16  # of padding that are searched for hidden data
_GPS_PROBE_BYTES = 16 << 20  # searched for GPS; dashcams write a block every second
_PADDING_BOXES = {b"free", b"skip", b"wide"}
_MUXER_SIGNATURE = b"IsoMedia File Produced"  # GPAC's, in a padding box
# The boxes that only describe the tracks, or that FFmpeg reads as tags, by their parent.
_ORDINARY = {
    parent: set(kinds.encode("latin-1").split())
    for parent, kinds in {
        b"": "ftyp styp moov mdat moof mfra sidx ssix prft pdin pnot",
        b"moov": "mvhd iods trak mvex udta meta cmov",
        b"trak": "tkhd tref trgr edts mdia tapt load udta meta",
        b"udta": "meta name chpl loci kind hnti hinf tsrp WLOC LOOP SelO AllF "
        "©ART ©alb ©aut ©cmt ©com ©cpy ©day ©dir ©enc ©fmt ©gen ©grp ©inf ©key ©lyr ©mak ©mod "
        "©nam ©prd ©req ©src ©swr ©too ©wrt ©xyz",
    }.items()
}


class Box(NamedTuple):
    """`start` and `end` are the offsets of its contents."""

    kind: bytes
    start: int
    end: int


class Edit(NamedTuple):
    """One entry of an edit list (ISO/IEC 14496-12). Times are in seconds."""

    start: Fraction | None  # in the track's media; None for a pause
    duration: Fraction | None  # None for all the rest
    speed: Fraction


class Movie:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._root = Box(b"", 0, file.seek(0, os.SEEK_END))

    @property
    def tick(self) -> Fraction:
        """The seconds to which the durations of edits are rounded."""
        return Fraction(1, self._after_dates(self._find(self._root, b"moov", b"mvhd")) or 1)

    def has_track(self, track_id: int) -> bool:
        """FFmpeg also finds tracks in an index that is compressed or damaged."""
        return self._track(track_id) is not None

    def edits(self, track_id: int) -> list[Edit]:
        track = self._track(track_id)
        if not (data := self._read(self._find(track, b"edts", b"elst"))):
            return []
        media_scale = self._after_dates(self._find(track, b"mdia", b"mdhd"))
        row = struct.Struct(">Qqi" if data[0] else ">Iii")
        count = min(int.from_bytes(data[4:8]), max(0, len(data) - 8) // row.size)
        tick = self.tick
        return [
            Edit(
                Fraction(start, media_scale or 1 / tick) if start >= 0 else None,
                # A fragmented file's length is unknown when its edit list is written.
                duration * tick if duration or number < count else None,
                Fraction(speed, 1 << 16),
            )
            for number, (duration, start, speed) in enumerate(
                row.iter_unpack(data[8 : 8 + count * row.size]), 1
            )
        ]

    def crop(self, track_id: int, width: int, height: int) -> Crop:
        """The clean aperture, which is given as a size and an offset from the centre."""
        table = self._find(self._track(track_id), b"mdia", b"minf", b"stbl", b"stsd")
        entry = table and next(self._children(table, skip=8), None)
        boxes = self._children(entry, skip=_VISUAL_SAMPLE_ENTRY) if entry else ()
        data = self._read(next((box for box in boxes if box.kind == b"clap"), None))
        ratios = list(struct.iter_unpack(">iI", data[:32])) if len(data) >= 32 else []
        if not ratios or not all(denominator for _, denominator in ratios):
            return Crop(0, 0, width, height)
        shown_width, shown_height, x, y = (Fraction(*ratio) for ratio in ratios)
        left, top = int(x + (width - shown_width) / 2), int(y + (height - shown_height) / 2)
        return Crop(left, top, left + round(shown_width), top + round(shown_height))

    def mutes_sound(self) -> bool:
        """Whether a sound track has no volume, or all are switched off, as alternatives may be."""
        movie = self._find(self._root, b"moov")
        headers = [
            self._read(self._find(track, b"tkhd"), 64)
            for track in (self._children(movie) if movie else ())
            if track.kind == b"trak"
            and self._read(self._find(track, b"mdia", b"hdlr"), 12)[8:] == b"soun"
        ]
        volumes = [data[48:50] if data.startswith(b"\1") else data[36:38] for data in headers]
        enabled = [int.from_bytes(data[1:4]) & 1 for data in headers]
        return bytes(2) in volumes or (bool(enabled) and not any(enabled))

    def vendor_data(self) -> list[str]:
        """Names what the file holds outside its tracks and tags."""
        start = self._read(self._root, _GPS_PROBE_BYTES)
        kinds = set(self._unusual(self._root))
        if mp4.is_marked(start):  # These hold its own envelopes.
            kinds.discard(b"uuid")
        found = []
        if kinds:
            names = sorted(repr(kind.decode("latin-1")) for kind in kinds)
            found.append(f"the data in its MP4 boxes {', '.join(names)}")
        if b"freeGPS " in start:  # They lie among the frames, often with no index.
            found.append("its GPS blocks")
        end = max((box.end for box in self._children(self._root)), default=0)
        if self._read(self._root._replace(start=end), _PADDING_PROBE_BYTES).strip(b"\0\xff"):
            found.append("the data after its last MP4 box")
        return found

    def _unusual(self, parent: Box) -> Iterator[bytes]:
        for box in self._children(parent):
            if box.kind in _PADDING_BOXES:
                data = self._read(box, _PADDING_PROBE_BYTES).strip(b"\0\xff ")
                if data and not data.startswith(_MUXER_SIGNATURE):
                    yield box.kind
            elif box.kind not in _ORDINARY[parent.kind]:
                yield box.kind
            elif box.kind in _ORDINARY:
                yield from self._unusual(box)

    def _track(self, track_id: int) -> Box | None:
        movie = self._find(self._root, b"moov")
        for box in self._children(movie) if movie else ():
            if box.kind == b"trak" and self._after_dates(self._find(box, b"tkhd")) == track_id:
                return box
        return None

    def _after_dates(self, header: Box | None) -> int:
        """The time scale of an `mvhd` or `mdhd`, or the track id of a `tkhd`."""
        data = self._read(header, 24)
        return int.from_bytes(data[20:24] if data.startswith(b"\1") else data[12:16])

    def _find(self, box: Box | None, *path: bytes) -> Box | None:
        for kind in path:
            box = box and next((child for child in self._children(box) if child.kind == kind), None)
        return box

    def _children(self, parent: Box, skip: int = 0) -> Iterator[Box]:
        """Stops at the first thing that is not a box."""
        position = parent.start + skip
        while len(head := self._read(parent._replace(start=position), 16)) >= 8:
            size, kind, start = int.from_bytes(head[:4]), head[4:8], position + 8
            if size == 1:
                size, start = int.from_bytes(head[8:]), position + 16
            end = position + size if size else parent.end
            if kind == b"mdat":  # A recording may be cut short.
                end = min(end, parent.end)
            if not start <= end <= parent.end or min(kind) < 0x20:
                return
            yield Box(kind, start, end)
            position = end

    def _read(self, box: Box | None, limit: int = 1 << 24) -> bytes:
        if box is None:
            return b""
        self._file.seek(box.start)
        return self._file.read(min(box.end - box.start, limit))
