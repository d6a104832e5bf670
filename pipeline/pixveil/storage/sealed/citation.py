"""Ties a recording to the one before it in its folder, by saying where that one had got to."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from pixveil.errors import TruncatedFile
from pixveil.format import wire
from pixveil.format.header import NO_DIGEST
from pixveil.format.records import Flag, sealed_link
from pixveil.media.containers import mp4
from pixveil.storage.header import ProtectedFile, read_item


class Citation(NamedTuple):
    """The `after` member of a `start` event."""

    stream: str  # in hexadecimal, like `digest`
    segment: int
    records: int
    digest: str | None  # of the last of those records; release 0.1.0 wrote none

    @property
    def place(self) -> tuple[str, int]:
        return self.stream, self.segment


def cite(path: Path) -> Citation:
    """Needs no key. A segment that is cut short is cited up to its last whole record."""
    return end_of(path)[0]


def end_of(path: Path) -> tuple[Citation, int]:
    """As `cite`, with the flag of that record."""
    protected, records, last = ProtectedFile(path), 0, None
    core, digest, flag = protected.header.core, NO_DIGEST, int(Flag.MORE)
    with protected.open() as file:
        with suppress(TruncatedFile):
            for part in mp4.parts(file):
                file.seek(part.offset)
                if not part.public and file.read(len(wire.RECORD)) == wire.RECORD:
                    records, last = records + 1, part
        if last:
            digest, flag = sealed_link(core, read_item(file, last)[wire.ITEM_PREFIX :])
    return Citation(core.stream_id.hex(), core.segment, records, digest.hex()), flag


def citations_in(events: Iterable[dict[str, Any]]) -> Iterator[Citation]:
    for event in events:
        match event.get("after"):
            case {"stream": str(stream), "segment": int(segment), "records": int(records)}:
                yield Citation(stream, segment, records, event["after"].get("digest"))
