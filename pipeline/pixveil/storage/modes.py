"""The table of modes. Code outside `storage` asks what a mode can do, never which one it is.

A new mode is a number in `format.header`, a folder beside `sealed`, and a row here.
"""

from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from pixveil.errors import BadInput
from pixveil.format.filekey import FileKey
from pixveil.format.header import Header, Mode
from pixveil.storage.header import ProtectedFile
from pixveil.storage.lossless import keyless as lossless_keyless
from pixveil.storage.lossless import read as lossless_read
from pixveil.storage.lossless import reencrypt as lossless_reencrypt
from pixveil.storage.lossless import write as lossless_write
from pixveil.storage.reader import ModeReader
from pixveil.storage.sealed import keyless as sealed_keyless
from pixveil.storage.sealed import reencrypt as sealed_reencrypt
from pixveil.storage.sealed import write as sealed_write
from pixveil.storage.sealed.read import SealedReader
from pixveil.storage.stream import keyless as stream_keyless
from pixveil.storage.stream import write as stream_write
from pixveil.storage.stream.read import StreamReader
from pixveil.storage.verified import SeenRecord, VerifiedRecord
from pixveil.storage.writer import FrameWriter, WritePlan
from pixveil.system.atomic import Output

Reencrypt = Callable[
    [ProtectedFile, Iterator[VerifiedRecord], FileKey, FileKey, Header, Output], None
]
"""Writes a file again, given its records, its old key, and a new key with its header."""


@dataclass(frozen=True, kw_only=True)
class StorageMode:
    name: Mode
    video_suffixes: tuple[str, ...]  # The first is the default, here and below.
    picture_suffixes: tuple[str, ...]
    has_tracks: bool = False  # People are searched for, and stored as regions.
    covers: bool = False  # The public picture is a covered copy, and not ciphertext.
    keeps_original: bool = False  # A key holder gets the source's own bytes.
    keeps_packets: bool = False  # A key holder gets its packets, from any piece of the video.
    encrypts_regions: bool = False  # FF1 changes the regions, and no pixel outside them.
    can_record: bool = False  # It can drop a public frame under load, and lose nothing.
    writer: Callable[[Output, WritePlan, FileKey, Header], AbstractContextManager[FrameWriter]]
    reader: Callable[[Path, FileKey], ModeReader]
    reencrypt: Reencrypt | None  # None, here and below, where each group is a file of its own.
    # These two need no key.
    seen_records: Callable[[ProtectedFile], Generator[SeenRecord]] | None
    last_record: Callable[[ProtectedFile], SeenRecord | None]

    @property
    def suffixes(self) -> tuple[str, ...]:
        return self.video_suffixes + self.picture_suffixes

    def default_suffix(self, *, video: bool) -> str:
        if not (video or self.picture_suffixes):
            raise BadInput(f"{self.name} mode takes no pictures", "use --mode sealed for those")
        return self.video_suffixes[0] if video else self.picture_suffixes[0]


# An output's name selects the first mode that can write it.
_TABLE = (
    StorageMode(
        name=Mode.REGIONS,
        video_suffixes=(".mkv",),
        picture_suffixes=(".png",),
        has_tracks=True,
        encrypts_regions=True,
        writer=lossless_write.open_writer,
        reader=lossless_read.open_reader,
        reencrypt=lossless_reencrypt.reencrypt,
        seen_records=lossless_keyless.seen_records,
        last_record=lossless_keyless.last_record,
    ),
    StorageMode(
        name=Mode.FRAMES,
        video_suffixes=(".mkv",),
        picture_suffixes=(".png",),
        writer=lossless_write.open_writer,
        reader=lossless_read.open_reader,
        reencrypt=lossless_reencrypt.reencrypt,
        seen_records=lossless_keyless.seen_records,
        last_record=lossless_keyless.last_record,
    ),
    StorageMode(
        name=Mode.SEALED,
        video_suffixes=(".mp4",),
        picture_suffixes=(".jpg", ".jpeg", ".png"),
        has_tracks=True,
        covers=True,
        keeps_original=True,
        can_record=True,
        writer=sealed_write.open_writer,
        reader=SealedReader,
        reencrypt=sealed_reencrypt.reencrypt,
        seen_records=sealed_keyless.seen_records,
        last_record=sealed_keyless.last_record,
    ),
    StorageMode(
        name=Mode.STREAM,
        video_suffixes=(".mp4", ".mkv", ".ts"),
        picture_suffixes=(),
        has_tracks=True,
        covers=True,
        keeps_packets=True,
        can_record=True,
        writer=stream_write.open_writer,
        reader=StreamReader,
        reencrypt=None,
        seen_records=None,
        last_record=stream_keyless.last_record,
    ),
)
MODES = {mode.name: mode for mode in _TABLE}
VIDEO_SUFFIXES = {suffix for mode in _TABLE for suffix in mode.video_suffixes}
PICTURE_SUFFIXES = {suffix for mode in _TABLE for suffix in mode.picture_suffixes}


def mode_of(key: FileKey) -> StorageMode:
    return MODES[key.core.mode]


def reader_for(path: Path, key: FileKey) -> ModeReader:
    return mode_of(key).reader(path, key)
