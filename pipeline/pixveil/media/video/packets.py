"""A video track as its coded packets: read from a source, and decoded again without a container."""

import io
import struct
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import chain, count
from typing import Any

import av
from av.container import InputContainer, OutputContainer
from av.stream import Disposition

from pixveil import limits
from pixveil.errors import BadInput, DamagedFile
from pixveil.media import demux
from pixveil.media.demux import Packet
from pixveil.media.info import Colour, Opener
from pixveil.media.orientation import Orientation
from pixveil.media.video import decode

# By FFmpeg's names. Each decodes from its packets and a configuration alone, and fits in Matroska.
CODECS = (
    *("h264", "hevc", "av1", "vp8", "vp9", "mpeg1video", "mpeg2video", "mpeg4", "msmpeg4v3"),
    *("mjpeg", "prores", "ffv1"),
)
REORDER_WINDOW = 64
"""Packets by which decoding order and display order are taken to differ at most."""

_TIMED_FAMILIES = {"mov", "matroska", "mpegts", "flv"}  # They store each packet's display time.
_MATRIX = struct.Struct("=9i")


@dataclass(frozen=True)
class CodedTrack:
    """What a decoder or a muxer must know before the first packet. The size is as stored."""

    codec: str
    width: int
    height: int
    configuration: bytes = b""  # FFmpeg's extradata
    pixel_aspect: Fraction = Fraction(1)
    matrix: tuple[int, ...] | None = None  # how a player turns it, as in an MP4's `tkhd`
    tag: str | None = None  # ProRes names its profile by the container's four letters
    colour: Colour = field(default_factory=Colour)

    @classmethod
    def of(cls, decoder: Any, first: av.VideoFrame, aspect: Any = None) -> "CodedTrack":
        codec = decoder.codec.canonical_name
        if codec not in CODECS:
            raise BadInput(f"stream mode cannot carry {codec} video", "use --mode sealed")
        matrix = first.side_data.get("DISPLAYMATRIX")
        aspect = aspect or decoder.sample_aspect_ratio
        return cls(
            codec,
            first.width,
            first.height,
            bytes(decoder.extradata or b""),
            Fraction(aspect.numerator, aspect.denominator) if aspect else Fraction(1),
            _MATRIX.unpack_from(bytes(matrix)) if matrix else None,
            decoder.codec_tag if codec == "prores" else None,
            Colour(int(first.colorspace), int(first.color_primaries), int(first.color_trc)),
        )

    def to_json(self) -> dict[str, Any]:
        """All but the configuration."""
        return {
            "codec": self.codec,
            "size": (self.width, self.height),
            "pixel_aspect": self.pixel_aspect.as_integer_ratio(),
            "matrix": self.matrix,
            "tag": self.tag,
            "colour": self.colour,
        }

    @classmethod
    def from_json(cls, stored: Any, configuration: bytes) -> "CodedTrack":
        try:
            width, height = _numbers(stored["size"], 2, 1, limits.VIDEO_SIDE + 1)
            aspect = Fraction(*_numbers(stored["pixel_aspect"], 2, 1, 1 << 31))
            matrix, tag = stored.get("matrix"), stored.get("tag")
            if matrix is not None:
                matrix = _numbers(matrix, 9, -(1 << 31), 1 << 31)
            if tag is not None and not (tag.isascii() and len(tag) == 4):
                raise ValueError(tag)
            colour = Colour(*_numbers(stored["colour"], 3, 0, 256))
            codec = str(stored["codec"])
        except (TypeError, ValueError, KeyError, AttributeError):
            raise DamagedFile("the description of the video is malformed") from None
        limits.check_size(width, height, video=True)
        return cls(codec, width, height, configuration, aspect, matrix, tag, colour)

    @property
    def orientation(self) -> Orientation:
        if self.matrix is None:
            return Orientation()
        return Orientation.from_display_matrix(_MATRIX.pack(*self.matrix))

    def playable_in(self, container: str) -> "CodedTrack":
        """Apple's players take H.265 only under this tag."""
        wants_tag = self.codec == "hevc" and container in ("mp4", "mov")
        return replace(self, tag="hvc1") if wants_tag else self

    def decoder(self) -> Any:
        decoder: Any = av.CodecContext.create(self.codec, "r")
        decoder.options = dict(demux.DECODER_LIMITS)
        self._configure(decoder)
        return decoder

    def add_to(self, output: OutputContainer, time_base: Fraction, rate: Fraction) -> Any:
        """Raises ValueError if the container cannot hold the codec."""
        # PyAV takes a configuration only on a copied stream, so an unopened encoder's is copied.
        with av.open(io.BytesIO(), "w", "null") as scratch:
            template = scratch.add_stream(self.codec, rate, time_base=time_base)
            stream: Any = output.add_stream_from_template(template, opaque=True)
        context = stream.codec_context
        self._configure(context)
        context.framerate, context.sample_aspect_ratio = rate, self.pixel_aspect
        context.colorspace, context.color_primaries, context.color_trc = self.colour
        if self.matrix:
            stream.set_display_matrix(self.matrix)
        return stream

    def _configure(self, context: Any) -> None:
        context.width, context.height = self.width, self.height
        if self.configuration:
            context.extradata = self.configuration
        if self.tag:
            context.codec_tag = self.tag


@dataclass(slots=True)
class CodedPacket:
    """Times are ticks of its track."""

    data: bytes
    pts: int
    dts: int | None
    duration: int
    keyframe: bool
    hidden: bool = False  # An edit list cuts its frame, which later ones are built on.
    rank: int | None = None  # its frame's place in display order, where times cannot tell that
    configuration: bytes | None = None  # the track's, if it changes here

    def to_av(self, time_base: Fraction) -> Packet:
        packet: Packet = av.Packet(self.data)
        packet.pts, packet.dts, packet.duration = self.pts, self.dts, self.duration
        packet.time_base, packet.is_keyframe = time_base, self.keyframe
        return packet


class PacketSource:
    """The main video track of a file, in decoding order."""

    def __init__(self, opener: Opener) -> None:
        self._opener = opener
        try:
            with demux.open_container(opener) as container:
                stream = next(iter(video_tracks(container)))
                self._index = stream.index
                with closing(decode.with_pyav(container, stream.index, [])) as decoded:
                    _, first = next(decoded)
                self.track = CodedTrack.of(stream.codec_context, first, stream.sample_aspect_ratio)
                self.is_timed = demux.family(container) in _TIMED_FAMILIES
        except (av.FFmpegError, StopIteration):
            raise BadInput("stream mode cannot carry its video", "use --mode sealed") from None

    def packets(self, step: int) -> Generator[CodedPacket]:
        """`step` is the ticks between two frames, for packets that have no time."""
        with demux.open_container(self._opener) as container:
            found = (p for p in demux.read_packets(container, []) if p.stream.index == self._index)
            packets = _converted(found, step)
            if not self.is_timed:
                decoder = container.streams[self._index].codec_context
                packets = _ranked(packets, decoder)
            yield from packets


def video_tracks(container: InputContainer) -> list[Any]:
    """Cover art does not count."""
    return [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]


def _converted(packets: Iterable[Packet], step: int) -> Iterator[CodedPacket]:
    expected = 0
    for packet in packets:
        pts = next(time for time in (packet.pts, packet.dts, expected) if time is not None)
        duration = packet.duration or 0
        expected = pts + (duration or step)
        coded = CodedPacket(
            bytes(packet), pts, packet.dts, duration, packet.is_keyframe, packet.is_discard
        )
        if packet.has_sidedata("new_extradata"):
            coded.configuration = bytes(packet.get_sidedata("new_extradata"))
        yield coded


def _ranked(packets: Iterable[CodedPacket], decoder: Any) -> Iterator[CodedPacket]:
    """Decodes them to learn their display order, and hands out their times in that order."""
    decoder.options = dict(demux.DECODER_LIMITS)
    waiting: dict[int, CodedPacket] = {}
    slots: deque[int] = deque(maxlen=2 * REORDER_WINDOW)
    ranks = count()
    for number, packet in enumerate(chain(packets, [None])):
        numbered: Packet | None = None
        if packet:
            waiting[number], numbered = packet, av.Packet(packet.data)
            numbered.pts = number
            slots.append(packet.pts if packet.dts is None else packet.dts)
            packet.dts = None
        with suppress(av.FFmpegError):
            for frame in decoder.decode(numbered):
                rank, shown = next(ranks), waiting.get(frame.pts)
                if shown and slots:
                    shown.rank, shown.pts = rank, slots.popleft()
        for first, held in list(waiting.items()):
            if packet and held.rank is None and number - first < REORDER_WINDOW:
                break
            yield waiting.pop(first)


def _numbers(values: Any, length: int, low: int, high: int) -> tuple[int, ...]:
    if len(values) != length or not all(type(v) is int and low <= v < high for v in values):
        raise ValueError(values)
    return tuple(values)
