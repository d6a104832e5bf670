"""Copies some pictures of a stream, perhaps with other envelopes, as `trim` and `grant` do."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction
from itertools import islice
from pathlib import Path
from typing import Any

import av
from av.container import OutputContainer

from pixveil.errors import DamagedFile, OutputError, UsageError
from pixveil.format import stream
from pixveil.format.header import Core
from pixveil.format.stream import Envelope
from pixveil.frame import SECOND
from pixveil.media.containers import nal
from pixveil.media.demux import Packet
from pixveil.media.video.packets import CodedPacket, CodedTrack
from pixveil.media.video.remux import muxer_options
from pixveil.storage import id_tags
from pixveil.storage.stream.pictures import Picture, Piece, open_piece
from pixveil.storage.stream.timeline import Timeline

Edit = Callable[[Envelope], Envelope]

_TIME_BASE = Fraction(1, 90_000)
_SOUND_LEAD = 1000  # packets of sound that a file may hold ahead of their picture
_SOUND_LAG = 64  # pictures after which their sound may still come


def copy(path: Path, target: str, container: str, pictures: range | None, edit: Edit) -> None:
    """The copy starts at time 0, with the public sound. The caller must check it."""
    options = muxer_options(container, _TIME_BASE)
    try:
        with (
            open_piece(path) as piece,
            av.open(target, "w", container, container_options=options) as output,
        ):
            copier = _Copier(piece, output)
            found = piece.pictures(copier.hear)
            for picture in islice(found, pictures.start, pictures.stop) if pictures else found:
                if picture.fault or not picture.envelope:
                    raise DamagedFile(picture.fault or "")
                copier.write(picture, edit(picture.envelope))
            if piece.container.streams.audio:
                deque(islice(found, _SOUND_LAG), 0)
            copier.write_sound()
    except av.FFmpegError as error:
        if isinstance(error, OSError):
            raise
        raise OutputError(f"the video cannot be written: {error.strerror}") from error


class _Copier:
    def __init__(self, piece: Piece, output: OutputContainer) -> None:
        self._piece, self._output = piece, output
        self._framing = nal.Framing(piece.syntax)
        self._timeline = Timeline()
        self._core: Core | None = None
        self._video: Any = None
        self._last_time = -1
        self._sound: deque[Packet] = deque(maxlen=_SOUND_LEAD)
        self._tracks: dict[int, Any] = {}
        self._sound_times: dict[int, int] = {}
        self._origin: Fraction | None = None  # the container's time of the first picture

    def hear(self, packet: Packet) -> None:
        if packet.stream.type == "audio" and packet.pts is not None:
            self._sound.append(packet)

    def write(self, picture: Picture, envelope: Envelope) -> None:
        syntax, starts = self._piece.syntax, envelope.header is not None
        self._core = envelope.header.core if envelope.header else self._core
        if self._core is None:
            raise DamagedFile("it does not start at a keyframe")
        if self._video is None:
            self._open(picture, self._core)
        # The stamps' times are authenticated, and need none of a container's mending.
        seconds = Fraction(self._timeline.place(self._core, envelope), SECOND)
        self._last_time = time = max(round(seconds / _TIME_BASE), self._last_time + 1)
        duration = round(Fraction(envelope.stamp.duration, SECOND) / _TIME_BASE)
        units = [
            *(picture.sets if starts else ()),
            syntax.user_data(stream.UUID, bytes(envelope)),
            *filter(syntax.is_picture_data, picture.units),
        ]
        coded = CodedPacket(self._framing.join(units), time, time, duration, starts)
        packet: Any = coded.to_av(_TIME_BASE)
        packet.stream = self._video
        self._output.mux(packet)
        self.write_sound()

    def write_sound(self) -> None:
        """Up to the end of the last picture."""
        end = Fraction(self._timeline.end, SECOND)
        while self._sound and self._origin is not None:
            packet: Any = self._sound[0]
            time_base = Fraction(packet.time_base.numerator, packet.time_base.denominator)
            time, index = packet.pts - round(self._origin / time_base), packet.stream.index
            if time * time_base >= end:
                return
            self._sound.popleft()
            if index in self._tracks and time > self._sound_times.get(index, -1):
                packet.pts = packet.dts = self._sound_times[index] = time
                packet.stream = self._tracks[index]
                self._output.mux(packet)

    def _open(self, first: Picture, core: Core) -> None:
        piece, output = self._piece, self._output
        decoder, aspect = piece.video.codec_context, piece.video.sample_aspect_ratio
        size, sets = (decoder.width, decoder.height), self._framing.join(first.sets)
        with suppress(av.FFmpegError):  # The container describes only its first stream.
            probe = CodedTrack(piece.syntax.codec, *size, sets).decoder()
            slices = filter(piece.syntax.is_picture_data, first.units)
            for frame in probe.decode(av.Packet(self._framing.join(slices))) + probe.decode(None):
                size = frame.width, frame.height
        if not all(size):
            raise DamagedFile("its first picture does not decode")
        aspect = Fraction(aspect.numerator, aspect.denominator) if aspect else Fraction(1)
        rate = Fraction(SECOND, max(1, first.envelope.stamp.duration if first.envelope else 1))
        track = CodedTrack(piece.syntax.codec, *size, sets, aspect).playable_in(output.format.name)
        try:
            self._video = track.add_to(output, _TIME_BASE, rate.limit_denominator(1001))
            for sound in piece.container.streams.audio:
                self._tracks[sound.index] = output.add_stream_from_template(sound, opaque=True)
        except ValueError:
            raise UsageError(
                f"{output.format.name} cannot hold its public sound", "name the output .mkv"
            ) from None
        output.metadata.update(id_tags.for_stream(piece.container.metadata, core.file_id))
        if first.packet.pts is not None:
            base = first.packet.time_base
            self._origin = first.packet.pts * Fraction(base.numerator, base.denominator)
