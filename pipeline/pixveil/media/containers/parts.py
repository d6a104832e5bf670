"""A protected picture or MP4, seen as public bytes and envelopes in file order."""

from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from pixveil.errors import TruncatedFile

_PIECE_BYTES = 1 << 20  # read at once, so that memory stays flat


class Part(NamedTuple):
    """Where some bytes lie. A container's own framing of an envelope belongs to no part."""

    public: bool
    offset: int
    length: int

    def read(self, file: BinaryIO) -> bytes:
        return b"".join(self.pieces(file))

    def pieces(self, file: BinaryIO) -> Iterator[bytes]:
        end = self.offset + self.length
        for offset in range(self.offset, end, _PIECE_BYTES):
            file.seek(offset)
            yield read_exactly(file, min(_PIECE_BYTES, end - offset))


def read_exactly(file: BinaryIO, count: int) -> bytes:
    if len(data := file.read(count)) < count:
        raise TruncatedFile("the file is cut short")
    return data
