"""Reads a stored HLS playlist as one file: its segments, end to end."""

import io
import os
import re
from bisect import bisect_right
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any, BinaryIO, cast

from pixveil.errors import BadInput
from pixveil.media.info import Opener
from pixveil.media.source import open_file
from pixveil.system import textfile

_SIGNATURE = b"#EXTM3U"
_MAX_BYTES = 16 << 20
_MAP = re.compile(r'#EXT-X-MAP:.*?URI="([^"]*)"')
_UNSUPPORTED = ("#EXT-X-STREAM-INF", "#EXT-X-KEY:METHOD=AES", "#EXT-X-KEY:METHOD=SAMPLE")


def opener(path: Path) -> Opener:
    """Opens `path` itself, unless it is a playlist."""
    with open_file(path) as file:
        if _SIGNATURE not in file.read(len(_SIGNATURE) + 3):  # after a byte order mark
            return partial(open_file, path)
    return partial(_Joined.open, _segments(path))


def _segments(path: Path) -> list[Path]:
    names: list[str] = []
    text = textfile.decode(textfile.read_bytes(path, "playlist", limit=_MAX_BYTES))
    for line in map(str.strip, text.splitlines()):
        if line.startswith(_UNSUPPORTED):
            raise BadInput(
                f"{path} lists other playlists, or encrypted segments",
                "name one media playlist, or join its segments with ffmpeg -c copy",
            )
        name = match[1] if (match := _MAP.match(line)) else line
        # With byte ranges, one file is named for each of its parts.
        if name and not name.startswith("#") and names[-1:] != [name]:
            names.append(name)
    # A playlist must not be able to pull in other files or addresses.
    for name in names:
        if ":" in name or "\0" in name or name.startswith("/") or ".." in Path(name).parts:
            raise BadInput(f"{path} names a segment outside its own folder")
    if not names:
        raise BadInput(f"{path} lists no segment")
    return [path.parent / name for name in names]


class _Joined(io.RawIOBase):
    def __init__(self, paths: list[Path]) -> None:
        self._paths = paths
        self._starts = [0, *accumulate(map(_size, paths))]
        self._position = 0

    @classmethod
    def open(cls, paths: list[Path]) -> BinaryIO:
        return cast(BinaryIO, io.BufferedReader(cls(paths), 1 << 18))

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._starts[-1])[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        number = bisect_right(self._starts, self._position) - 1
        if not 0 <= number < len(self._paths):
            return 0
        with open_file(self._paths[number]) as file:
            file.seek(self._position - self._starts[number])
            data = file.read(len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


def _size(path: Path) -> int:
    with open_file(path) as file:
        return file.seek(0, os.SEEK_END)
