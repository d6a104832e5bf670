"""`grant` and `rekey` for a stream, each of whose groups has a key of its own."""

import logging
import secrets
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from pixveil.errors import DamagedFile, UsageError, WrongKey
from pixveil.format import notes, wire
from pixveil.format.filekey import FileKey
from pixveil.format.header import Header
from pixveil.format.records import RecordWriter, open_record
from pixveil.format.stream import Envelope
from pixveil.frame import SECOND
from pixveil.jobs.log import write as disclosure_log
from pixveil.keys.identities import Identity
from pixveil.keys.signing import Signer
from pixveil.media.video.remux import container_for
from pixveil.storage.spans import Span
from pixveil.storage.stream import rewrite
from pixveil.storage.stream.keys import StreamKey
from pixveil.storage.stream.read import StreamReader
from pixveil.storage.stream.timeline import Chosen, groups_between
from pixveil.system.atomic import Output
from pixveil.system.threads import Progress

log = logging.getLogger("pixveil")

_MUCH_MORE = 5 * SECOND  # than was asked for, at which a wider span gets a warning


class Change(NamedTuple):
    """Who is to open a stream, and who says so."""

    viewers: list[str]
    identities: Sequence[Identity]
    quorum: int | None
    reason: str | None
    backend: str
    progress: Progress

    @property
    def detail(self) -> dict[str, Any]:
        """For the disclosure log."""
        return {"recipients": self.viewers} | ({"quorum": self.quorum} if self.quorum else {})


def grant(
    path: Path, target: Path, output: Output, span: tuple[int, int] | None, change: Change
) -> None:
    """With a `span` in microseconds, the output holds only the groups that show it."""
    container, chosen = stream_container(target), choose(path, *span) if span else None
    first = chosen.headers[0] if chosen else None
    key = StreamKey.of(path, change.identities, change.backend, first)
    if not chosen:  # The copy would leave out another track, and so hide that it was there.
        _check(path, key, change.progress)

    def regranted(envelope: Envelope) -> Envelope:
        if not (old := envelope.header):
            return envelope
        group_key = _key_of(key, old)
        header = group_key.header(change.viewers, old.slots, change.quorum)
        key.note(header, group_key)
        return envelope._replace(header=header)

    rewrite.copy(path, output.path, container, chosen.pictures if chosen else None, regranted)
    spans = _check(Path(output.path), key, change.progress).spans
    detail = change.detail | written(output, target, spans)
    disclosure_log.record("grant", path, key, reason=change.reason, detail=detail)
    for each in spans if span else ():
        log.info("%s holds %s", target, each)


def rekey(path: Path, target: Path, output: Output, signer: Signer | None, change: Change) -> None:
    """The result is a new stream, whose groups cite the digest of the old one's last record."""
    container = stream_container(target)
    key = StreamKey.of(path, change.identities, change.backend)
    last = _check(path, key, change.progress).chain
    assert last and last.last
    noted = notes.after_step(last.notes, "rekey", last.header.core, last.last.digest)

    def new_key(old: Header, file_id: bytes, previous: bytes) -> tuple[FileKey, Header]:
        core = replace(old.core, file_id=file_id, previous_segment=previous)
        new = FileKey.generate(core, change.backend, signer)
        header = new.header(change.viewers, notes.as_slots(noted), change.quorum)
        key.note(header, new)
        return new, header

    resealer = _Resealer(key, new_key)
    rewrite.copy(path, output.path, container, None, resealer.reseal)
    if resealer.old_digest != last.last.digest:
        raise DamagedFile("the file changed while it was read")
    spans = _check(Path(output.path), key, change.progress).spans
    detail = change.detail | {"new_file_id": spans[0].file_id} | written(output, target, spans)
    disclosure_log.record("rekey", path, key, reason=change.reason, detail=detail)


class _Resealer:
    """Record bodies are carried over whole, so fields that this release does not know survive."""

    def __init__(
        self, key: StreamKey, new_key: Callable[[Header, bytes, bytes], tuple[FileKey, Header]]
    ) -> None:
        self._key, self._new_key = key, new_key
        self._old: FileKey | None = None
        self._records: RecordWriter | None = None
        self._file_id = self.old_digest = b""

    def reseal(self, envelope: Envelope) -> Envelope:
        header = None
        if old := envelope.header:
            if self._old and self._records and self._old.core.file_id == old.core.file_id:
                previous = self._records.digest
            else:
                self._file_id, previous = secrets.token_bytes(16), old.core.previous_segment
            self._old = _key_of(self._key, old)
            new, header = self._new_key(old, self._file_id, previous)
            self._records = RecordWriter(new, header)
        if not (self._old and self._records):
            raise DamagedFile("the file changed while it was read")
        record = open_record(self._old, envelope.record, envelope.stored)
        self.old_digest = record.digest
        body = bytearray(record.body)
        item = self._records.seal_body(body, record.flag, envelope.stored, sign=True)
        return Envelope(header, envelope.stamp_bytes, item[wire.ITEM_PREFIX :])


def choose(path: Path, start: int, end: int) -> Chosen:
    chosen = groups_between(path, start, end)
    if (extra := max(0, start - chosen.start) + max(0, chosen.end - end)) > _MUCH_MORE:
        log.warning(
            "%s: its keyframes lie far apart, so this takes %.1f s more than you asked for",
            path,
            extra / SECOND,
        )
    return chosen


def stream_container(target: Path) -> str:
    if (container := container_for(target.suffix.lower())) in ("avi", "flv"):
        raise UsageError(f"a stream is not written as {container}", "use -o with .mp4, .mkv or .ts")
    return container


def written(output: Output, target: Path, spans: list[Span]) -> dict[str, Any]:
    """What the log says of a new piece."""
    return {
        "output": str(target.absolute()),
        "spans": [span.to_json() for span in spans],
        "new_digest": spans[-1].digest,
        "new_sha256": disclosure_log.file_digest(output.path),
    }


def _key_of(key: StreamKey, header: Header) -> FileKey:
    if (found := key.of_group(header)) is None:
        raise WrongKey(
            f"your keys do not open its group {header.core.segment + 1:,}",
            "pixveil trim cuts out the span that they do open",
        )
    return found


def _check(path: Path, key: StreamKey, progress: Progress) -> StreamReader:
    reader = StreamReader(path, key)
    for _ in reader.records():
        progress(reader.position, reader.total)
    return reader
