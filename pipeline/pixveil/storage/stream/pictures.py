"""Reads the pictures of a stream from any container. It needs no key, and checks no record."""

import re
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from pixveil.errors import DamagedFile
from pixveil.format import stream
from pixveil.format.header import Header
from pixveil.format.stream import Envelope
from pixveil.media import demux
from pixveil.media.containers import nal, playlist, png
from pixveil.media.demux import Packet
from pixveil.media.source import open_file
from pixveil.media.video.packets import video_tracks

_COMMENT = re.compile(re.escape(stream.COMMENT) + "([0-9a-f]{32})")
_STILLS = (b"\xff\xd8\xff", png.SIGNATURE, b"II*\0", b"MM\0*", b"GIF8", b"BM")
_PROBE_BYTES = 32 << 20  # of an ordinary video, in which a stream is looked for


class NoHeader(DamagedFile):
    """The file is, or was, a stream, and nothing in it can be decrypted."""


@dataclass(slots=True)
class Picture:
    packet: Packet
    units: list[bytes]  # all that the packet holds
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
        self._configured = self.framing.configured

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
        if self._configured:
            self._note_sets(self._configured)
        self._configured = ()

    def parse(self, packet: Packet) -> Picture | None:
        """None for a packet that holds neither slices nor SEI of ours."""
        syntax, picture = self.syntax, Picture(packet, [], [])
        try:
            if packet.has_sidedata("new_extradata"):
                self.framing = nal.Framing.of(syntax, bytes(packet.get_sidedata("new_extradata")))
                self._configured += self.framing.configured
            units = picture.units = self.framing.split(bytes(packet))
            self._note_sets((*self._configured, *units))
            self._configured = ()
            picture.sets = [unit for kind in sorted(self._sets) for unit in self._sets[kind]]
            slices = list(filter(syntax.is_picture_data, units))
            found = (syntax.read_user_data(stream.UUID, unit) for unit in units)
            data = [each for each in found if each is not None]
            if not data:
                picture.fault = "a picture carries no original"
                return picture if slices else None
            picture.is_ours = True
            picture.envelope = Envelope.parse(b"".join(data))
            if stream.picture_hash(picture.sets, slices) != picture.envelope.stamp.picture_hash:
                picture.fault = "a picture was altered"
        except DamagedFile as error:
            picture.is_ours = picture.is_ours or stream.UUID in bytes(packet)
            picture.fault = str(error)
        return picture

    def _note_sets(self, units: tuple[bytes, ...]) -> None:
        delivered: dict[int, set[bytes]] = {}
        for unit in units:
            if (kind := self.syntax.kind(unit)) in self.syntax.parameter_sets:
                delivered.setdefault(kind, set()).add(unit)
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
        named, is_ours, seen = _named_stream(container), False, 0
        piece = _piece(container) if named else _piece_unless_malformed(container)
        for picture in piece.pictures() if piece else ():
            if picture.envelope and picture.envelope.header:
                return picture.envelope.header
            is_ours, seen = is_ours or picture.is_ours, seen + picture.packet.size
            if seen > _PROBE_BYTES and not is_ours:
                break
    hint = f"look for the file with the id {named}; pixveil inspect prints a file's id"
    if is_ours:
        raise NoHeader(
            "no group's header survives: it is damaged, or was cut between two keyframes",
            hint if named else None,
        )
    if named and (seen or not piece):  # HLS keeps the comment in a file without pictures.
        raise NoHeader(
            f"it is a copy of stream {named} that has lost its original, "
            "because a program re-encoded it or removed its SEI",
            hint,
        )
    return None


def tagged(tags: dict[str, str], file_id: bytes) -> dict[str, str]:
    """A container's tags, with a comment that names the stream."""
    comments = (text for name, text in tags.items() if name.lower() == "comment")
    kept = filter(None, (_COMMENT.sub("", text).strip("; ") for text in comments))
    others = {name: text for name, text in tags.items() if name.lower() != "comment"}
    return others | {"comment": "; ".join([*kept, stream.COMMENT + file_id.hex()])}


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


def _named_stream(container: InputContainer) -> str | None:
    """The file id in the container's comment, which outlasts re-encoding."""
    comments = (text for name, text in container.metadata.items() if name.lower() == "comment")
    return next((match[1] for text in comments if (match := _COMMENT.search(text))), None)
