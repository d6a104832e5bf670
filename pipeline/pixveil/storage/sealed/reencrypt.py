"""Copies a sealed file with its records under another key. The public bytes stay as they are."""

from collections.abc import Iterator

from pixveil.errors import DamagedFile
from pixveil.format import wire
from pixveil.format.filekey import FileKey
from pixveil.format.header import Header
from pixveil.format.records import RecordWriter
from pixveil.storage import rewrite
from pixveil.storage.header import ProtectedFile
from pixveil.storage.verified import VerifiedRecord
from pixveil.system.atomic import Output


def reencrypt(
    protected: ProtectedFile,
    verified: Iterator[VerifiedRecord],
    old: FileKey,
    new: FileKey,
    header: Header,
    output: Output,
) -> None:
    """Record bodies are carried over whole, so fields that this release does not know survive."""
    records = RecordWriter(new, header)

    def resealed(item: bytes) -> bytes:
        if item.startswith(wire.HEADER):
            return header.as_item()
        if (following := next(verified, None)) is None:
            raise DamagedFile("the file changed while it was read")
        record, _, public = following
        body = bytearray(record.body)
        return records.seal_body(body, record.flag, public=public, sign=bool(public))

    rewrite.copy(protected, output.file, resealed)
