"""Carries what a video holds beside its main picture: sound, subtitles, further video.

The tracks are described by a template, a Matroska file with no frames, and each packet
travels as opaque bytes. docs/format.md gives both layouts.
"""

import heapq
import io
import struct
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from fractions import Fraction
from functools import lru_cache
from itertools import chain
from typing import Any

import av
from av.container import InputContainer, OutputContainer
from av.stream import Disposition

from pixveil.errors import BadInput, DamagedFile
from pixveil.media import demux
from pixveil.media.containers.mp4_boxes import Movie
from pixveil.media.demux import Packet
from pixveil.media.info import Opener, Source, note
from pixveil.media.video import edits, sei
from pixveil.media.video import side_codecs as converting
from pixveil.media.video.side_codecs import Convert

TEMPLATE = "tracks"  # names the blob that describes the streams, as an empty Matroska file
ATTACHMENT = "attachment/"  # starts the name of each attached file's blob

_PACKET_HEAD = struct.Struct(">HqqqIIB")  # stream, pts, dts, duration, time base, keyframe
_EMPTY_CLUSTER = bytes.fromhex("1f43b67583e78100")  # FFmpeg opens no file without a cluster.
_MAX_DELAY = 60  # seconds by which a file may store sound after the frames that it goes with
_PLAYS_IN_MP4 = {"aac", "mp3"}
_COVER_TYPES = {"png": "image/png", "mjpeg": "image/jpeg", "gif": "image/gif", "bmp": "image/bmp"}


class SideReader:
    """Reads every stream but the main video, with times counted from `origin`."""

    def __init__(
        self,
        cleanup: ExitStack,
        opener: Opener,
        main: int,
        origin: Fraction,
        source: Source,
        *,
        public_sound: bool,
    ) -> None:
        container = cleanup.enter_context(demux.open_container(opener))
        self._cleanup = cleanup
        self._main = main
        self._public_sound = public_sound
        self._losses = source.losses
        self._edited: list[Iterator[tuple[float, list[bytes]]]] = []
        self._count = 0  # of tracks in the template
        self._origin = origin
        self._opener = opener
        self._sound_tracks = source.sound_tracks
        self._clocks: dict[int, tuple[int, int]] = {}  # the offset, and where the last packet ends
        self._damage = source.damage
        self._tracks: dict[int, tuple[int, Convert]] = {}
        self._covers: dict[int, str] = {}
        self._blobs = source.blobs
        buffer = io.BytesIO()
        # The encoders belong to this container, so it stays open as long as the reader lives.
        self._template = new_template(buffer)
        for stream in container.streams:
            if stream.index != main and not self._add(stream):
                source.losses.append(f"its {stream.type} track {stream.index}")
        if self._count:
            try:
                source.blobs[TEMPLATE] = described(self._template, buffer)
            except av.FFmpegError as error:
                raise BadInput(
                    "the description of its sound is damaged",
                    "--mode sealed, without --keep-sound, keeps the whole file",
                ) from error
        self._packets = heapq.merge(self._read(container), *self._edited, key=lambda item: item[0])
        self._ahead = next(self._packets, None)

    def take(self, until: float | None) -> Iterator[bytes]:
        while self._ahead and (until is None or self._ahead[0] <= until):
            yield from self._ahead[1]
            self._ahead = next(self._packets, None)

    def _add(self, stream: Any) -> bool:
        codec = stream.codec_context.codec.canonical_name if stream.codec_context else None
        if stream.type == "attachment":
            self._blobs[_attachment_name(stream.mimetype, stream.name)] = stream.data
        elif stream.disposition & Disposition.attached_pic and codec in _COVER_TYPES:
            kind = _COVER_TYPES[codec]
            name = stream.metadata.get("filename", f"cover{stream.index}.{kind.split('/')[1]}")
            self._covers[stream.index] = _attachment_name(kind, name)
        elif sound := self._cut_by_edit_list(stream):
            self._losses.append(f"the sound that an edit list cuts from track {stream.index}")
            encoder = converting.add_pcm_track(self._template, stream)
            self._edited.append(self._read_edited(sound, encoder, self._number(stream)))
        elif self._is_cut_by_codec_delay(stream):
            self._losses.append(f"the sound that a codec delay cuts from track {stream.index}")
            decode = converting.to_pcm(self._template, stream)  # The decoder drops what is cut.
            self._tracks[stream.index] = self._number(stream), decode
        elif codec and (
            convert := converting.into_matroska(self._template, stream, codec, self._opener)
        ):
            self._tracks[stream.index] = self._number(stream), convert
        else:
            return False
        return True

    def _number(self, stream: Any) -> int:
        """Numbers the track that was just added to the template."""
        if stream.type == "audio":
            self._sound_tracks.append(self._count)
        self._count += 1
        return self._count - 1

    def _cut_by_edit_list(self, stream: Any) -> edits.EditedSound | None:
        if demux.family(stream.container) != "mov" or not converting.is_decodable_sound(stream):
            return None
        with ExitStack() as opened, self._opener() as file:
            movie = Movie(file)
            if self._public_sound and not movie.has_track(stream.id):
                raise BadInput(
                    "its edit list cannot be read, so --keep-sound might publish cut sound",
                    "drop --keep-sound, or export the video again first",
                )
            media = opened.enter_context(demux.open_container(self._opener, ignore_editlist="1"))
            sound = edits.EditedSound(media, stream.index, movie, self._damage)
            if not sound.is_cut(exactly=self._public_sound):
                return None
            self._cleanup.enter_context(opened.pop_all())
            return sound

    def _is_cut_by_codec_delay(self, stream: Any) -> bool:
        return (
            demux.family(stream.container) == "matroska"
            and converting.is_decodable_sound(stream)
            and edits.has_long_codec_delay(self._opener, stream.index)
        )

    def _read_edited(
        self, sound: edits.EditedSound, encoder: Any, track: int
    ) -> Iterator[tuple[float, list[bytes]]]:
        for frame in chain(sound.frames(), [None]):
            try:
                packets = encoder.encode(frame)
            except (av.FFmpegError, ValueError):  # Its rate or channels changed.
                note(self._damage, "some of its sound does not decode")
                continue
            for packet in packets:
                seconds = float(packet.pts * packet.time_base - self._origin)
                yield seconds, [packed(track, packet, self._origin)]

    def _read(self, container: InputContainer) -> Iterator[tuple[float, list[bytes]]]:
        """Yields (seconds, packets). Cover art comes first, so it is in `blobs` from the start."""
        for packet in demux.read_packets(container, self._damage):
            index, time = packet.stream.index, self._past_restarts(packet)
            if index == self._main and sei.has_user_data(
                packet.stream.codec_context, bytes(packet)
            ):
                note(self._losses, "the user data in its video stream (SEI)")
            if index in self._covers:
                self._blobs[self._covers[index]] = bytes(packet)
                continue
            seconds = -1.0 if time is None else float(time * packet.time_base - self._origin)
            if index in self._tracks:
                yield seconds, self._convert(index, packet)
            else:
                yield seconds - _MAX_DELAY, []
        for index in self._tracks:
            yield -1.0, self._convert(index, None)

    def _past_restarts(self, packet: Packet) -> int | None:
        """Moves `packet` past a restart of the recorder's clock, and returns its time."""
        if (time := packet.pts if packet.dts is None else packet.dts) is None:
            return None
        offset, reached = self._clocks.get(packet.stream.index, (0, time))
        if packet.stream.type != "subtitle" and (reached - time - offset) * packet.time_base > 0.5:
            offset = reached - time
        self._clocks[packet.stream.index] = offset, time + offset + (packet.duration or 0)
        packet.pts, packet.dts = (
            (time if packet.pts is None else packet.pts) + offset,
            time + offset,
        )
        return time + offset

    def _convert(self, index: int, packet: Packet | None) -> list[bytes]:
        track, convert = self._tracks[index]
        try:
            return [packed(track, converted, self._origin) for converted in convert(packet)]
        except (av.FFmpegError, ValueError):
            note(self._damage, "some of its sound does not decode")
            return []


class SideWriter:
    """Adds the tracks of a template to `output`, and writes their packets `shift` seconds late."""

    def __init__(
        self,
        output: OutputContainer,
        template: bytes,
        shift: Fraction,
        left_out: list[str],
        *,
        sound_only: bool,
        skipped: Collection[int] = (),
        copied: Collection[str] = _PLAYS_IN_MP4,
    ) -> None:
        """Outside Matroska, only the codecs in `copied` stay as they are."""
        self._copied = copied
        self.left_out = left_out
        self.converted: list[str] = []  # sound that is not written as its own packets
        self._output = output
        self._shift = shift
        self._last_dts: dict[int, Fraction] = {}
        self._tracks: dict[int, Convert] = {}
        self._template = open_template(template)
        try:
            for stream in self._template.streams:
                if stream.index not in skipped:
                    self._add(stream, sound_only)
        except (av.FFmpegError, ValueError, AttributeError):
            raise DamagedFile("the description of the sound is malformed") from None

    def write(self, data: bytes) -> None:
        track, pts, dts, _, time_base, _ = _head(data)
        if track not in self._tracks:
            return
        late = round(self._shift / time_base)
        if track in self._last_dts:  # A muxer refuses times that do not increase.
            late = max(late, self._last_dts[track] // time_base + 1 - dts)
        self._last_dts[track] = (dts + late) * time_base
        _, packet = unpacked(data)
        packet.pts, packet.dts = max(pts, dts) + late, dts + late
        try:
            converted = self._tracks[track](packet)
        except (av.FFmpegError, ValueError):
            note(self.left_out, "some sound that does not decode")
            return
        self._output.mux(converted)

    def finish(self) -> None:
        for convert in self._tracks.values():
            self._output.mux(convert(None))
        self._template.close()

    def _add(self, stream: Any, sound_only: bool) -> None:
        matroska = self._output.format.name == "matroska"
        if stream.type != "audio" and sound_only:
            return
        if stream.type != "audio" and not matroska:
            self.left_out.append(f"a {stream.type} track")
        elif matroska or stream.codec_context.codec.canonical_name in self._copied:
            self._tracks[stream.index] = converting.copy(
                self._output, stream, labelled=not sound_only
            )
        elif not (stream.codec_context.channels and stream.codec_context.rate):
            self.left_out.append("a sound track that does not decode")
        elif self._output.format.name == "mov":
            self._tracks[stream.index] = converting.to_pcm(self._output, stream)
            self.converted.append(f"{stream.codec_context.name} sound, which became PCM")
        else:
            self._tracks[stream.index] = converting.to_aac(self._output, stream)
            self.converted.append(f"{stream.codec_context.name} sound, which became AAC")


@lru_cache(4)
def are_alike(template: bytes, other: bytes) -> bool:
    """Whether the packets of one template's tracks can go into the other's."""

    def tracks(data: bytes) -> list[tuple[object, ...]]:
        with open_template(data) as container:
            settings = "name", "extradata", "sample_rate", "channels"
            contexts = (stream.codec_context for stream in container.streams)
            return [tuple(getattr(each, name, None) for name in settings) for each in contexts]

    return tracks(template) == tracks(other)


def new_template(buffer: io.BytesIO) -> OutputContainer:
    return av.open(buffer, "w", "matroska", container_options={"live": "1"})


def described(template: OutputContainer, buffer: io.BytesIO) -> bytes:
    """The bytes of a new template, once it has all its tracks."""
    template.start_encoding()
    return buffer.getvalue() + _EMPTY_CLUSTER


def open_template(template: bytes) -> InputContainer:
    try:
        return av.open(io.BytesIO(template), "r", "matroska", dict(demux.DECODER_LIMITS))
    except (av.FFmpegError, ValueError):
        raise DamagedFile("the description of the sound is malformed") from None


def unpacked(data: bytes) -> tuple[int, Packet]:
    """A packet's track, and the packet as a decoder or a muxer takes it."""
    track, pts, dts, duration, time_base, keyframe = _head(data)
    packet: Packet = av.Packet(data[_PACKET_HEAD.size :])
    packet.time_base, packet.is_keyframe = time_base, keyframe
    packet.pts, packet.dts, packet.duration = pts, dts, duration
    return track, packet


def seconds(data: bytes) -> float:
    """When a packet is decoded."""
    _, _, dts, _, time_base, _ = _head(data)
    return float(dts * time_base)


def _head(data: bytes) -> tuple[int, int, int, int, Fraction, bool]:
    if len(data) < _PACKET_HEAD.size:
        raise DamagedFile("a sound packet is malformed")
    track, pts, dts, duration, numerator, denominator, keyframe = _PACKET_HEAD.unpack_from(data)
    if not (0 < numerator < 1 << 31 and 0 < denominator < 1 << 31):
        raise DamagedFile("a sound packet is malformed")
    return track, pts, dts, duration, Fraction(numerator, denominator), bool(keyframe)


def payload(packet: bytes) -> tuple[int, bytes]:
    """The track that a packet belongs to, and the codec's own bytes."""
    return int.from_bytes(packet[:2]), packet[_PACKET_HEAD.size :]


def attachments(blobs: dict[str, bytes]) -> Iterator[tuple[str, str, bytes]]:
    """Yields the (file name, media type, data) of each attachment among `blobs`."""
    for name, data in blobs.items():
        if name.startswith(ATTACHMENT):
            kind, _, file_name = name.removeprefix(ATTACHMENT).partition(" ")
            yield file_name, kind, data


def _attachment_name(kind: str | None, name: str | None) -> str:
    return f"{ATTACHMENT}{(kind or 'application/octet-stream').split()[0]} {name or 'attachment'}"


def packed(track: int, packet: Packet, origin: Fraction = Fraction(0)) -> bytes:
    time_base = Fraction(packet.time_base.numerator, packet.time_base.denominator)
    zero = round(origin / time_base)
    pts = next(time for time in (packet.pts, packet.dts, zero) if time is not None)
    dts = pts if packet.dts is None else packet.dts
    times = pts - zero, dts - zero, packet.duration or 0, *time_base.as_integer_ratio()
    return _PACKET_HEAD.pack(track, *times, packet.is_keyframe) + bytes(packet)
