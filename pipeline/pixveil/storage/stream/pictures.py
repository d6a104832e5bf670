"""Reads the pictures of a stream from any container. It needs no key, and checks no record."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from pixveil import limits
from pixveil.errors import DamagedFile
from pixveil.format import stream
from pixveil.format.header import Header
from pixveil.format.stream import Envelope
from pixveil.media import demux
from pixveil.media.containers import nal, playlist, png
from pixveil.media.demux import Packet
from pixveil.media.source import open_file
from pixveil.media.video.packets import video_tracks
from pixveil.storage import id_tags

_STILLS = (b"\xff\xd8\xff", png.SIGNATURE, b"II*\0", b"MM\0*", b"GIF8", b"BM")
_PROBE_BYTES = 32 << 20  # of an ordinary video, in which a stream is looked for


class NoHeader(DamagedFile):
    """The file is, or was, a stream, and nothing in it can be decrypted."""


@dataclass(slots=True)
class Picture:
    packet: Packet
    units: list[bytes]  # those that were sent ahead of the packet, and its own
    sets: list[bytes]  # the parameter sets in force
    envelope: Envelope | None = None
    is_ours: bool = False  # whether it has pixveil's SEI, whole or not
    fault: str | None = None  # what is wrong with its envelope or its coded bytes


class Piece:
    """An open file whose video is H.264 or H.265."""

    def __init__(self, container: InputContainer, video: Any) -> None:
        self.container, self.video = container, video
        self.syntax = nal.SYNTAXES[video.codec_context.codec.canonical_name]
        self.framing = nal.Framing.of(self.syntax, bytes(video.codec_context.extradata or b""))
        self._sets: dict[int, set[bytes]] = {}
        self._pending = self.framing.configured  # units that count as part of the next picture

    def pictures(self, on_other: Callable[[Packet], None] | None = None) -> Generator[Picture]:
        """`on_other` is given the packets of other tracks."""
        for packet in demux.read_packets(self.container, []):
            if packet.stream.index != self.video.index:
                if on_other:
                    on_other(packet)
            elif picture := self.parse(packet):
                yield picture

    def seek(self, time: int) -> None:
        """To a keyframe near a time of the container's. The sets in force then come from it."""
        self.container.seek(time, stream=self.video)
        self._note_sets(self._pending)
        self._pending = ()

    def parse(self, packet: Packet) -> Picture | None:
        """None for a packet that holds neither slices nor SEI of ours."""
        syntax, picture = self.syntax, Picture(packet, [], [])
        earlier, self._pending = self._pending, ()
        try:
            if packet.has_sidedata("new_extradata"):
                self.framing = nal.Framing.of(syntax, bytes(packet.get_sidedata("new_extradata")))
                earlier += self.framing.configured
            units = picture.units = [*earlier, *self.framing.split(bytes(packet))]
            self._note_sets(units)
            picture.sets = [unit for kind in sorted(self._sets) for unit in self._sets[kind]]
            slices = list(filter(syntax.is_picture_data, units))
            found = (syntax.read_user_data(stream.UUID, unit) for unit in units)
            data = [each for each in found if each is not None]
            if not (data or slices):  # A decoder takes its sets, so the next hash must cover them.
                self._pending = tuple(set(filter(syntax.is_parameter_set, units)))
                if len(self._pending) > limits.NAL_UNITS:
                    self._pending = ()
                    raise DamagedFile("a coded picture has too many NAL units")
                return None
            if not data:
                picture.fault = "a picture carries no original"
                return picture
            picture.is_ours = True
            picture.envelope = Envelope.parse(b"".join(data))
            own_hash = stream.picture_hash(picture.sets, slices)
            if own_hash != picture.envelope.stamp.picture_hash or not syntax.has_sets_first(units):
                picture.fault = "a picture was altered"
        except DamagedFile as error:
            picture.is_ours = picture.is_ours or stream.UUID in bytes(packet)
            picture.fault = str(error)
        return picture

    def _note_sets(self, units: Iterable[bytes]) -> None:
        delivered: dict[int, set[bytes]] = {}
        for unit in filter(self.syntax.is_parameter_set, units):
            delivered.setdefault(self.syntax.kind(unit), set()).add(unit)
        self._sets |= delivered


@contextmanager
def open_piece(path: Path) -> Iterator[Piece]:
    with _open(path) as container:
        if container is None or not (piece := _piece(container)):
            raise DamagedFile("its video cannot be read")
        yield piece


def first_header(path: Path) -> Header | None:
    """The first intact one, or None for an ordinary file."""
    with _open(path) as container:
        if container is None:
            return None
        named, is_ours, seen = id_tags.stream_id(container.metadata), False, 0
        piece = _piece(container) if named else _piece_unless_malformed(container)
        for picture in piece.pictures() if piece else ():
            if picture.envelope and picture.envelope.header:
                return picture.envelope.header
            is_ours, seen = is_ours or picture.is_ours, seen + picture.packet.size
            if seen > _PROBE_BYTES and not is_ours:
                break
    hint = id_tags.hint(named) if named else None
    if is_ours:
        raise NoHeader(
            "no group's header survives: it is damaged, or was cut between two keyframes",
            hint,
        )
    if named and (seen or not piece):  # HLS keeps the comment in a file without pictures.
        raise NoHeader(
            f"it is a copy of stream {named} that has lost its original, "
            "because a program re-encoded it or removed its SEI",
            hint,
        )
    return None


def video_tags(path: Path) -> dict[str, str]:
    with _open(path) as container:
        video = next(iter(video_tracks(container)), None) if container else None
        return {} if video is None else dict(video.metadata)


def starts_as_stream(path: Path) -> bool:
    """Looks at the first picture alone."""
    with suppress(DamagedFile), _open(path) as container:
        piece = container and _piece(container)
        first = next(piece.pictures(), None) if piece else None
        return bool(first and first.is_ours)
    return False


@contextmanager
def _open(path: Path) -> Iterator[InputContainer | None]:
    with open_file(path) as file:
        is_still = file.read(8).startswith(_STILLS)
    with ExitStack() as cleanup:
        container = None
        with suppress(av.FFmpegError):
            if not is_still:  # FFmpeg would decode it, only to describe it.
                container = cleanup.enter_context(demux.open_container(playlist.opener(path)))
        yield container


def _piece(container: InputContainer) -> Piece | None:
    video = next(iter(video_tracks(container)), None)
    if video is None or video.codec_context is None:
        return None
    is_nal = video.codec_context.codec.canonical_name in nal.SYNTAXES
    return Piece(container, video) if is_nal else None


def _piece_unless_malformed(container: InputContainer) -> Piece | None:
    with suppress(DamagedFile):
        return _piece(container)
    return None
