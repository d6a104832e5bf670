"""Finds every record of a damaged file that still verifies."""

import io
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import BinaryIO

from pixveil.errors import DamagedFile, WrongKey
from pixveil.format import wire
from pixveil.format.filekey import FileKey
from pixveil.format.header import Mode
from pixveil.format.records import open_record
from pixveil.keys import identities as keys
from pixveil.media.containers import matroska
from pixveil.media.containers.spliced import Spliced
from pixveil.media.info import MediaInfo, Opener
from pixveil.media.source import open_file
from pixveil.media.video.write import Coding, VideoWriter
from pixveil.storage.reader import VerifiedRecord, open_block, open_picture, stray_headers


def find_key(path: Path, identities: Sequence[keys.Identity], backend: str) -> FileKey:
    """Unlocks any intact copy of the header."""
    failure: Exception = DamagedFile("no copy of the header survives, so nothing can be decrypted")
    tried = None
    with open_file(path) as file:
        for header in stray_headers(file):
            if header != tried:
                try:
                    return FileKey.unlock(header, identities, backend)
                except (WrongKey, DamagedFile) as error:
                    failure, tried = error, header
    raise failure


def intact_records(path: Path, key: FileKey) -> Generator[VerifiedRecord]:
    """Yields the records that verify on their own, in rising order."""
    read = _sealed if key.core.mode == Mode.SEALED else _video if key.core.video else _picture
    next_index = 0
    with open_file(path) as file, closing(read(path, file, key)) as candidates:
        for opened in candidates:
            if opened.record.index >= next_index:
                next_index = opened.record.index + 1
                yield opened


def open_video(path: Path, key: FileKey) -> matroska.MatroskaReader:
    """A reader of the frames, even if what precedes them is damaged."""
    try:
        return matroska.MatroskaReader(lambda: open_file(path))
    except DamagedFile:
        if (opener := _with_fresh_head(path, key)) is None:
            raise
        return matroska.MatroskaReader(opener)


def _sealed(path: Path, file: BinaryIO, key: FileKey) -> Generator[VerifiedRecord]:
    for body in wire.scan(file, wire.RECORD):
        with suppress(DamagedFile):
            yield VerifiedRecord(open_record(key, body))


def _picture(path: Path, file: BinaryIO, key: FileKey) -> Generator[VerifiedRecord]:
    with suppress(DamagedFile):
        yield open_picture(file, key, None)


def _video(path: Path, file: BinaryIO, key: FileKey) -> Generator[VerifiedRecord]:
    found = False
    for opened in _blocks(lambda: open_file(path), key):
        found = True
        yield opened
    # The damage is then before the frames, in a part that the core lets us write again.
    if not found and (opener := _with_fresh_head(path, key)):
        yield from _blocks(opener, key)


def _with_fresh_head(path: Path, key: FileKey) -> Opener | None:
    with open_file(path) as file:
        if (start := matroska.first_cluster(file)) is None:
            return None
    head = _fresh_head(key)
    return lambda: Spliced.open(head, open_file(path), start)


def _blocks(opener: Opener, key: FileKey) -> Iterator[VerifiedRecord]:
    with suppress(DamagedFile), closing(matroska.MatroskaReader(opener)) as reader:
        for block in reader.blocks():
            with suppress(DamagedFile):
                yield open_block(reader, block, key, None)


def _fresh_head(key: FileKey) -> bytes:
    core, buffer = key.core, io.BytesIO()
    info = MediaInfo(core.width, core.height, core.layout, video=True)
    coding = Coding.NOISE if core.mode == Mode.FRAMES else Coding.LOSSLESS
    with VideoWriter(buffer, "matroska", info, coding, muxer_options={"live": "1"}) as video:
        video.start()
    return buffer.getvalue()
