"""Reads a protected Matroska file: each packet holds a frame and, beside it, an envelope."""

import hashlib
import mmap
import os
import zlib
from collections.abc import Generator
from contextlib import ExitStack
from fractions import Fraction
from typing import Any, BinaryIO, NamedTuple

import av
from av.video.reformatter import VideoReformatter

from pixveil.errors import DamagedFile, TruncatedFile
from pixveil.frame import Layout, Pixels
from pixveil.media import demux, pixel_formats
from pixveil.media.demux import Packet
from pixveil.media.info import Opener

SIGNATURE = bytes.fromhex("1a45dfa3")
MARKER = "pixveil protected"  # the WritingApp, which tells a cut-off file from an ordinary one
ADDITION_ID = (1).to_bytes(8)  # The only BlockAddID that survives `ffmpeg -c copy`.

_CODECS = {"h264", "ffv1", "rawvideo"}  # all that pixveil writes; no other is decoded
_CRC_ELEMENT = bytes.fromhex("bf84")  # CRC-32's id, and its length of 4
_VOID = b"\xec"
_CLUSTER = bytes.fromhex("1f43b675")


class Block(NamedTuple):
    envelope: bytes
    seconds: Fraction | None
    keyframe: bool
    packet: Packet


class MatroskaReader:
    def __init__(self, opener: Opener) -> None:
        self._cleanup = ExitStack()
        self._reformatter = VideoReformatter()
        try:
            self._container = self._cleanup.enter_context(demux.open_container(opener, "matroska"))
        except (av.FFmpegError, ValueError):
            raise DamagedFile("the start of the file is damaged") from None
        self.track_types = [stream.type for stream in self._container.streams]
        self._sound = {stream.index: hashlib.sha256() for stream in self._container.streams.audio}
        videos = self._container.streams.video
        self._decoder: Any = videos[0].codec_context if videos else None
        if self._decoder is None or self._decoder.name not in _CODECS:
            self.close()
            raise DamagedFile("the video track was replaced or is damaged")
        self._stream = videos[0]
        self.seconds = max(0, self._container.duration or 0) / av.time_base  # as stated
        self._decoder.options = {**demux.DECODER_LIMITS, "flags": "+low_delay"}

    def close(self) -> None:
        self._cleanup.close()

    def seek(self, seconds: float) -> None:
        """Goes to the last keyframe at or before `seconds`."""
        try:
            self._container.seek(round(seconds * 1000), stream=self._stream)
        except av.FFmpegError:
            raise DamagedFile("the file's index is damaged") from None

    def blocks(self) -> Generator[Block]:
        for packet in demux.read_packets(self._container, []):
            if packet.stream.index == self._stream.index:
                addition = bytes(packet.get_sidedata("matroska_block_additional") or b"")
                seconds = None if packet.pts is None else packet.pts * packet.time_base
                envelope = addition.removeprefix(ADDITION_ID)
                yield Block(envelope, seconds, packet.is_keyframe, packet)
            elif packet.stream.index in self._sound:
                self._sound[packet.stream.index].update(packet)

    def sound_digests(self) -> list[bytes]:
        """The SHA-256 of each sound track's packets, as far as `blocks` has read."""
        return [hasher.digest() for hasher in self._sound.values()]

    def decode(self, block: Block, size: tuple[int, int], layout: Layout) -> Pixels:
        """Blocks must be decoded in order, starting at a keyframe."""
        try:
            if block.keyframe:
                self._decoder.flush_buffers()  # Leaves any damage in the group before.
            frames = self._decoder.decode(block.packet)
            if len(frames) == 1 and (frames[0].width, frames[0].height) == size:
                return pixel_formats.to_pixels(frames[0], layout, self._reformatter)
        except av.FFmpegError:
            pass
        raise DamagedFile("a frame does not decode")


def check_length(file: BinaryIO) -> int | None:
    """Checks the file's length against the one that it states; returns where its body starts."""
    file.seek(0)
    if (header := _element(file)[1]) is None:
        raise DamagedFile("the Matroska structure is damaged")
    file.seek(header, os.SEEK_CUR)
    _, length = _element(file)
    if length is None:  # A remux to a pipe states none.
        return None
    start = file.tell()
    missing = start + length - file.seek(0, os.SEEK_END)
    if missing > 0:
        raise TruncatedFile(f"the file is cut short by {missing:,} bytes")
    if missing:
        raise DamagedFile("something was added after the end of the file")
    return start


def check_structure(file: BinaryIO) -> None:
    """Finds damage that spoils no frame, by the checksums that FFmpeg writes but never reads."""
    if (position := check_length(file)) is None:
        return
    end = file.tell()
    while position < end:
        file.seek(position)
        name, length = _element(file)
        if length is None or (position := file.tell() + length) > end:
            raise DamagedFile("the Matroska structure is damaged")
        if name != _VOID and length >= 6 and file.read(2) == _CRC_ELEMENT:
            stated, actual = int.from_bytes(file.read(4), "little"), 0
            while data := file.read(min(1 << 20, position - file.tell())):
                actual = zlib.crc32(data, actual)
            if stated != actual:
                raise DamagedFile("the file was altered: a Matroska checksum is wrong")


def first_cluster(file: BinaryIO) -> int | None:
    """Where the first surviving run of frames starts, found without the structure's help."""
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return position if (position := data.find(_CLUSTER)) >= 0 else None


def _element(file: BinaryIO) -> tuple[bytes, int | None]:
    """Reads an EBML element's (id, length), the length being None if it is left unknown."""
    name, size = _variable_integer(file), _variable_integer(file)
    unknown = (1 << 7 * len(size)) - 1
    length = int.from_bytes(size) & unknown
    return name, None if length == unknown else length


def _variable_integer(file: BinaryIO) -> bytes:
    first = file.read(1)
    if first == b"\0":
        raise DamagedFile("the Matroska structure is damaged")
    size = 9 - int.from_bytes(first).bit_length()
    if len(data := first + file.read(size - 1)) < size:
        raise TruncatedFile("the file is cut short")
    return data
