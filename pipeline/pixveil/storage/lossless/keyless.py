"""Reads the records of a `regions` or `frames` file without a key."""

from collections import deque
from collections.abc import Generator
from contextlib import closing, suppress

from pixveil.errors import DamagedFile
from pixveil.format.records import parse_record
from pixveil.media.containers import matroska
from pixveil.media.containers.matroska import Block, MatroskaReader
from pixveil.storage.header import Container, ProtectedFile
from pixveil.storage.lossless.public import block_part, check_container
from pixveil.storage.lossless.read import picture_tag, record_in, stored_picture
from pixveil.storage.verified import SeenRecord


def seen_records(protected: ProtectedFile) -> Generator[SeenRecord]:
    header, core = protected.header, protected.header.core
    protected.require(Container.MATROSKA if core.video else Container.PNG)
    with protected.open() as file:
        if not core.video:
            public = bytes(picture_tag(file))
            envelope, stored = stored_picture(file, core)
            record = parse_record(core, record_in(envelope, header), stored)
            yield SeenRecord(record, public, protected.size)
            return
        matroska.check_length(file)
        sound = _sound_digests(protected)
        with closing(MatroskaReader(protected.open)) as video:
            for number, block in enumerate(video.blocks(), 1):
                try:
                    yield _seen(protected, video, block, sound)
                except DamagedFile as error:
                    raise DamagedFile(f"frame {number}: {error}") from None
        check_container(file, core)


def last_record(protected: ProtectedFile) -> SeenRecord | None:
    """Decodes only the last group of pictures, unless the file cannot be sought in."""
    if not protected.header.core.video:
        return next(seen_records(protected))
    with suppress(DamagedFile), closing(MatroskaReader(protected.open)) as video:
        video.seek(video.seconds)
        if last := deque((_seen(protected, video, b, []) for b in video.blocks()), maxlen=1):
            return last[0]
    return next(iter(deque(seen_records(protected), maxlen=1)), None)


def _seen(
    protected: ProtectedFile, video: MatroskaReader, block: Block, sound: list[bytes]
) -> SeenRecord:
    core = protected.header.core
    stored = video.decode(block, (core.width, core.height), core.layout)
    record = parse_record(core, record_in(block.envelope, protected.header), stored)
    if block.seconds is None:
        raise DamagedFile("its time was altered")
    public = block_part(block.seconds, sound, last=record.is_last)
    return SeenRecord(record, public, block.packet.pos or 0)


def _sound_digests(protected: ProtectedFile) -> list[bytes]:
    """Takes a pass of its own, since sound may lie after the last frame."""
    with closing(MatroskaReader(protected.open)) as video:
        first, *others = video.track_types
        if first != "video" or set(others) - {"audio"}:
            raise DamagedFile("a track was added or removed")
        if others:
            deque(video.blocks(), maxlen=0)
        return video.sound_digests()
