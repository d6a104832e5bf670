"""A read-only file made of some bytes followed by the tail of another file."""

import io
import os
from typing import Any, BinaryIO, cast


class Spliced(io.RawIOBase):
    def __init__(self, head: bytes, file: BinaryIO, start: int) -> None:
        self._head, self._file = head, file
        self._shift = start - len(head)
        self._size = file.seek(0, os.SEEK_END) - self._shift
        self._position = 0

    @classmethod
    def open(cls, head: bytes, file: BinaryIO, start: int) -> BinaryIO:
        """`head`, then `file` from `start` on. Closing it closes `file`."""
        return cast(BinaryIO, io.BufferedReader(cls(head, file, start)))

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = self._head[self._position : self._position + len(buffer)]
        if not data:
            self._file.seek(self._position + self._shift)
            data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def close(self) -> None:
        self._file.close()
        super().close()
