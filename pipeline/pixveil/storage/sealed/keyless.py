"""Reads the records of a sealed file without a key."""

from collections.abc import Generator, Iterator
from typing import BinaryIO

from pixveil.errors import DamagedFile
from pixveil.format import wire
from pixveil.format.records import parse_record
from pixveil.format.sealed import SealedChecker
from pixveil.media.containers.parts import Part
from pixveil.storage.header import Container, ProtectedFile, read_item
from pixveil.storage.verified import SeenRecord


def seen_records(protected: ProtectedFile) -> Generator[SeenRecord]:
    checker = SealedChecker()
    with protected.open() as file:
        for body, position in record_bodies(protected, file, checker):
            record = parse_record(protected.header.core, body)
            public = checker.add_unopened(record, signed=bool(protected.header.core.signer))
            yield SeenRecord(record, public, position)


def last_record(protected: ProtectedFile) -> SeenRecord | None:
    last: Part | None = None
    with protected.open() as file:
        for part in protected.parts(file):
            last = last if part.public else part
        if last is None or not (item := read_item(file, last)).startswith(wire.RECORD):
            return None
    return SeenRecord(parse_record(protected.header.core, item[wire.ITEM_PREFIX :]), b"", 0)


def record_bodies(
    protected: ProtectedFile, file: BinaryIO, checker: SealedChecker
) -> Iterator[tuple[bytes, int]]:
    """Yields each record with the offset of its end, and gives every other part to `checker`."""
    if protected.header.core.video:
        protected.require(Container.MP4)
    else:
        protected.require(Container.JPEG, Container.PNG)
    header = bytes(protected.header)
    for part in protected.parts(file):
        if part.public:
            checker.add_public(part.pieces(file))
            continue
        match list(wire.items(read_item(file, part))):
            case [(wire.HEADER, body)] if body == header:
                checker.add_header()
            case [(wire.RECORD, body)]:
                yield body, part.offset + part.length
            case _:
                raise DamagedFile("the encrypted part was altered")
